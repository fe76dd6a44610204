"""Prediction over HTTP, beside MLServer and a hand-written FastAPI + ONNX Runtime server.

    python benchmarks/serving.py --peers DIR --expert-python PATH --mlserver-python PATH

DIR holds the peers' servers, their `train_peers.py`, `measure.py` and `load.py`. Every server
scores a model of 200 trees with 31 leaves (but for our `auto` row), trained on the same synthetic
table, on core 0, while `wrk` loads it from core 1. The servers take turns, and each ratio is the
median over the rounds. Adjudge checks a key, validates, decides and counts every request, and gets
varied bodies; the peers have no key, reasons or log. In the `v2` rows Adjudge and MLServer get the
same bytes. `--rows` picks rows. Needs Linux, `wrk` and `taskset`.
"""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import psutil

KEY = "a-key-for-this-benchmark-only"
HEADERS = {"Authorization": f"Bearer {KEY}"}
PORT = 18120
API = f"http://127.0.0.1:{PORT}/api/v1"
URLS = {
    "native": f"{API}/models/{{}}/predict",
    "v2": f"http://127.0.0.1:{PORT}/v2/models/{{}}/infer",
}
PREDICT = URLS["native"].format("credit")
JSON = {"Content-Type": "application/json"}
RECIPE = {
    "task": "credit",
    "target": "default",
    "event": "yes",
    "algorithm": {
        "name": "boosting",
        "trees": 200,
        "leaves": 31,
        "learning_rate": 0.05,
        "early_stopping": False,
    },
}


class Load(NamedTuple):
    records: int
    connections: int

    def __str__(self) -> str:
        return f"{self.records:,} a request, {self.connections} at once"


class Row(NamedTuple):
    """One way to ask Adjudge. The peers are measured under the same load."""

    load: Load
    log: str
    explain: str
    protocol: str = "native"
    model: str = "credit"


ONE, ALONE, BATCH = Load(1, 64), Load(1, 1), Load(1000, 4)
ROWS = {
    "one-reasons": Row(ONE, "on", "adverse"),
    "one-auto": Row(ONE, "on", "adverse", model="auto"),
    "one-bare": Row(ONE, "off", "none"),
    "one-v2": Row(ONE, "off", "none", "v2"),
    "alone-reasons": Row(ALONE, "on", "adverse"),
    "batch-reasons": Row(BATCH, "on", "adverse"),
    "batch-logged": Row(BATCH, "on", "none"),
    "batch-bare": Row(BATCH, "off", "none"),
    "batch-v2": Row(BATCH, "off", "none", "v2"),
}
PEERS = {"expert-onnx": "native", "mlserver": "v2"}

# A running server: its URL, its process id, the seconds from launch to its first answer.
Running = tuple[str, int, float]


