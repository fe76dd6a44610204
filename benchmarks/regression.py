"""Intervals, several targets and time to failure on synthetic tables of two sizes.

python benchmarks/regression.py

Our training reads raw cells, fits five folds for its report, then fits all the rows. lifelines is
given a typed frame, and does the same six fits. Both predict a mean and two quantiles.
"""

from typing import Any

import numpy as np
import pandas as pd
from learners import race
from lifelines import WeibullAFTFitter

from adjudge_models.columns.cells import Sheet
from adjudge_models.tasks import parse_recipe
from adjudge_models.training import train

_USAGE = [f"usage_{number}" for number in range(8)]
_CENSORED = {"target": "hours", "censored": {"column": "failed", "label": 0}}


def units(rows: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    usage, watched = rng.normal(size=(rows, len(_USAGE))), rng.uniform(0, 3_000, rows)
    stress = usage @ np.linspace(-0.3, 0.3, len(_USAGE))
    life = 1_000 * np.exp(-stress) * rng.weibull(1.7, rows)
    return pd.DataFrame(usage, columns=_USAGE).assign(
        hours=np.minimum(life, watched),
        failed=1 * (life < watched),
        heat=rng.normal(stress, np.exp(usage[:, 0] / 2) / 5),
        noise=rng.normal(usage[:, 1] ** 2),
    )


def measure(rows: int, fields: dict[str, Any]) -> str:
    frame, new = units(rows, 0), units(rows, 1)
    sheet, records = Sheet.from_records(frame.to_dict("records")), new.to_dict("records")
    recipe = parse_recipe({"task": "regression", "features": _USAGE, **fields})

    def fit_peer() -> WeibullAFTFitter | None:
        if "censored" not in fields:
            return None
        table = frame[[*_USAGE, "hours", "failed"]]
        for fold in range(5):
            WeibullAFTFitter().fit(table[table.index % 5 != fold], "hours", "failed")
        return WeibullAFTFitter().fit(table, "hours", "failed")

    def ask_peer() -> list[pd.Series]:
        if peer is None:
            return []
        given = pd.DataFrame(records)
        ends = [peer.predict_percentile(given, p=share) for share in (0.95, 0.05)]
        return [peer.predict_expectation(given), *ends]

    fits, (model, peer) = race(lambda: train(sheet, recipe).pipeline, fit_peer)
    asks, (answers, theirs) = race(lambda: model.predict(records), ask_peer)
    coverage = model.evaluate(Sheet.from_records(records))["metrics"]["coverage"]
    line = f"train {fits[0]:.3f} s, predict {asks[0]:.3f} s, coverage {coverage:.3f}"
    if peer is None:
        return line
    gap = np.abs(np.array([answer["value"] for answer in answers]) / theirs[0] - 1).max()
    return (
        f"{line}; against lifelines: train {fits[1] / fits[0]:.1f}x, "
        f"predict {asks[1] / asks[0]:.1f}x, means within {gap:.2%}"
    )


if __name__ == "__main__":
    jobs = {
        "time to failure": _CENSORED,
        "intervals": {"target": "heat"},
        "two targets": {"target": ["heat", "noise"]},
    }
    for job, given_fields in jobs.items():
        for size in (2_000, 20_000):
            print(f"{job}, {size:,} rows: {measure(size, given_fields)}", flush=True)
