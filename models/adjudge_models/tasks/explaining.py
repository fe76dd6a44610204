"""Contributions in an answer, for `explain: all`."""

from adjudge_models.arrays import Floats
from adjudge_models.columns.table import Table
from adjudge_models.fitting.predictor import Predictor
from adjudge_models.tasks.base import Answer


def add_contributions(
    answers: list[Answer],
    predictor: Predictor,
    table: Table,
    scored: int,
    baselines: Floats,
    contributions: Floats,
) -> None:
    names = [column.name for column in table.columns[:scored]]
    rows = zip(answers, baselines.tolist(), contributions[:, :scored].tolist(), strict=True)
    for answer, baseline, own in rows:
        answer["baseline"] = baseline
        answer["contributions"] = dict(zip(names, own, strict=True))
        if predictor.background is not None:
            answer["approximate"] = True
    for answer, evidence in zip(answers, predictor.evidence(table) or (), strict=False):
        answer["evidence"] = evidence
