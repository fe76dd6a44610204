"""Times recommend, affinity and suggest on synthetic customers, at one size and at ten times it.

python benchmarks/advice.py
"""

from collections.abc import Callable
from functools import partial
from timeit import repeat

import numpy as np

from adjudge_models import (
    Affinity,
    Cells,
    Option,
    Recommendation,
    Sheet,
    Suggestion,
    parse_recipe,
    train,
)


def customers(rows: int, seed: int) -> Sheet:
    random = np.random.default_rng(seed)
    columns = {f"trait{n}": Cells(random.normal(size=rows), None, []) for n in range(18)}
    columns["region"] = Cells(None, random.integers(0, 8, rows, np.int32), list("abcdefgh"))
    columns["price"] = Cells(random.uniform(0, 4, rows), None, [])
    return Sheet(columns)


def show(job: str, size: str, run: Callable[[], object]) -> None:
    print(f"{job:<22}{size:>28}{min(repeat(run, number=1, repeat=3)) * 1000:>10.2f} ms")


def main() -> None:
    history = customers(5_000, 0)
    keenness = history.columns["trait0"].read([]) + 2 - history.columns["price"].read([])
    bought = Cells.of((keenness > np.random.default_rng(1).logistic(size=history.rows)).tolist())
    recipe = {"task": "classification", "target": "bought", "event": True, "algorithm": "boosting"}
    model = train(Sheet(history.columns | {"bought": bought}), parse_recipe(recipe)).pipeline
    recipe = {"task": "segmentation", "algorithm": {"name": "competitive", "segments": 5}}
    segments = train(history, parse_recipe(recipe)).pipeline

    for scale in (1, 10):
        prices = np.linspace(0.5, 3.5, 10 * scale).tolist()
        options = [Option(set={"price": price}, worth=price) for price in prices]
        pricing = Recommendation(record=history.record(0), options=options, goal="max")
        show("recommend", f"{len(options)} options", partial(pricing.run, model))
        pool, product = customers(50_000 * scale, 2), Affinity(record={"price": 2})
        size = f"{pool.rows:,} rows"
        show("affinity by column", size, partial(product.run, model, pool, "region"))
        show("affinity by segment", size, partial(product.run, model, pool, segments))
        asked = Suggestion(count=100 * scale)
        show("suggest", f"{asked.count:,} of {size}", partial(asked.run, model, pool))


if __name__ == "__main__":
    main()
