"""Association rules beside mlxtend, from a table of basket and item that is in memory.

python benchmarks/baskets.py [--data DATA]

`rules` is the same work on both sides: group the rows, count itemsets, make rules. mlxtend's time
is the better of Apriori and FP-growth. `train` also mines again for the held-out report.
"""

import argparse
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from learners import race
from mlxtend.frequent_patterns import apriori, association_rules, fpgrowth

from adjudge_models import Cells, InputError, Sheet, parse_recipe, train
from adjudge_models.baskets.purchases import Purchases
from adjudge_models.baskets.rules import baskets_for, mine

_CONFIDENCE = 0.3
_TASK = {"task": "basket", "basket": "basket", "item": "item", "min_confidence": _CONFIDENCE}


def synthetic(baskets: int) -> pd.DataFrame:
    """Each basket leans to one of 20 shelves, with ten items of falling popularity on each."""
    random = np.random.default_rng(0)
    owners = np.repeat(np.arange(baskets), 1 + random.poisson(4, baskets))
    usual, other = random.integers(20, size=baskets)[owners], random.integers(20, size=len(owners))
    shelves = np.where(random.random(len(owners)) < 0.6, usual, other)
    items = 10 * shelves + random.geometric(0.3, len(owners)) % 10
    return pd.DataFrame({"basket": owners, "item": [f"item {item}" for item in items]})


def compare(name: str, frame: pd.DataFrame, support: float) -> None:
    sheet = Sheet({column: Cells.of(frame[column].tolist()) for column in frame})
    recipe = parse_recipe(_TASK | {"min_support": support})

    def ours() -> int:
        purchases = Purchases.read(sheet, "basket", "item")
        return len(mine(purchases, baskets_for(support, len(purchases)), _CONFIDENCE, 10))

    def peer(count: partial[pd.DataFrame]) -> int:
        rows, columns = (pd.factorize(frame[column])[0] for column in ("basket", "item"))
        flags = np.zeros((rows.max() + 1, columns.max() + 1), bool, order="F")
        flags[rows, columns] = True
        itemsets = count(pd.DataFrame(flags), support)
        return len(association_rules(itemsets, len(flags), min_threshold=_CONFIDENCE - 1e-12))

    def refuse() -> None:
        with suppress(InputError):
            train(sheet, parse_recipe(_TASK | {"min_support": 1e-9}))

    ours()  # compiles
    peers = [
        partial(peer, count) for count in (partial(apriori, low_memory=True), partial(fpgrowth))
    ]
    times, (count, trained, expected, _) = race(ours, lambda: train(sheet, recipe), *peers)
    records = [{"items": list(items)} for _, items in frame[:5_000].groupby("basket")["item"]]
    (scoring, refusal), _ = race(lambda: trained.pipeline.predict(records), refuse)
    best = min(times[2:])
    print(
        f"{name}, {len(frame):,} rows, support {support}: {count:,} rules against {expected:,}; "
        f"rules {times[0]:.3f} s, {best / times[0]:.1f}x; train {times[1]:.3f} s, "
        f"{best / times[1]:.1f}x; {len(records) / scoring:,.0f} baskets answered a second; "
        f"a support of 1e-9 ends in {refusal:.1f} s",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    folder = parser.parse_args().data
    for support in (0.01, 0.001) if folder else ():
        compare("groceries", pd.read_csv(folder / "groceries.csv"), support)
    for baskets in (10_000, 100_000):
        compare("synthetic", synthetic(baskets), 0.002)


if __name__ == "__main__":
    main()
