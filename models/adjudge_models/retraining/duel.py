"""Two versions' losses on the same rows, and whether one is surely the better."""

from typing import Any

import numpy as np

from adjudge_models.arrays import Floats, Ints
from adjudge_models.columns.cells import Sheet
from adjudge_models.columns.reading import Reading
from adjudge_models.columns.spelling import fold, label_key
from adjudge_models.evaluation.paired import paired_t_test
from adjudge_models.pipeline import Pipeline

FEWEST_CASES = 30
"""Losses are skewed, so on fewer Student's interval is not to be trusted."""


def target_of(pipeline: Pipeline) -> str | None:
    target = pipeline.judge.summary().get("target")
    return target if isinstance(target, str) else None


def are_comparable(first: Pipeline, second: Pipeline) -> bool:
    """Whether both predict the same thing. One label against the rest is an easier question."""
    return first.judge.loss_name is not None and _question(first) == _question(second)


def losses(pipeline: Pipeline, reading: Reading, truth: Sheet) -> Floats:
    """Each row's loss; NaN if it has no outcome or cannot be scored."""
    found = pipeline.judge.losses(reading.table, truth, pipeline.schema)
    found[list(reading.faults)] = np.nan
    return found


def duel(
    live: Floats, new: Floats, weights: Floats | None = None, cases: Ints | None = None
) -> dict[str, Any] | None:
    """The mean losses, and the 95% interval of new less live. None if the cases are too few.

    Rows with one number in `cases`, such as a customer's, are one piece of evidence.
    """
    weights = np.ones(len(live)) if weights is None else weights
    cases = np.arange(len(live)) if cases is None else cases
    rows = np.flatnonzero(~np.isnan(live + new) & (weights > 0))
    distinct, cases = np.unique(cases[rows], return_inverse=True)
    if len(distinct) < FEWEST_CASES:
        return None
    live = live[rows]
    new = new[rows]
    shares = weights[rows] / weights[rows].sum()
    mean = float(shares @ (new - live))
    # Each case's pull on the weighted mean. With equal, separate rows it is their own difference.
    pulls = mean + len(distinct) * np.bincount(cases, shares * (new - live - mean))
    test = paired_t_test(pulls.astype(np.float64), np.zeros(len(pulls)))
    return {
        "rows": len(rows),
        "live": float(shares @ live),
        "new": float(shares @ new),
        "difference": mean,
        "interval": test["interval"],
        "p_value": test["p_value"],
    }


def _question(pipeline: Pipeline) -> tuple[str | None, str, str | None]:
    summary = pipeline.judge.summary()
    event = summary.get("event")
    pools_the_rest = f"not {event}" in summary.get("labels", ())
    against_the_rest = label_key(str(event)) if pools_the_rest else None
    return pipeline.judge.loss_name, fold(target_of(pipeline) or ""), against_the_rest
