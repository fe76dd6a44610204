"""The report pages of every learner, and of the recipes whose reports have another shape."""

from contextlib import closing

import pytest

from adjudge_models import describe_algorithms
from tests.support.reports import (
    BAD,
    DEBT,
    HOUSING,
    OUTCOME,
    Page,
    marked_loans,
    page_and_card,
    signed_in,
)
from tests.support.servers import ok

CLASSES = {"task": "classification", "target": OUTCOME}
VALUES = {"task": "regression", "target": "income"}
SEGMENTS = {"task": "segmentation"}
RECIPES = {
    f"{algorithm['name']}-{recipe['task']}": recipe | {"algorithm": algorithm["name"]}
    for algorithm in describe_algorithms()
    for recipe in (CLASSES, VALUES, SEGMENTS)
    if recipe["task"] in algorithm["tasks"] and algorithm["name"] != "version_space"
} | {
    "several": VALUES | {"target": ["income", DEBT], "algorithm": "tree"},
    "lifetimes": VALUES | {"censored": {"column": OUTCOME, "label": BAD}},
    "cube": SEGMENTS | {"algorithm": {"name": "som", "grid": [3, 4, 2], "segments": 3}},
}


@pytest.fixture(scope="module")
def console(server):
    with closing(signed_in(server)) as client:
        yield client


@pytest.mark.parametrize("name", RECIPES)
def test_the_pages_show_the_measures(server, console, model, name):
    server.train(model, records=marked_loans(), **RECIPES[name])
    for page in page_and_card(console, model):
        assert {"All measures", "Recipe", HOUSING} <= set(page.texts)
        assert ("Learning curves" in page.texts) == name.startswith("mlp")
    assert "Drift by column" in Page(console.get(f"/models/{model}/monitoring")).texts


def test_a_version_space_shows_its_boundaries(server, console, model):
    records = [
        {HOUSING: loan[HOUSING], "rents": "yes" if loan[HOUSING].startswith("rent") else "no"}
        for loan in marked_loans()
    ]
    recipe = {"task": "classification", "target": "rents", "event": "yes"}
    server.train(model, records=records, algorithm="version_space", **recipe)
    for page in page_and_card(console, model):
        assert {"Specific boundary", "General boundary"} <= set(page.texts)


@pytest.mark.parametrize(
    ("recipe", "policy"),
    [
        (VALUES | {"algorithm": "linear"}, {"coverage": 0.8}),
        (CLASSES | {"algorithm": "logistic"}, {"actions": {BAD: BAD}, "min_confidence": 0.7}),
        (CLASSES | {"algorithm": "logistic", "task": "diagnosis"}, {"coverage": 0.99}),
    ],
)
def test_revised_and_retrained_versions_have_pages(server, console, model, recipe, policy):
    server.train(model, records=marked_loans(), **recipe)
    ok(server.api.post(f"/models/{model}/versions", json={"policy": policy}), 201)
    server.train(model, records=marked_loans(600), promote="if_better")
    for version in (2, 3):
        assert "parent" in Page(console.get(f"/models/{model}/versions/{version}")).texts
