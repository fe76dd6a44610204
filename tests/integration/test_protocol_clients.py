"""The real Triton and KServe clients get the native answers."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support.servers import CREDIT, KEY, loans
from tests.support.tensors import as_inputs, as_predictions

PYTHON = Path(__file__).parents[2] / ".venv/clients/bin/python"
SCRIPT = Path(__file__).with_name("protocol_clients.py")
ENVIRONMENT = {"DO_NOT_TRACK": "1", "OTEL_SDK_DISABLED": "true"}
OUTPUTS = ["decision", "probability", "score", "reasons", "warnings"]


@pytest.mark.skipif(not PYTHON.exists(), reason="`make integration` installs the clients")
@pytest.mark.parametrize("numbers", ["FP64", "FP32"])
def test_real_clients_get_the_native_answers(server, dataset, model, numbers):
    server.train(model, dataset=dataset, **CREDIT)
    records = loans(40, seed=1)
    records[1]["income"] = records[2]["housing"] = None
    records[3]["housing"] = "péniche"
    predictions = server.predict(model, records)["predictions"]
    native = [{name: prediction[name] for name in OUTPUTS} for prediction in predictions]
    assert {answer["decision"] for answer in native} >= {"approve", "decline"}

    job = {"url": server.url, "key": KEY, "model": model, "outputs": OUTPUTS}
    done = subprocess.run(
        [PYTHON, SCRIPT],
        input=json.dumps(job | {"inputs": as_inputs(records, numbers)}),
        env=ENVIRONMENT,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    results = json.loads(done.stdout.splitlines()[-1])
    assert len(results) == 4
    for client, result in results.items():
        assert as_predictions(result["outputs"]) == native, client
        assert "Authorization: Bearer KEY" in result["refusal"], client
