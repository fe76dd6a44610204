"""Intervals, several targets and time to failure on public data, through a real server."""

import random

import pytest

from tests.integration.test_real_data import data, read_rows  # noqa: F401
from tests.support.servers import ok

FANS = {"target": "hours", "censored": {"column": "status", "label": "censored"}}


@pytest.fixture
def rows_of(request):
    def shuffled(name):
        rows = read_rows(request.getfixturevalue("data") / f"{name}.csv")
        random.Random(0).shuffle(rows)
        return rows

    return shuffled


def send_outcome(api, answer, label):
    return api.post("/outcomes", json={"outcomes": [{"id": answer["id"], "label": label}]})


@pytest.mark.parametrize(
    ("name", "target", "column"),
    [("concrete", "compressive_strength", "cement"), ("loan_rates", "Interest.Rate", "FICO.Low")],
)
def test_intervals_cover_held_out_rows(server, api, model, rows_of, name, target, column):
    rows = rows_of(name)
    held, training = rows[: len(rows) // 3], rows[len(rows) // 3 :]
    result = server.train(model, dataset=server.upload(training), task="regression", target=target)
    metrics = ok(api.post(f"/models/{model}/evaluate", json={"records": held}))["metrics"]
    print(f"\n{name}: held out {metrics}\n  reported {result['report']['metrics']}")
    assert metrics["coverage"] == pytest.approx(0.9, abs=0.045)

    answers = server.predict(model, [held[0] | {column: 1500}, *held])["predictions"]
    outside, *widths = (a["interval"][1] - a["interval"][0] for a in answers)
    assert outside > 2 * widths[0]
    errors = [abs(a["value"] - float(r[target])) for a, r in zip(answers[1:], held, strict=True)]
    by_width, third = (
        [error for _, error in sorted(zip(widths, errors, strict=True))],
        len(held) // 3,
    )
    print(f"  errors, widest to narrowest third: {sum(by_width[-third:]) / sum(by_width[:third])}")
    assert sum(by_width[-third:]) > sum(by_width[:third])

    ok(send_outcome(api, answers[1], answers[1]["value"]))
    performance = ok(api.get(f"/models/{model}/monitoring"))["performance"]
    assert performance["metrics"]["coverage"] == 1
    assert api.post(f"/models/{model}/versions", json={"policy": {"coverage": 0.5}}).is_success
    half = ok(api.post(f"/models/{model}/evaluate", json={"records": held, "version": 2}))
    assert half["metrics"]["coverage"] == pytest.approx(0.5, abs=0.09)


def test_several_targets(server, api, model, rows_of):
    rows, targets = rows_of("concrete"), ["compressive_strength", "water"]
    dataset = server.upload(rows[200:])
    server.train(model, dataset=dataset, task="regression", target=targets, require={"r2": 0.8})
    (answer,) = server.predict(model, rows[:1], explain="all")["predictions"]
    assert list(answer["value"]) == list(answer["interval"]) == targets
    evaluation = ok(api.post(f"/models/{model}/evaluate", json={"records": rows[:200]}))
    assert evaluation["metrics"]["water.r2"] > 0.8
    assert "several targets" in send_outcome(api, answer, 1).text
    assert ok(api.get(f"/models/{model}/monitoring"))["rows"] == 1
    assert api.post(f"/models/{model}/versions", json={"policy": {"coverage": 0.5}}).is_success
    assert server.train(model, dataset=dataset, algorithm="linear")["version"] == 3
    job = ok(api.post(f"/models/{model}/batches?wait=60", json={"dataset": dataset}))
    assert job["state"] == "succeeded", job


def test_generator_fans_agree_with_lifelines(server, api, model, rows_of):
    dataset = server.upload(rows_of("generator_fans"))
    report = server.train(model, dataset=dataset, task="regression", **FANS)["report"]
    (answer,) = server.predict(model, [{}])["predictions"]
    print(f"\n{answer}\n{report}")
    # lifelines' WeibullFitter gives a scale of 26,296.8 hours and this shape.
    assert report["shape"] == pytest.approx(1.05845, rel=1e-4)
    assert answer["value"] == pytest.approx(25_715.6, rel=1e-4)
    evaluation = ok(api.post(f"/models/{model}/evaluate", json={"dataset": dataset}))
    assert evaluation["metrics"]["expected_failures"] == pytest.approx(12)
    assert "censored" in send_outcome(api, answer, 1).text
    assert ok(api.get(f"/models/{model}/monitoring"))["rows"] == 1
    assert api.post(f"/models/{model}/versions", json={"policy": {"coverage": 0.5}}).is_success
    job = ok(api.post(f"/models/{model}/batches?wait=60", json={"dataset": dataset}))
    assert job["result"]["scored"] == 70, job
