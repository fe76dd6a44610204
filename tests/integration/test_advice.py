"""Advice on public data. Run with `--data DIR`; add `-s` to see the figures."""

import numpy as np

from adjudge_models import Sheet, Suggestion, parse_recipe, train
from tests.integration.test_real_data import data, read_rows  # noqa: F401
from tests.support.servers import ok

BATCH = 30


def learning_curve(rows, target, seed, is_active):
    """Held-out accuracy after each batch of labels."""
    order = np.random.default_rng(seed).permutation(len(rows))
    sheet, held_out = Sheet.from_records(rows), len(rows) // 3
    test, pool = sheet.take(order[:held_out]), sheet.take(order[held_out:])
    blank = Sheet({name: cells for name, cells in pool.columns.items() if name != target})
    recipe = parse_recipe({"task": "classification", "target": target, "algorithm": "logistic"})
    labelled, curve = list(range(2 * BATCH)), []
    for _ in range(8):
        pipeline = train(pool.take(np.array(labelled)), recipe).pipeline
        curve.append(pipeline.evaluate(test)["metrics"]["accuracy"])
        if is_active:
            answer = Suggestion(count=BATCH).run(pipeline, blank)
            labelled += [suggestion["row"] for suggestion in answer["suggestions"]]
        else:
            labelled = list(range(len(labelled) + BATCH))
    return curve


def test_suggested_labels_reach_an_accuracy_sooner_than_random_ones(data):  # noqa: F811
    rows = read_rows(data / "soybean.csv")
    active, chance = (
        np.mean([learning_curve(rows, list(rows[0])[-1], s, is_active) for s in range(3)], axis=0)
        for is_active in (True, False)
    )
    print("suggested", active.round(3), "random", chance.round(3))
    assert active[4] >= chance[-1]  # 180 labels against 270


def test_wholesale_segments_read_well_and_differ_in_affinity(data, server, api):  # noqa: F811
    customers = server.upload(read_rows(data / "wholesale_customers.csv"))
    recipe = {"task": "segmentation", "audit": ["Channel", "Region"]}
    segments = server.train("buyers", dataset=customers, **recipe)["report"]["segments"]
    print(*(f"{s['rows']}: {s['description']} {s['audit']}" for s in segments), sep="\n")
    assert sum(segment["rows"] for segment in segments) == 440
    assert any("high Grocery" in segment["description"] for segment in segments)

    recipe = {"task": "regression", "target": "Grocery", "algorithm": "linear"}
    server.train("spend", dataset=customers, **recipe)
    asked = {"record": {"Frozen": 2000}, "dataset": customers, "by": "buyers"}
    groups = ok(api.post("/models/spend/affinity", json=asked))["groups"]
    assert {g["group"]: g["rows"] for g in groups} == {s["segment"]: s["rows"] for s in segments}
    assert "high Grocery" in groups[0]["description"]
    assert groups[0]["interval"][0] > groups[-1]["interval"][1]
