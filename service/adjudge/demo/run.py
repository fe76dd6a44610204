"""Train the demo's models on a running server, and print a request to try."""

import json
import shlex
import time
from typing import Any

import httpx

from adjudge.demo.tables import Records, credit_table, diagnosis_table, fraud_table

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
    # The server is our own, so the environment's proxy must not get the request or the key.
    with httpx.Client(
        base_url=api, headers={"Authorization": authorization}, timeout=60, trust_env=False
    ) as client:
        for name, (table, recipe) in _MODELS.items():
            if client.get(f"/models/{name}").is_success:
                print(f"{name}: already trained", flush=True)
                continue
            report = _train(client, name, table(), recipe)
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


def _train(client: httpx.Client, task: str, records: Records, recipe: dict[str, str]) -> Any:
    dataset = _json(client.post("/datasets", json={"records": records}))
    recipe = {"dataset": dataset["id"], "task": task, **recipe}
    job = _json(client.post(f"/models/{task}/train", json=recipe))
    while job["state"] in ("queued", "running"):
        time.sleep(0.2)
        job = _json(client.get(f"/jobs/{job['id']}"))
    if job["state"] != "succeeded":
        raise RuntimeError(f"Training {task} ended as {job['state']}: {job['error']}")
    return job["result"]["report"]


def _json(response: httpx.Response) -> Any:
    if response.is_error:
        raise RuntimeError(f"{response.url.path} answered {response.status_code}: {response.text}")
    return response.json()
