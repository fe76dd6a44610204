"""Uploads to a real server against pandas: python benchmarks/upload.py [TABLE ...] [--rows N]

An upload ends when the table is typed, profiled and synced to disk; pandas only reads it. `train`
goes on from the `numbers` table to a boosted model's first answer, against pandas and LightGBM.
The two take turns, and the best time of each is shown. Memory is the server's with its children.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import httpx
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import psutil
from boosting import TREES, synthetic

KEY = "benchmark-admin-key"
ALGORITHM = {"name": "boosting", "trees": TREES, "leaves": 31, "learning_rate": 0.05}
RECIPE = {"task": "classification", "target": "outcome", "event": "bad", "promote": "always"}


def numbers(rows: int) -> pl.DataFrame:
    """25 numbers, a third of them with gaps, 4 labels and the outcome."""
    examples = synthetic(rows, seed=1)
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


@dataclass
class Server:
    api: httpx.Client
    process: psutil.Process
    peak_bytes: int = 0

    def family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def watch_memory(self) -> None:
        family = []
        for tick in count():
            if not self.process.is_running():
                return
            with suppress(psutil.Error):
                if not tick % 20:  # Finding the children reads every process's status.
                    family = self.family()
                now = sum(process.memory_info().rss for process in family if process.is_running())
                self.peak_bytes = max(self.peak_bytes, now)
            time.sleep(0.05)

    def settle(self) -> None:
        """Wait for a new child to finish starting, so that it slows neither side."""
        while True:
            with suppress(psutil.Error):
                children = self.family()[1:]
                if children and all(child.cpu_percent(0.2) < 5 for child in children):
                    return

    def post(self, path: str, **request: Any) -> Any:
        return self.api.post(path, **request).raise_for_status().json()


@contextmanager
def serving(folder: Path) -> Iterator[Server]:
    settings = {"API_KEY": KEY, "DATA_DIR": str(folder / "data"), "HOST": "127.0.0.1", "PORT": "0"}
    own = {name: text for name, text in os.environ.items() if not name.startswith("ADJUDGE_")}
    environment = own | {f"ADJUDGE_{name}": text for name, text in settings.items()}
    command = [sys.executable, "-c", "from adjudge.cli import main; main()", "serve"]
    log = folder / "server.log"
    with (
        log.open("w") as file,
        subprocess.Popen(command, env=environment, stdout=file, stderr=file) as process,
    ):
        try:
            while not (address := re.search(r"serving at (\S+) ", log.read_text())):
                if process.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.05)
            headers, base = {"authorization": f"Bearer {KEY}"}, f"{address[1]}/api/v1"
            with httpx.Client(base_url=base, headers=headers, timeout=600, trust_env=False) as api:
                server = Server(api, psutil.Process(process.pid))
                threading.Thread(target=server.watch_memory, daemon=True).start()
                yield server
        finally:
            process.terminate()


def upload(server: Server, path: Path) -> Any:
    with path.open("rb") as file:
        return server.post("/datasets", content=iter(lambda: file.read(2**20), b""))


def train(server: Server, path: Path) -> None:
    algorithm = ALGORITHM | {"early_stopping": False}
    recipe = RECIPE | {"dataset": upload(server, path)["id"], "algorithm": algorithm}
    job = server.post("/models/risk/train?wait=280", json=recipe)
    if job["state"] != "succeeded":
        sys.exit(f"Training did not succeed: {job['error']}")
    server.post("/models/risk/predict", json={"records": pl.read_csv(path, n_rows=1).to_dicts()})


def train_peer(path: Path) -> None:
    frame = pd.read_csv(path, dtype={f"x{n}": "category" for n in range(26, 30)})
    target = frame.pop("outcome") == "bad"
    options = {"objective": "binary", "num_leaves": 31, "learning_rate": 0.05, "verbose": -1}
    options |= {"bin_construct_sample_cnt": 20_000, "use_quantized_grad": True}
    lightgbm.train(options, lightgbm.Dataset(frame, target), TREES).predict(frame.head(1))


def seconds(action: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def compare(case: str, path: Path, server: Server, turns: int) -> None:
    ours, peer = (train, train_peer) if case == "train" else (upload, pd.read_csv)
    times, server.peak_bytes = [], 0
    for _ in range(turns):
        server.settle()
        peer_time = seconds(peer, path)
        times.append((seconds(ours, server, path), peer_time))
    our_time, peer_time = np.min(times, axis=0)
    print(
        f"{case}, {path.stat().st_size / 1e6:,.0f} MB: {our_time:.2f} s, "
        f"{server.peak_bytes / 1e9:.2f} GB; peer {peer_time:.2f} s; "
        f"{our_time / peer_time:.2f} times the peer's time",
        flush=True,
    )


def main() -> None:
    tables = {"numbers": numbers, "spelled": spelled, "wide": wide, "train": numbers}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(tables), help=", ".join(tables))
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--turns", type=int, default=3)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder)) as server:
        for case in given.cases:
            path = Path(folder, "table.csv")
            tables[case](given.rows).write_csv(path)
            compare(case, path, server, given.turns)


if __name__ == "__main__":
    main()
