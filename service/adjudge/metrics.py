"""Prometheus metrics at the price of a dictionary update.

Each worker counts in plain numbers and saves them every second; a scrape adds up all the workers.
Labels take only values that the service chose, or names of models that exist.
"""

import asyncio
import os
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any

import msgspec
import psutil
from prometheus_client import generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    HistogramMetricFamily,
    Metric,
    SummaryMetricFamily,
)

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)


class _Counts(msgspec.Struct):
    requests: list[tuple[tuple[str, int, int], int]]
    seconds: dict[str, float]
    decisions: list[tuple[tuple[str, int, str], int]]
    commits: tuple[int, float]


class Metrics:
    def __init__(self, folder: Path) -> None:
        self._file = folder / f"{os.getpid()}.json"
        self._requests: defaultdict[tuple[str, int, int], int] = defaultdict(int)
        self._seconds: defaultdict[str, float] = defaultdict(float)
        self._decisions: Counter[tuple[str, int, str]] = Counter()
        self._commits = (0, 0.0)
        self._unsaved = True
        for file in folder.glob("*.json"):
            if not psutil.pid_exists(int(file.stem)):
                file.unlink(missing_ok=True)

    def count_request(self, model: str, status: int, seconds: float) -> None:
        """`model` is empty for a request that reached no model."""
        self._requests[model, status, bisect_left(_SECONDS, seconds)] += 1
        self._seconds[model] += seconds
        self._unsaved = True

    def count_decisions(self, model: str, version: int, answers: list[dict[str, Any]]) -> None:
        for decision, count in Counter([a.get("decision", "") for a in answers]).items():
            self._decisions[model, version, decision] += count
        self._unsaved = True

    def count_commit(self, seconds: float) -> None:
        """For the decision log's one writing thread."""
        count, spent = self._commits
        self._commits = (count + 1, spent + seconds)
        self._unsaved = True

    async def share(self) -> None:
        """Keep saving this worker's counts for the others to see."""
        while True:
            await asyncio.sleep(1)
            if self._unsaved:
                self._unsaved = False
                with suppress(OSError):  # A full disk only leaves the saved counts behind.
                    await asyncio.to_thread(self._save, msgspec.json.encode(self._counts()))

    def exposition(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        requests: Counter[tuple[str, int]] = Counter()
        decisions: Counter[tuple[str, int, str]] = Counter()
        buckets: defaultdict[str, list[int]] = defaultdict(lambda: [0] * (len(_SECONDS) + 1))
        seconds: defaultdict[str, float] = defaultdict(float)
        commits, commit_seconds = 0, 0.0
        for worker in self._all_workers():
            count, spent = worker.commits
            commits += count
            commit_seconds += spent
            decisions.update(dict(worker.decisions))
            for (model, status, bucket), count in worker.requests:
                requests[model, status] += count
                buckets[model][bucket] += count
            for model, spent in worker.seconds.items():
                seconds[model] += spent

        yield _counter("predict_requests", "Predict requests", ["model", "status"], requests)
        yield _counter("predictions", "Records scored", ["model", "version", "decision"], decisions)
        latency = HistogramMetricFamily(
            "adjudge_predict_seconds", "Time to answer a predict request", labels=["model"]
        )
        bounds = [*map(str, _SECONDS), "+Inf"]
        for model, counts in buckets.items():
            cumulative = list(zip(bounds, accumulate(counts), strict=True))
            latency.add_metric([model], cumulative, seconds[model])
        yield latency
        meaning = "Time to commit a group of decisions"
        yield SummaryMetricFamily("adjudge_log_commit_seconds", meaning, commits, commit_seconds)

    def _save(self, counts: bytes) -> None:
        partial = self._file.with_suffix(".partial")
        partial.write_bytes(counts)
        partial.replace(self._file)

    def _counts(self) -> _Counts:
        return _Counts(
            [*self._requests.items()], self._seconds, [*self._decisions.items()], self._commits
        )

    def _all_workers(self) -> Iterator[_Counts]:
        yield self._counts()
        for file in self._file.parent.glob("*.json"):
            if file != self._file:
                # A worker that is starting may remove a dead one's file, and a crash may empty it.
                with suppress(FileNotFoundError, msgspec.DecodeError):
                    yield msgspec.json.decode(file.read_bytes(), type=_Counts)


def _counter(name: str, meaning: str, labels: list[str], counts: Counter[Any]) -> Metric:
    family = CounterMetricFamily(f"adjudge_{name}", meaning, labels=labels)
    for values, count in counts.items():
        family.add_metric([str(value) for value in values], count)
    return family
