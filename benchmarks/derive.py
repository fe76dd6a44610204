"""`derive` beside pandas on synthetic tables in memory: a filter, a join and five aggregates.

python benchmarks/derive.py

pandas matches keys exactly and takes the columns' types as given; we infer and check them.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from learners import race

from adjudge_models import Cells, Sheet
from adjudge_models.deriving.derivation import Derivation

_FUNCTIONS = ["count", "sum", "mean", "min", "max"]
_DERIVATION = Derivation.model_validate(
    {
        "where": [{"column": "age", "operator": ">=", "value": 30}],
        "join": {
            "dataset": "payments",
            "on": "customer",
            "aggregates": {name: {"function": name, "column": "amount"} for name in _FUNCTIONS},
        },
    }
)


def compare(rows: int, kind: str, key: Callable[[int], object]) -> None:
    random = np.random.default_rng(0)
    people = pd.DataFrame({"customer": map(key, range(rows)), "age": random.integers(18, 80, rows)})
    payers = map(key, random.integers(rows, size=10 * rows).tolist())
    payments = pd.DataFrame({"customer": payers, "amount": random.lognormal(3, 1, 10 * rows)})
    sheets = [Sheet({n: Cells.of(f[n].tolist()) for n in f}) for f in (people, payments)]

    def peer() -> pd.DataFrame:
        summary = payments.groupby("customer", sort=False)["amount"].agg(_FUNCTIONS)
        return people[people["age"] >= 30].join(summary, on="customer")

    times, ((sheet, _), expected) = race(lambda: _DERIVATION.apply(*sheets), peer)
    np.testing.assert_allclose(sheet.columns["mean"].read([]), expected["mean"])
    print(f"{rows:,} by {10 * rows:,} rows, {kind}: {times[0]:.3f} s, {times[1] / times[0]:.1f}x")


if __name__ == "__main__":
    for size in (20_000, 200_000):
        compare(size, "number keys", int)
        compare(size, "text keys", "C{:07}".format)
