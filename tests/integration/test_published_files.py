"""Public files, exactly as their authors published them, upload and train with no options."""

import pytest

from tests.support.servers import ok

# The rows, the columns, the target, its event, and a floor that any sound model clears.
CASES = {
    "german.data": (1000, 21, "column_21", "2", 0.7),
    "default of credit card clients.xlsx": (30_000, 25, "default payment next month", "1", 0.7),
    "bank.csv": (4521, 17, "y", "yes", 0.8),
    "processed.cleveland.data": (303, 14, "column_14", None, 0.45),
    "loansData.csv": (2500, 14, "Loan.Length", "60 months", 0.75),
}


@pytest.mark.parametrize("name", CASES)
def test_a_published_file_uploads_and_trains(request, server, api, model, name):
    data = request.config.getoption("--data") or pytest.skip("needs --data DIR")
    rows, columns, target, event, floor = CASES[name]
    made = ok(api.post("/datasets", content=(data / "as-published" / name).read_bytes()), 201)
    assert (made["rows"], len(made["columns"])) == (rows, columns)
    assert not [column["name"] for column in made["columns"] if column["ambiguity"]]
    task = {"task": "credit", "event": event} if event else {"task": "diagnosis"}
    result = server.train(model, dataset=made["id"], target=target, **task)
    assert result["report"]["metrics"]["roc_auc" if event else "accuracy"] > floor
