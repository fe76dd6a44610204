"""Train the demo's models on a running server, and print a request to try."""

import json
import shlex

from adjudge.client import Client
from adjudge.demo.tables import credit_table, diagnosis_table, fraud_table

# Each model is named after its task.
_MODELS = {
    "credit": (credit_table, {"target": "outcome", "event": "default", "amount": "amount"}),
    "fraud": (fraud_table, {"target": "status", "event": "fraud", "amount": "amount"}),
    "diagnosis": (diagnosis_table, {"target": "cause"}),
}
_APPLICANT = {
    "age": 29,
    "income": 38000,
    "amount": 14000,
    "term_months": 60,
    "years_employed": 1.5,
    "card_utilisation": 0.85,
    "late_payments": 2,
    "housing": "rent",
    "purpose": "debt",
}


def run_demo(base_url: str, key: str) -> None:
    """Train whichever of `credit`, `fraud` and `diagnosis` the server does not have yet."""
    base_url = base_url.rstrip("/")
    api, authorization = f"{base_url}/api/v1", f"Bearer {key}"
    with Client(base_url, key, progress=False, proxy=False) as client:
        present = {model["name"] for model in client.models()}
        for name, (table, recipe) in _MODELS.items():
            if name in present:
                print(f"{name}: already trained", flush=True)
                continue
            report = client.train(name, table(), task=name, **recipe)["report"]
            print(
                f"{name}: trained on a synthetic table, "
                f"held-out ROC AUC {report['metrics']['roc_auc']:.3f}",
                flush=True,
            )
    command = [
        *("curl", f"{api}/models/credit/predict"),
        *("-H", f"Authorization: {authorization}"),
        *("-H", "Content-Type: application/json"),
        *("-d", json.dumps({"records": [_APPLICANT]})),
    ]
    print(f"\nAsk for a decision from another terminal:\n\n{shlex.join(command)}\n")
    print(f"Every route is at {base_url}/docs. Ctrl+C stops the server.", flush=True)
