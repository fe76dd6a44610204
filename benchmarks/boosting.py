"""Boosting against tuned LightGBM on synthetic tables: python benchmarks/boosting.py [ROWS ...]

The two take turns, and the best time of each is shown. A fit includes binning, and not compiling.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import lightgbm
import numpy as np
from sklearn.metrics import roc_auc_score

from adjudge_models.learners.boosting import BoostedTrees, Boosting
from adjudge_models.numerics.design import Design, Examples, Feature
from adjudge_models.numerics.run import Run

LEVELS = [0] * 25 + [3, 5, 8, 20, 50]
TREES = 200


def synthetic(rows: int, seed: int) -> Examples:
    """25 numbers, a third of them with gaps, and 5 categories."""
    random, effects = np.random.default_rng(seed), np.random.default_rng(0)
    dense = random.normal(size=(rows, len(LEVELS)))
    logit = dense[:, :12] @ effects.normal(size=12) / 3 - 1.5
    logit += dense[:, 0] * dense[:, 1] + np.sin(2 * dense[:, 2]) + (dense[:, 3] > 1) * dense[:, 4]
    for column, levels in enumerate(LEVELS):
        if levels:
            codes = dense[:, column] = random.integers(0, levels, rows)
            logit += effects.normal(size=levels)[codes] / 3
        elif column % 3 == 0:
            dense[random.random(rows) < 0.1, column] = np.nan
    target = (random.logistic(size=rows) < logit).astype(float)
    features = [Feature(f"x{column}", levels) for column, levels in enumerate(LEVELS)]
    return Examples(Design(dense), features, target, np.ones(rows), 2)


def fit_ours(examples: Examples, threads: int) -> BoostedTrees:
    learner = Boosting(trees=TREES, leaves=31, learning_rate=0.05, early_stopping=False)
    return learner.fit(examples, Run(threads=threads))


def fit_peer(examples: Examples, threads: int, **tuning: Any) -> lightgbm.Booster:
    options = {"objective": "binary", "num_leaves": 31, "learning_rate": 0.05, "verbose": -1}
    options |= {"num_threads": threads, "bin_construct_sample_cnt": 20_000, **tuning}
    categories = np.flatnonzero(LEVELS).tolist()
    data = lightgbm.Dataset(examples.design.dense, examples.target, categorical_feature=categories)
    return lightgbm.train(options, data, TREES)


def race(turns: int, *runners: Callable[[], Any]) -> tuple[list[float], list[Any]]:
    best, results = [np.inf] * len(runners), [None] * len(runners)
    for _ in range(turns):
        for index, runner in enumerate(runners):
            start = time.perf_counter()
            results[index] = runner()
            best[index] = min(best[index], time.perf_counter() - start)
    return best, results


def compare_fits(rows: int, threads: int, test: Examples) -> None:
    examples = synthetic(rows, seed=1)
    peers = [
        partial(fit_peer, examples, threads, use_quantized_grad=True, **{layout: True})
        for layout in ("force_row_wise", "force_col_wise")
    ]
    times, models = race(3 if rows < 100_000 else 1, partial(fit_ours, examples, threads), *peers)
    peer = 1 + int(np.argmin(times[1:]))
    our_auc = roc_auc_score(test.target, models[0].margins(test.design)[:, 0])
    peer_auc = roc_auc_score(test.target, models[peer].predict(test.design.dense))
    print(
        f"fit {rows:>9,} rows, {threads} threads: {times[0]:.3f} s, AUC {our_auc:.4f}; "
        f"LightGBM {times[peer]:.3f} s, AUC {peer_auc:.4f}; {times[peer] / times[0]:.1f}x",
        flush=True,
    )


def compare_answers(ours: BoostedTrees, peer: lightgbm.Booster, design: Design) -> None:
    rows, predict = len(design), partial(peer.predict, num_threads=1)
    sample = design.dense[:2000]  # LightGBM would take minutes to explain them all.
    for job, our_call, peer_call, peer_rows in (
        (
            "score",
            partial(ours.margins, design),
            partial(predict, design.dense, raw_score=True),
            rows,
        ),
        (
            "explain",
            partial(ours.contributions, design, np.zeros(rows, np.int64)),
            partial(predict, sample, pred_contrib=True),
            len(sample),
        ),
    ):
        times, _ = race(200 if rows == 1 else 1, our_call, peer_call)
        our_time, peer_time = times[0] / rows * 1e6, times[1] / peer_rows * 1e6
        print(
            f"{job} {rows:,} rows: {our_time:.2f} µs a row; "
            f"LightGBM {peer_time:.2f} µs (on {peer_rows:,}); {peer_time / our_time:.1f}x",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sizes = [5_000, 200_000, 1_000_000]
    parser.add_argument("rows", nargs="*", type=int, default=sizes, help="by default %(default)s")
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2], help="by default 1 and 2")
    given = parser.parse_args()
    test, examples = synthetic(100_000, seed=2), synthetic(20_000, seed=1)
    ours, peer = fit_ours(examples, 1), fit_peer(examples, 1)
    for design in (test.design.take(np.arange(1)), test.design):
        compare_answers(ours, peer, design)
    for rows in given.rows:
        for threads in given.threads:
            compare_fits(rows, threads, test)


if __name__ == "__main__":
    main()
