"""The scorecard beside optbinning's on the credit sets: held-out AUC, and CPU seconds to fit.

python benchmarks/scorecard.py DATA [--sets a,b]

`fit` is the same work on both sides: from a typed table to bins and coefficients. `train` adds
what only we do: reading the columns, cross-validation, calibration, the policy and the report.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import optbinning
from public_sets import PublicSet, public_sets
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from adjudge_models import Run, parse_recipe, train
from adjudge_models.arrays import Ints
from adjudge_models.encoders.fitting import fit_encoder
from adjudge_models.learners.scorecard import Scorecard


def seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def ours(data: PublicSet, training: Ints, test: Ints) -> tuple[float, float, float]:
    sheet, recipe = data.sheet(training), parse_recipe(data.recipe | {"algorithm": "scorecard"})
    run, lesson = Run(threads=1), recipe.prepare(sheet).lesson
    auc = train(sheet, recipe, run).pipeline.evaluate(data.sheet(test))["metrics"]["roc_auc"]
    fit = seconds(lambda: Scorecard().fit(fit_encoder(lesson, "unbinned", 0)[1], run))
    return auc, fit, seconds(partial(train, sheet, recipe, run))


def theirs(data: PublicSet, training: Ints, test: Ints) -> tuple[float, float]:
    names = [n for n in data.features if data.frame[n].iloc[training].nunique(dropna=False) > 1]
    labels = [name for name in names if name not in data.frame.select_dtypes("number")]
    table = data.frame[names].astype(dict.fromkeys(labels, object))
    events = (data.frame[data.spec["target"]].astype(str) == str(data.spec["event"])).astype(int)
    bins = optbinning.BinningProcess(names, categorical_variables=labels)
    card = optbinning.Scorecard(bins, LogisticRegression(max_iter=1000))
    as_ours = {"metric_missing": "empirical", "metric_special": "empirical"}
    fit = seconds(partial(card.fit, table.iloc[training], events.iloc[training], **as_ours))
    return roc_auc_score(events.iloc[test], card.predict_proba(table.iloc[test])[:, 1]), fit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", type=lambda names: names.split(","))
    arguments, aucs = parser.parse_args(), []
    for data in public_sets(arguments.data, arguments.sets):
        if data.spec["task"] != "credit":
            continue
        with threadpool_limits(1):
            runs = [(*ours(data, *fold), *theirs(data, *fold)) for fold in data.folds()]
        auc, fit, whole, peer_auc, peer_fit = np.mean(runs, axis=0)
        aucs.append((auc, peer_auc))
        print(
            f"{data.name:18} AUC {auc:.4f} / {peer_auc:.4f}  fit {fit:.3f} / {peer_fit:.3f} s "
            f"({peer_fit / fit:.0f}x)  train {whole:.2f} s",
            flush=True,
        )
    print("mean AUC {:.4f}, optbinning {:.4f}".format(*np.mean(aucs, axis=0)))


if __name__ == "__main__":
    main()
