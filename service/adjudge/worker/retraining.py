"""Work that reads the decision log: training with feedback, and comparing a shadow."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from adjudge.errors import ConflictError
from adjudge.settings import Settings
from adjudge.storage import artifacts
from adjudge.storage.log.ids import time_of
from adjudge.stores.log.feedback import unlabelled
from adjudge.stores.log.history import History, Logged, outcome_of
from adjudge.usecases.work import CompareShadow, Feedback, Train
from adjudge_models import Pipeline, Recipe, Run, Sheet, Trained, revise, train
from adjudge_models.retraining.account import account
from adjudge_models.retraining.feedback import Case
from adjudge_models.retraining.shadow import compare_answers, compare_shadow
from adjudge_models.retraining.successor import retrain, revise_retrained, supervised

MOST_SHADOWED = 50_000


def fit(work: Train, sheet: Sheet, recipe: Recipe, run: Run, settings: Settings) -> Trained:
    if work.fitted:
        return _revise(artifacts.loads(work.fitted), sheet, recipe, work.feedback, settings)
    if not (work.feedback or work.rival):
        return train(sheet, recipe, run)
    rival = artifacts.loads(work.rival) if work.rival else None
    if not (feedback := work.feedback):
        return retrain(sheet, supervised(recipe, "promote"), (), rival, run)
    history = History.open(settings)
    rows = (row for row in history.labelled(feedback.model) if row.version in feedback.served_by)
    cases = _cases(rows, _load(feedback))
    waiting = unlabelled(history, feedback.model, feedback.first_version)
    trained = retrain(sheet, supervised(recipe, "feedback"), cases, rival, run)
    _report_feedback(trained, cases, waiting)
    if rival:
        # The held rows have outcomes, so they cannot show what becomes of the declined.
        sample = history.sample(feedback.model, None, None, MOST_SHADOWED)
        records = [msgspec.json.decode(row.record) for row in sample.rows]
        trained.report["challenge"]["traffic"], _ = compare_answers(
            rival, trained.pipeline, records
        )
    return trained


def shadow(work: CompareShadow, settings: Settings) -> dict[str, Any]:
    history = History.open(settings)
    sample = history.sample(work.model, work.since, None, MOST_SHADOWED, work.live_version)
    live, candidate = artifacts.loads(work.live), artifacts.loads(work.shadow)
    return {"decisions": sample.total} | compare_shadow(live, candidate, _cases(sample.rows, {}))


def _revise(
    pipeline: Pipeline, sheet: Sheet, recipe: Recipe, feedback: Feedback | None, settings: Settings
) -> Trained:
    if not (provenance := pipeline.provenance):
        return revise(pipeline, sheet, recipe)
    if not feedback:
        return revise_retrained(pipeline, sheet, supervised(recipe, "policy"), ())
    history = History.open(settings)
    rows = history.by_ids(provenance.decisions.tolist())
    if gone := len(provenance.decisions) - len(rows):
        raise ConflictError(
            f"A policy is set on the training rows, and {gone:,} of this version's logged "
            "decisions were erased or have expired. Retrain, with the policy in the recipe."
        )
    cases = _cases(rows, _load(feedback))
    revised = revise_retrained(pipeline, sheet, supervised(recipe, "policy"), cases)
    waiting = unlabelled(history, feedback.model, feedback.first_version)
    _report_feedback(revised, cases, waiting)
    return revised


def _report_feedback(trained: Trained, cases: list[Case], waiting: dict[str, int]) -> None:
    trained.report["feedback"], notices = account(len(cases), waiting)
    trained.report["warnings"] += notices


def _load(feedback: Feedback) -> dict[int, Pipeline]:
    return {number: artifacts.loads(kept) for number, kept in feedback.served_by.items() if kept}


def _cases(rows: Iterable[Logged], versions: Mapping[int, Pipeline]) -> list[Case]:
    decode = msgspec.json.decode
    return [
        Case(
            id=row.id,
            time=time_of(row.id),
            record=decode(row.record),
            outcome=row.label and outcome_of(row.label, decode(row.prediction)),
            served_by=versions.get(row.version),
        )
        for row in rows
    ]
