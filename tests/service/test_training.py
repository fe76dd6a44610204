import json

import pytest

from tests.support.servers import CREDIT, loans, ok, refused


def test_training_gives_a_live_version_with_its_report(server, api, dataset, model):
    result = server.train(model, dataset=dataset, **CREDIT)
    assert (result["model"], result["version"], result["promoted"]) == (model, 1, True)
    assert result["report"]["metrics"]["roc_auc"] > 0.75
    live = ok(api.get(f"/models/{model}"))["live"]
    assert live["report"] == result["report"]
    assert live["lineage"]["dataset"] == dataset
    assert live["recipe"].keys() == CREDIT.keys()
    assert "seed" in live["resolved_recipe"]
    assert {"income", "debt", "housing"} <= live["record_schema"]["properties"].keys()


def test_retraining_inherits_all_but_promote(server, api, dataset, model):
    server.train(model, dataset=dataset, promote="always", ignore=["housing"], **CREDIT)
    assert not server.train(model, seed=5)["promoted"]
    first, second = (ok(api.get(f"/models/{model}/versions/{n}")) for n in (1, 2))
    assert second["recipe"] == first["recipe"] | {"seed": 5}
    assert (second["lineage"]["dataset"], second["lineage"]["parent"]) == (dataset, 1)
    assert server.train(model, records=loans(seed=1), ignore=None, promote="always")["promoted"]
    third = ok(api.get(f"/models/{model}"))["live"]
    assert third["lineage"]["dataset"] != dataset
    assert "ignore" not in third["recipe"]


def test_a_missed_requirement_keeps_a_version_from_going_live(server, api, dataset, model):
    result = server.train(model, dataset=dataset, require={"roc_auc": 0.999}, **CREDIT)
    assert not result["promoted"]
    assert "roc_auc" in result["unmet"][0]
    refused(api.post(f"/models/{model}/evaluate", json={"dataset": dataset}), 409)


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"target": "absent"}, "target"),
        ({"event": None}, "event"),
        ({"task": None}, "task"),
        ({"dataset": "absent"}, "dataset"),
        ({"dataset": None}, "dataset"),
        ({"records": loans(5)}, "dataset"),
        ({"dataset": None, "records": loans(50), "target": "absent"}, "target"),
        ({"promote": "sometimes"}, "promote"),
        ({"algoritm": "auto"}, "algoritm"),
    ],
)
def test_a_bad_recipe_is_refused_at_once_and_leaves_nothing(api, dataset, model, change, field):
    recipe = {k: v for k, v in (CREDIT | {"dataset": dataset} | change).items() if v is not None}
    before = ok(api.get("/datasets"))["total"]
    problem = refused(api.post(f"/models/{model}/train", json=recipe), 422)
    assert problem["errors"][0]["field"] == field
    assert ok(api.get("/jobs", params={"model": model}))["total"] == 0
    assert ok(api.get("/datasets"))["total"] == before


def test_evaluation_agrees_with_predictions(server, api, dataset, model):
    server.train(model, dataset=dataset, **CREDIT | {"task": "classification"})
    rows = loans(200, seed=2)
    path = f"/models/{model}/evaluate"
    report = ok(api.post(path, json={"records": rows}))
    assert report == ok(api.post(path, json={"dataset": server.upload(rows), "version": 1}))
    answers = server.predict(model, rows)["predictions"]
    right = sum(a["label"] == row["outcome"] for a, row in zip(answers, rows, strict=True))
    assert report["metrics"]["accuracy"] == pytest.approx(right / 200)
    seen = ok(api.post(path, json={"dataset": dataset}))
    assert "training_data" in [warning["code"] for warning in seen["warnings"]]
    refused(api.post(path, json={"records": [{"income": 1}]}), 422)


def test_a_body_sent_as_curl_sends_it_is_json(api, dataset, model):
    response = api.post(
        f"/models/{model}/train",
        content=json.dumps(CREDIT | {"dataset": dataset}),
        headers={"content-type": "application/x-www-form-urlencoded"},
    )
    job = ok(response, 202)
    assert response.headers["location"] == f"/api/v1/jobs/{job['id']}"
    ended = ok(api.get(f"/jobs/{job['id']}?wait=280"))
    assert (ended["state"], ended["progress"]) == ("succeeded", 1)
    refused(api.post(f"/jobs/{job['id']}/cancel"), 409)
