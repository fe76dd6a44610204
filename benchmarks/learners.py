"""Each learner beside its usual library: speed on synthetic tables, accuracy on public ones.

python benchmarks/learners.py [NAME ...] [--data DATA]

A file in rivals/ lists `RIVALS`, each a dict of:
  ours    the algorithm, as in a recipe
  peers   a function giving scikit-learn estimators; the quickest to fit counts
  rows    the small and the large table's size, if not 2,000 and 100,000
  values  true, to predict a number in place of a class
Both sides get the same matrix, and the times are the best of alternating runs.
"""

import argparse
import runpy
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from public_sets import PublicSet, public_sets
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification, make_regression
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from adjudge_models import Run, parse_recipe, train
from adjudge_models.learners import LEARNERS
from adjudge_models.numerics.design import Design, Examples, Feature

Rival = dict[str, Any]
_WIDTH, _SECONDS_A_SIDE = 30, 1.0
_SETS = {False: ["german_credit", "hmeq", "steel_faults"], True: ["concrete", "loan_rates"]}


def race(*sides: Callable[[], Any]) -> tuple[list[float], list[Any]]:
    """Each side's best time, and its result."""
    best, results, started = [np.inf] * len(sides), [None] * len(sides), time.perf_counter()
    for _ in range(5):
        for index, side in enumerate(sides):
            before = time.perf_counter()
            results[index] = side()
            best[index] = min(best[index], time.perf_counter() - before)
        if time.perf_counter() - started > _SECONDS_A_SIDE * len(sides):
            break
    return best, results


def speed(rival: Rival, rows: int) -> str:
    is_values, tests = rival.get("values", False), min(rows, 10_000)
    if is_values:
        x, y = make_regression(rows + tests, _WIDTH, n_informative=12, noise=30, random_state=0)
    else:
        x, y = make_classification(
            rows + tests, _WIDTH, n_informative=12, flip_y=0.05, random_state=0
        )
    x = np.ascontiguousarray(StandardScaler().fit_transform(x))
    names = [f"x{index}" for index in range(_WIDTH)]
    labels = [] if is_values else ["no", "yes"]
    features, new = [Feature(name) for name in names], Design(x[rows:])
    examples = Examples(
        Design(x[:rows]), features, y[:rows] * 1.0, np.ones(rows), len(labels), names, labels
    )
    learner = LEARNERS[rival["ours"]["name"]](**rival["ours"])
    learner.fit(examples.take(np.arange(300)), Run()).margins(new.take(np.arange(5)))  # compiles
    peers = [lambda peer=peer: peer.fit(x[:rows], y[:rows]) for peer in rival["peers"]()]
    (ours, *theirs), (model, *fitted) = race(lambda: learner.fit(examples, Run()), *peers)
    peer = fitted[int(np.argmin(theirs))]
    scoring, (margins, predicted) = race(
        lambda: model.margins(new), lambda: peer.predict(new.dense)
    )
    answers = margins[:, 0] if is_values else margins[:, 0] > 0, predicted
    quality = [_quality(answer, y[rows:], is_values) for answer in answers]
    return (
        f"{rows:>7,} rows: fit {ours:.3f} s, {min(theirs) / ours:.1f}x; "
        f"predict {scoring[1] / scoring[0]:.1f}x; {quality[0]:.3f} against {quality[1]:.3f}"
    )


def accuracy(rival: Rival, data: PublicSet) -> str:
    is_values, table = data.goal == "regression", data.frame[data.features]
    truth, numbers = data.frame[data.spec["target"]].to_numpy(), list(table.select_dtypes("number"))
    prepare = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    task = {"task": "regression" if is_values else "classification", "algorithm": rival["ours"]}
    scores = []
    for training, test in data.folds():
        pipeline = train(data.sheet(training), parse_recipe(data.recipe | task)).pipeline
        ours = pipeline.evaluate(data.sheet(test))["metrics"]["r2" if is_values else "accuracy"]
        peer = make_pipeline(prepare, rival["peers"]()[0]).fit(
            table.iloc[training], truth[training]
        )
        scores.append([ours, _quality(peer.predict(table.iloc[test]), truth[test], is_values)])
    return "{}: {:.3f} against {:.3f}".format(data.name, *np.mean(scores, axis=0))


def _quality(answers: Any, truth: Any, is_values: bool) -> float:
    """R², or accuracy."""
    return float(
        1 - np.mean((answers - truth) ** 2) / truth.var()
        if is_values
        else np.mean(answers == truth)
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*")
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for file in sorted(Path(__file__).with_name("rivals").glob("*.py")):
        if arguments.names and file.stem not in arguments.names:
            continue
        for rival in runpy.run_path(str(file))["RIVALS"]:
            print(rival["ours"], flush=True)
            for rows in rival.get("rows", (2_000, 100_000)):
                print(" ", speed(rival, rows), flush=True)
            if arguments.data:
                sets = public_sets(arguments.data, _SETS[rival.get("values", False)])
                print(" ", "; ".join(accuracy(rival, data) for data in sets), flush=True)


if __name__ == "__main__":
    main()