class Bench:
    def __init__(self, options: argparse.Namespace, build: Path) -> None:
        self.options, self.build = options, build
        self.rows = {name: ROWS[name] for name in options.rows}
        os.environ |= {"PEER_BUILD": str(build), "PYTHONDONTWRITEBYTECODE": "1"}
        sys.dont_write_bytecode = True
        sys.path.insert(0, str(options.peers))
        self.peers = importlib.import_module("measure")
        self.loads = importlib.import_module("load")

    def train(self) -> None:
        command = [self.options.expert_python, "train_peers.py"]
        subprocess.run(command, cwd=self.options.peers, check=True, stdout=subprocess.DEVNULL)
        with self.adjudge("on", trained=False), _client() as client:
            table = (self.build / "train.csv").read_bytes()
            dataset = client.post(f"{API}/datasets?filename=train.csv", content=table)
            recipe = RECIPE | {"dataset": dataset.raise_for_status().json()["id"]}
            for model in {row.model for row in self.rows.values()} | {"credit"}:
                asked = recipe | ({"algorithm": "auto"} if model == "auto" else {})
                job = client.post(f"{API}/models/{model}/train?wait=300", json=asked).json()
                if job.get("state") != "succeeded":
                    raise SystemExit(f"Training failed: {job}")

    def round(self) -> Iterator[tuple[Load, str, dict[str, Any]]]:
        for log in sorted({row.log for row in self.rows.values()}):
            with self.adjudge(log) as (_, pid, first_answer):
                self.settle(pid)
                for name, row in self.rows.items():
                    if row.log == log:
                        url = URLS[row.protocol].format(row.model)
                        body = self.body(row.protocol, row.load, row.explain)
                        yield row.load, name, self.measure((url, pid, first_answer), body, row.load)
        for peer, protocol in PEERS.items():
            with self.peer(peer) as running:
                self.settle(running[1])
                for load in dict.fromkeys(row.load for row in self.rows.values()):
                    body = self.body(protocol, load, "none" if protocol == "v2" else None)
                    yield load, peer, self.measure(running, body, load)

    def measure(self, running: Running, body: Path, load: Load) -> dict[str, Any]:
        url, pid, first_answer = running
        run = partial(self.loads.load, url, body, HEADERS, connections=load.connections)
        with _client() as client:  # Warms the route up.
            for line in body.read_bytes().splitlines()[:1] * 5:
                client.post(url, content=line, headers=JSON).raise_for_status()
        result = run(seconds=self.options.seconds, server_pid=pid)
        if result["non_2xx"] or result["socket_errors"]:
            raise SystemExit(f"{url} failed requests: {result}")
        worker = psutil.Process(pid).memory_info().rss / 2**20
        return result | {"first_answer": first_answer, "worker_mb": worker}

    def settle(self, pid: int) -> None:
        """Wait until the server and its children have finished starting."""
        for _ in range(120):
            before = self.loads.cpu_seconds(pid)
            time.sleep(0.5)
            if self.loads.cpu_seconds(pid) - before < 0.03:
                return

    def body(self, protocol: str, load: Load, explain: str | None) -> Path:
        """The peers' file as it is or, with `explain`, a copy that asks for it."""
        name = ("one" if load.records == 1 else "batch") + (".v2" if protocol == "v2" else "")
        source = self.build / f"{name}.json"
        if explain is None:
            return source
        if name == "one":
            source = self.build / "varied.jsonl"
        option = {"parameters": {"explain": explain}} if protocol == "v2" else {"explain": explain}
        bodies = (json.loads(line) | option for line in source.read_text().splitlines())
        copy = source.with_stem(f"{name}-{explain}")
        copy.write_text("\n".join(json.dumps(body, separators=(",", ":")) for body in bodies))
        return copy

    @contextmanager
    def peer(self, name: str) -> Iterator[Running]:
        (program, *arguments), path, _, environment = self.peers.PEERS[name]
        python = self.options.mlserver_python if name == "mlserver" else self.options.expert_python
        url = f"http://127.0.0.1:{self.peers.PORT}{path}"
        command = [str(python.with_name(program)), *arguments]
        first = self.body(PEERS[name], ONE, None)
        with self.peers.server(command, url, first, environment) as (pid, seconds):
            yield url, pid, seconds

    @contextmanager
    def adjudge(self, log: str, trained: bool = True) -> Iterator[Running]:
        command = ["taskset", "-c", "0" if trained else "0,1"]
        command += [str(Path(sys.executable).with_name("adjudge")), "serve", "--port", str(PORT)]
        command += ["--data-dir", str(self.build / "adjudge")]
        environment = os.environ | {"ADJUDGE_API_KEY": KEY, "ADJUDGE_DECISION_LOG": log}
        body = (self.build / "one.json").read_bytes()
        with _client() as client, (self.build / "adjudge.log").open("w+") as output:
            start = time.perf_counter()
            process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
            try:
                while _status(client, body) != (200 if trained else 404):
                    if process.poll() is not None or time.perf_counter() - start > 120:
                        raise SystemExit(f"No answer:\n{Path(output.name).read_text()}")
                    time.sleep(0.01)
                yield PREDICT, process.pid, time.perf_counter() - start
            finally:
                process.terminate()
                process.wait()


def _client() -> AbstractContextManager[httpx.Client]:
    return httpx.Client(headers=HEADERS, timeout=330, trust_env=False)


def _status(client: httpx.Client, body: bytes) -> int | None:
    try:
        return client.post(PREDICT, content=body).status_code
    except httpx.TransportError:
        return None


def report(results: dict[str, dict[str, list[dict[str, Any]]]]) -> None:
    columns = {"rps": "req/s", "cpu_us": "CPU µs", "p99_ms": "p99 ms", "first_answer": "start s"}
    columns |= {"worker_mb": "worker MiB", "rss_mb": "all MiB"}
    for name, servers in results.items():
        titles = [*columns.values(), *(f"x {peer}" for peer in PEERS)]
        print(f"\n{name:30}" + "".join(f"{title:>15}" for title in titles))
        for server, runs in servers.items():
            figures = [statistics.median(run[column] for run in runs) for column in columns]
            for peer in PEERS:
                pairs = zip(runs, servers[peer], strict=True)
                figures.append(statistics.median(run["rps"] / other["rps"] for run, other in pairs))
            print(f"{server:30}" + "".join(f"{figure:15,.2f}" for figure in figures))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers", type=lambda path: Path(path).resolve(), required=True)
    for name in ("--expert-python", "--mlserver-python"):
        parser.add_argument(name, type=lambda path: Path(path).absolute(), required=True)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=2, help="of each load")
    options = parser.parse_args()

    results: dict[str, dict[str, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as build:
        bench = Bench(options, Path(build))
        bench.train()
        for _ in range(options.rounds):
            for load, server, result in bench.round():
                results[str(load)][server].append(result)
    report(results)


if __name__ == "__main__":
    main()
