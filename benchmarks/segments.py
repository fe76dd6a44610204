"""`som` beside MiniSom, and `competitive` beside scikit-learn's KMeans, on the same matrix.

python benchmarks/segments.py [--data DATA]

Errors are on the training rows, and lower is better: the mean distance to the nearest unit for
maps, and the mean squared distance for prototypes. MiniSom takes ten passes over the rows, or
100,000 steps if that is fewer. KMeans starts once, as is its default, and then ten times as we do.
"""

import argparse
from pathlib import Path

import numpy as np
from learners import race
from minisom import MiniSom
from public_sets import public_sets
from sklearn.cluster import KMeans
from sklearn.datasets import make_classification
from sklearn.preprocessing import StandardScaler

from adjudge_models import Run
from adjudge_models.arrays import Floats
from adjudge_models.learners.competitive import Competitive
from adjudge_models.learners.som import Som
from adjudge_models.numerics.design import Design, Examples

_SIDE, _SEGMENTS = 10, 8


def compare_maps(examples: Examples) -> str:
    x, new = examples.design.dense, Design(examples.design.dense[:10_000])

    def fit_peer() -> MiniSom:
        peer = MiniSom(_SIDE, _SIDE, x.shape[1], random_seed=0)
        peer.random_weights_init(x)
        peer.train(x, min(10 * len(x), 100_000), random_order=True)
        return peer

    learner = Som(grid=[_SIDE, _SIDE])
    fits, (model, peer) = race(lambda: learner.fit(examples, Run()), fit_peer)
    scoring, _ = race(lambda: model.place(new), lambda: peer.quantization(new.dense))
    return (
        f"som: fit {fits[0]:.3f} s, {fits[1] / fits[0]:.1f}x; "
        f"predict {scoring[1] / scoring[0]:.1f}x; "
        f"error {model.margins(new).mean():.3f} against {peer.quantization_error(new.dense):.3f}"
    )


def compare_prototypes(examples: Examples, restarts: int) -> str:
    x, learner = examples.design.dense, Competitive(segments=_SEGMENTS, restarts=restarts)
    peer = KMeans(_SEGMENTS, n_init=restarts, random_state=0)
    fits, (model, _) = race(lambda: learner.fit(examples, Run()), lambda: peer.fit(x))
    scoring, (distances, _) = race(lambda: model.margins(examples.design), lambda: peer.predict(x))
    return (
        f"competitive, best of {restarts}: fit {fits[0]:.3f} s, {fits[1] / fits[0]:.1f}x; "
        f"predict {scoring[1] / scoring[0]:.1f}x; "
        f"error {np.mean(distances**2):.3f} against {peer.inertia_ / len(x):.3f}"
    )


def compare(name: str, values: Floats) -> None:
    x = np.ascontiguousarray(StandardScaler().fit_transform(values))
    examples = Examples(Design(x), [], np.zeros(len(x)), np.ones(len(x)), 0)
    Som().fit(examples.take(np.arange(300)), Run())  # compiles
    lines = compare_maps(examples), *(compare_prototypes(examples, n) for n in (1, 10))
    print(f"{name}, {len(x):,} rows", *lines, sep="\n  ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    folder = parser.parse_args().data
    for rows in (2_000, 100_000):
        compare("synthetic", make_classification(rows, 30, n_informative=12, random_state=0)[0])
    for data in public_sets(folder, ["german_credit", "hmeq", "steel_faults"]) if folder else ():
        numbers = data.frame[data.features].select_dtypes("number")
        compare(data.name, numbers.fillna(numbers.median()).to_numpy())


if __name__ == "__main__":
    main()
