"""Held-out scores and fit times of `auto`, beside the peers' scores on the same rows.

python benchmarks/accuracy.py DATA [--sets a,b] [--catboost]
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
from public_sets import PublicSet, public_sets

from adjudge_models import Run, compile_kernels, parse_recipe, train
from adjudge_models.arrays import Ints

MEASURES = {
    "two_classes": ("roc_auc", "log_loss"),
    "many_classes": ("accuracy", "log_loss"),
    "regression": ("rmse",),
}
_TIMED_RECORDS = 200


def ours(data: PublicSet, training: Ints, test: Ints, algorithm: str) -> dict[str, float]:
    sheet, held = data.sheet(training), data.sheet(test)
    started = time.perf_counter()
    trained = train(sheet, parse_recipe(data.recipe | {"algorithm": algorithm}), Run())
    seconds = time.perf_counter() - started
    pipeline = trained.pipeline
    records = [held.record(row % held.rows) for row in range(_TIMED_RECORDS)]
    pipeline.warm_up()
    started = time.perf_counter()
    for record in records:
        pipeline.predict([record], "none")
    micros = (time.perf_counter() - started) / len(records) * 1e6
    metrics, measures = pipeline.evaluate(held)["metrics"], MEASURES[data.goal]
    return {
        **{name: metrics[name] for name in measures},
        "reported": trained.report["metrics"][measures[0]],
        "seconds": seconds,
        "micros": micros,
    }


def catboost_seconds(data: PublicSet, training: Ints) -> float:
    import catboost  # Only this option needs it.

    table = data.frame[data.features].iloc[training]
    labels = [name for name in table if name not in table.select_dtypes("number")]
    table = table.astype(dict.fromkeys(labels, object)).fillna(dict.fromkeys(labels, "(missing)"))
    kind = catboost.CatBoostRegressor if data.goal == "regression" else catboost.CatBoostClassifier
    model = kind(
        cat_features=labels, thread_count=Run().threads, verbose=0, allow_writing_files=False
    )
    started = time.perf_counter()
    model.fit(table, data.frame[data.spec["target"]].iloc[training])
    return time.perf_counter() - started


def row_of(data: PublicSet, scores: dict[str, float], peers: dict[str, Any], seconds: float) -> str:
    cells = []
    for name in MEASURES[data.goal]:
        pick = min if name in ("log_loss", "rmse") else max
        best = pick(peers, key=lambda peer: peers[peer][name])
        catboost = peers.get("catboost", {}).get(name, np.nan)
        cells.append(f"{name} {scores[name]:.4f} / {catboost:.4f} / {peers[best][name]:.4f} {best}")
    timing = f"{scores['seconds']:.1f} / {seconds:.1f} s, {scores['micros']:.0f} µs"
    return f"{data.name:18} {''.join(f'{c:49}' for c in cells)}{scores['reported']:.4f}  {timing}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", type=lambda names: names.split(","))
    parser.add_argument("--algorithm", default="auto")
    parser.add_argument("--catboost", action="store_true", help="time its fit after each of ours")
    arguments = parser.parse_args()
    peers = json.loads((arguments.data / "peer_scores.json").read_text())
    compile_kernels()
    print("ours / CatBoost / best peer; the first measure as training reported it; fit; one record")
    two_class = {}
    for data in public_sets(arguments.data, arguments.sets):
        folds = list(data.folds())
        runs = [ours(data, *fold, arguments.algorithm) for fold in folds]
        scores = {name: float(np.mean([run[name] for run in runs])) for name in runs[0]}
        seconds = catboost_seconds(data, folds[0][0]) if arguments.catboost else np.nan
        print(row_of(data, scores, peers[data.name], seconds), flush=True)
        if data.goal == "two_classes":
            two_class[data.name] = scores
    for name in MEASURES["two_classes"] if two_class else ():
        mine = np.mean([scores[name] for scores in two_class.values()])
        theirs = np.mean([peers[data]["catboost"][name] for data in two_class])
        print(f"mean {name} over the two-class sets: {mine:.4f}, CatBoost {theirs:.4f}")


if __name__ == "__main__":
    main()
