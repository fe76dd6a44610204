"""Prediction over HTTP, beside MLServer and a hand-written FastAPI + ONNX Runtime server.

    python benchmarks/serving.py --peers DIR --expert-python PATH --mlserver-python PATH

DIR holds the peers' servers, their `train_peers.py`, `measure.py` and `load.py`. Every server
scores a model of 200 trees with 31 leaves, trained on the same synthetic table, on core 0, while
`wrk` loads it from core 1. The servers take turns, and each ratio is the median over the rounds.
Adjudge checks a key, validates, decides and counts every request, and gets varied bodies; the
peers have no key and no log. Needs Linux, `wrk` and `taskset`.
"""

import argparse
import importlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import httpx
import psutil

KEY = "a-key-for-this-benchmark-only"
HEADERS = {"Authorization": f"Bearer {KEY}"}
PORT = 18120
API = f"http://127.0.0.1:{PORT}/api/v1"
PREDICT = f"{API}/models/credit/predict"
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
# Name: records in a request, connections.
LOADS = {
    "1 record, 64 connections": (1, 64),
    "1 record, 1 connection": (1, 1),
    "1,000 records, 4 connections": (1000, 4),
}
OURS = {"adjudge": "on", "adjudge, log off": "off"}
PEERS = ("expert-onnx", "mlserver")

# A running server: its URL, its process id, the seconds from launch to its first answer.
Running = tuple[str, int, float]


class Bench:
    def __init__(self, options: argparse.Namespace, build: Path) -> None:
        self.options, self.build = options, build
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
            job = client.post(f"{API}/models/credit/train?wait=300", json=recipe).json()
            if job.get("state") != "succeeded":
                raise SystemExit(f"Training failed: {job}")

    def measure(self, server: str) -> Iterator[tuple[str, dict[str, Any]]]:
        with self.adjudge(OURS[server]) if server in OURS else self.peer(server) as running:
            url, pid, first_answer = running
            self.loads.load(url, self.body(server, 1), HEADERS, seconds=1)
            self.settle(pid)
            for name, (records, connections) in LOADS.items():
                result = self.loads.load(
                    url,
                    self.body(server, records),
                    HEADERS,
                    seconds=self.options.seconds,
                    connections=connections,
                    server_pid=pid,
                )
                if result["non_2xx"] or result["socket_errors"]:
                    raise SystemExit(f"{server} failed requests: {result}")
                worker = psutil.Process(pid).memory_info().rss / 2**20
                yield name, result | {"first_answer": first_answer, "worker_mb": worker}

    def settle(self, pid: int) -> None:
        """Wait until the server and its children have finished starting."""
        for _ in range(120):
            before = self.loads.cpu_seconds(pid)
            time.sleep(1)
            if self.loads.cpu_seconds(pid) - before < 0.05:
                return

    def body(self, server: str, records: int) -> Path:
        if server in OURS and records == 1:
            return self.build / "varied.jsonl"
        suffix = "" if server in OURS else self.peers.PEERS[server][2]
        return self.build / f"{'one' if records == 1 else 'batch'}{suffix}.json"

    @contextmanager
    def peer(self, name: str) -> Iterator[Running]:
        (program, *arguments), path, _, environment = self.peers.PEERS[name]
        python = self.options.mlserver_python if name == "mlserver" else self.options.expert_python
        url = f"http://127.0.0.1:{self.peers.PORT}{path}"
        command = [str(python.with_name(program)), *arguments]
        with self.peers.server(command, url, self.body(name, 1), environment) as (pid, seconds):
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
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=3, help="of each load")
    options = parser.parse_args()

    results: dict[str, dict[str, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as build:
        bench = Bench(options, Path(build))
        bench.train()
        for _ in range(options.rounds):
            for server in (*OURS, *PEERS):
                for load, result in bench.measure(server):
                    results[load][server].append(result)
    report(results)


if __name__ == "__main__":
    main()
