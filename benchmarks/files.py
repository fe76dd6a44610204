"""From a synthetic CSV file to a real server's dataset and model, against pandas and LightGBM.

An upload ends when the table is typed, profiled and synced to disk; pandas only reads it. Training
goes on to a boosted model's first answer. Each of our turns starts with a new idle child process,
and the median turn is shown. Memory is the peak of the server with its children.
"""

import statistics
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import psutil

from adjudge.demo import credit_table
from benchmarks.harness.race import timed
from benchmarks.harness.rows import Options, Row, duration, versus
from benchmarks.harness.servers import serving, settle
from benchmarks.harness.tables import mixed
from benchmarks.trees import TREES
from tests.support.servers import Server, ok

_ROWS, _TURNS = 1_000_000, 3
_RETIRED_AFTER_SECONDS = 5
ALGORITHM = {"name": "boosting", "trees": TREES, "leaves": 31, "learning_rate": 0.05}
ALGORITHM |= {"early_stopping": False}
RECIPE = {"task": "classification", "target": "outcome", "event": "bad", "promote": "always"}


def numbers(rows: int) -> pl.DataFrame:
    """25 numbers, a third of them with gaps, 4 labels and the outcome."""
    examples = mixed(rows, seed=1)
    columns = {
        feature.name: pl.Series(values).round(4).fill_nan(None)
        for feature, values in zip(examples.features, examples.design.dense.T, strict=True)
    }
    labels = [pl.format("kind_{}", pl.col(f"x{n}").cast(int)).alias(f"x{n}") for n in range(26, 30)]
    outcome = pl.Series(["good", "bad"]).gather(examples.target.astype(int))
    return pl.DataFrame(columns).drop("x25").with_columns(*labels, outcome=outcome)


def spelled(rows: int) -> pl.DataFrame:
    """The same, with an identifier, a timestamp and an amount in place of three numbers."""
    random = np.random.default_rng(2)
    seconds = pl.Series(random.integers(1_600_000_000, 1_700_000_000, rows))
    return numbers(rows).with_columns(
        x0=pl.Series([f"TX-{n:09x}" for n in random.permutation(rows).tolist()]),
        x1=pl.from_epoch(seconds).dt.to_string("%Y-%m-%dT%H:%M:%SZ"),
        x2=pl.Series([f"${amount:,.2f}" for amount in random.lognormal(6, 1, rows).tolist()]),
    )


def wide(rows: int) -> pl.DataFrame:
    """The same cells in a hundred times the columns."""
    parts = numbers(rows).iter_slices(rows // 100)
    renamed = (part.select(pl.all().name.suffix(f"_{n}")) for n, part in enumerate(parts))
    return pl.DataFrame([column for part in renamed for column in part])


@contextmanager
def watching_memory(server: Server) -> Iterator[list[int]]:
    family = [psutil.Process(server.process.pid), *server.children()]
    sizes, done = [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.05):
            with suppress(psutil.Error):
                sizes.append(sum(process.memory_info().rss for process in family))

    threading.Thread(target=watch).start()
    try:
        yield sizes
    finally:
        done.set()


def upload(server: Server, path: Path) -> str:
    with path.open("rb") as file:
        parts = iter(partial(file.read, 2**20), b"")
        return str(ok(server.api.post("/datasets", content=parts), 201)["id"])


def train(server: Server, path: Path) -> None:
    server.train("risk", dataset=upload(server, path), algorithm=ALGORITHM, **RECIPE)
    server.predict("risk", pl.read_csv(path, n_rows=1).to_dicts())


def train_peer(path: Path) -> None:
    frame = pd.read_csv(path, dtype={f"x{n}": "category" for n in range(26, 30)})
    target = frame.pop("outcome") == "bad"
    options = {"objective": "binary", "num_leaves": 31, "learning_rate": 0.05, "verbose": -1}
    options |= {"bin_construct_sample_cnt": 20_000, "use_quantized_grad": True}
    lightgbm.train(options, lightgbm.Dataset(frame, target), TREES).predict(frame.head(1))


def turns(
    server: Server, path: Path, ours: Callable[[Server, Path], Any], peer: Callable[[Path], Any]
) -> tuple[float, float, int]:
    """Our seconds, the peer's, and our most bytes."""
    own, theirs, most = [], [], 0
    for _ in range(_TURNS):
        time.sleep(_RETIRED_AFTER_SECONDS)
        settle(server)
        theirs.append(timed(partial(peer, path))[1])
        with watching_memory(server) as sizes:
            own.append(timed(partial(ours, server, path))[1])
        most = max(most, *sizes)
    return statistics.median(own), statistics.median(theirs), most


def small_table(server: Server) -> Row:
    """The first training of a server that has been idle since it started."""
    records, recipe = credit_table(1_000), {"task": "credit", "target": "outcome"}
    settle(server)

    def whole() -> None:
        server.train("small", dataset=server.upload(records), event="default", **recipe)
        server.predict("small", records[:1])

    seconds, work = timed(whole)[1], "1,000 rows, from upload to `auto`'s first answer"
    return Row(work, duration(seconds), target="about 1 s", missed=seconds > 1.5)


def measure(options: Options) -> Iterator[Row]:
    with serving() as server:
        yield small_table(server)
        path = server.log.with_name("table.csv")
        numbers(_ROWS).write_csv(path)
        ours, theirs, most = turns(server, path, train, train_peer)
        work = f"{_ROWS:,} x 30, from CSV to a boosted model's first answer"
        yield versus(work, ours, "pandas and LightGBM", theirs)
        yield Row("Its peak memory", f"{most / 1e9:.2f} GB", target="2 GB", missed=most > 2e9)
        for name, table in {"numbers": numbers, "spelled": spelled, "wide": wide}.items():
            table(_ROWS).write_csv(path)
            ours, theirs, most = turns(server, path, upload, pd.read_csv)
            work = f"Upload of 30,000,000 cells, {name}"
            yield versus(work, ours, "pandas, only reading", theirs, 0.5, f"{most / 1e9:.2f} GB")
