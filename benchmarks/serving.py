"""Prediction over HTTP, beside MLServer and a hand-written FastAPI + ONNX Runtime server.

`--peers` holds those servers, with their `train_peers.py`, `measure.py` and `load.py`. Every server
scores a model of 200 trees with 31 leaves (but for our `auto` row), trained on the same synthetic
table, on core 0, while `wrk` loads it from core 1. The servers take turns, and each ratio is the
median over the rounds. Adjudge checks a key, validates, decides and counts every request, and gets
varied bodies; the peers have no key, reasons or log. In the V2 rows Adjudge and MLServer get the
same bytes. Needs Linux, `wrk` and `taskset`.
"""

import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import psutil

from benchmarks.harness.rows import Options, Row, duration, skipped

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


_SECONDS = 2
_EXPERT, _MLSERVER = "expert-onnx", "mlserver"
_PEERS = {_EXPERT: "expert", _MLSERVER: "MLServer"}
_PROTOCOLS = {_EXPERT: "native", _MLSERVER: "v2"}


class Case(NamedTuple):
    """One way to ask Adjudge. Each peer that has a target is measured under the same load."""

    work: str
    targets: dict[str, float | None]
    records: int = 1
    connections: int = 64
    explain: str = "adverse"
    protocol: str = "native"
    model: str = "credit"


_BATCH = {"records": 1_000, "connections": 4}
_V2 = {"explain": "none", "protocol": "v2"}
CASES_BY_LOG = {
    "on": [
        Case("One record, everything on", {_MLSERVER: 4, _EXPERT: 2}),
        Case("The same with `auto`", {_MLSERVER: None, _EXPERT: None}, model="auto"),
        Case("The same over one connection", {_MLSERVER: None, _EXPERT: None}, connections=1),
        Case("1,000 records, logged, no reasons", {_EXPERT: 2}, explain="none", **_BATCH),
        Case("1,000 records, logged, with reasons", {_EXPERT: 1}, **_BATCH),
    ],
    "off": [
        Case("One record, no log or reasons", {_EXPERT: 2.5}, explain="none"),
        Case("The same over one connection", {_EXPERT: None}, connections=1, explain="none"),
        Case("1,000 records, no log or reasons", {_EXPERT: 2.5}, explain="none", **_BATCH),
        Case("1,000 records as a V2 body", {_MLSERVER: 2}, **_V2, **_BATCH),
    ],
}


class Running(NamedTuple):
    url: str
    pid: int
    first_answer: float
    """Seconds from its launch."""


class Bench:
    def __init__(self, options: Options, build: Path) -> None:
        assert options.peers
        assert options.mlserver_python
        self.folder, self.build, self.rounds = options.peers.resolve(), build, options.rounds
        self.pythons = {
            _EXPERT: Path(sys.executable),
            _MLSERVER: options.mlserver_python.absolute(),
        }
        os.environ["PEER_BUILD"] = str(build)
        sys.path.insert(0, str(self.folder))
        self.peers = importlib.import_module("measure")
        self.loads = importlib.import_module("load")

    def train(self) -> None:
        command = [sys.executable, "-B", "train_peers.py"]
        subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)
        with self.adjudge("on", trained=False), _client() as client:
            table = (self.build / "train.csv").read_bytes()
            dataset = client.post(f"{API}/datasets?filename=train.csv", content=table)
            recipe = RECIPE | {"dataset": dataset.raise_for_status().json()["id"]}
            for model, asked in {"credit": recipe, "auto": recipe | {"algorithm": "auto"}}.items():
                job = client.post(f"{API}/models/{model}/train?wait=300", json=asked).json()
                if job.get("state") != "succeeded":
                    raise SystemExit(f"Training failed: {job}")

    def compare(self, case: Case, ours: Running, peer: str, theirs: Running) -> Row:
        ours = ours._replace(url=URLS[case.protocol].format(case.model))
        own_body = self.body(case.protocol, case.records, case.explain)
        its_body = self.body(_PROTOCOLS[peer], case.records, "none" if peer == _MLSERVER else None)
        rounds = [
            (self.load(ours, own_body, case), self.load(theirs, its_body, case))
            for _ in range(self.rounds)
        ]
        ratios = sorted(own["rps"] / its["rps"] for own, its in rounds)
        own, its = (
            "{:,.0f}/s, median {:.2g} ms".format(
                *(statistics.median(run[figure] for run in runs) for figure in ("rps", "p50_ms"))
            )
            for runs in zip(*rounds, strict=True)
        )
        ratio, target = statistics.median(ratios), case.targets[peer]
        goal, note = f"{target:g}x" if target else "", f"{ratios[0]:.1f} to {ratios[-1]:.1f}"
        return Row(
            case.work, own, f"{_PEERS[peer]} {its}", ratio, goal, ratio < (target or 0), note
        )

    def load(self, running: Running, body: Path, case: Case) -> dict[str, Any]:
        with _client() as client:  # Warms the route up.
            for line in body.read_bytes().splitlines()[:1] * 5:
                client.post(running.url, content=line, headers=JSON).raise_for_status()
        result: dict[str, Any] = self.loads.load(
            running.url, body, HEADERS, connections=case.connections, seconds=_SECONDS
        )
        if result["non_2xx"] or result["socket_errors"]:
            raise SystemExit(f"{running.url} failed requests: {result}")
        return result

    def settle(self, running: Running) -> Running:
        """Wait until the server and its children have finished starting."""
        time.sleep(2)
        for _ in range(120):
            before = self.loads.cpu_seconds(running.pid)
            time.sleep(0.5)
            if self.loads.cpu_seconds(running.pid) - before < 0.03:
                break
        return running

    def body(self, protocol: str, records: int, explain: str | None) -> Path:
        """The peers' file as it is or, with `explain`, a copy that asks for it."""
        name = ("one" if records == 1 else "batch") + (".v2" if protocol == "v2" else "")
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
        url = f"http://127.0.0.1:{self.peers.PORT}{path}"
        command = [str(self.pythons[name].with_name(program)), *arguments]
        first = self.body(_PROTOCOLS[name], 1, None)
        with self.peers.server(command, url, first, environment) as started:
            yield self.settle(Running(url, *started))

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
                yield self.settle(Running(PREDICT, process.pid, time.perf_counter() - start))
            finally:
                process.terminate()
                process.wait()


def _client() -> httpx.Client:
    return httpx.Client(headers=HEADERS, timeout=330, trust_env=False)


def _status(client: httpx.Client, body: bytes) -> int | None:
    try:
        return client.post(PREDICT, content=body).status_code
    except httpx.TransportError:
        return None


def _footprint(ours: Running, theirs: Running) -> Iterator[Row]:
    starts = duration(ours.first_answer), f"MLServer {duration(theirs.first_answer)}"
    yield Row("Restart to first answer", *starts, target="2 s", missed=ours.first_answer > 2)
    worker = psutil.Process(ours.pid)
    own, its = (p.memory_info().rss / 2**20 for p in (worker, psutil.Process(theirs.pid)))
    child = sum(process.memory_info().rss for process in worker.children()) / 2**20
    sizes, note = (f"{own:.0f} MiB", f"MLServer {its:.0f} MiB"), f"its idle child: {child:.0f} MiB"
    yield Row("Memory of a worker under load", *sizes, None, "200 MiB", own > 200, note)


def measure(options: Options) -> Iterator[Row]:
    if not (options.peers and options.mlserver_python):
        yield skipped("Serving", "--peers and --mlserver-python")
        return
    with tempfile.TemporaryDirectory() as build:
        bench = Bench(options, Path(build))
        bench.train()
        for log, cases in CASES_BY_LOG.items():
            with bench.adjudge(log) as ours:
                for peer in (_MLSERVER, _EXPERT):
                    with bench.peer(peer) as theirs:
                        for case in (case for case in cases if peer in case.targets):
                            yield bench.compare(case, ours, peer, theirs)
                        if (log, peer) == ("on", _MLSERVER):
                            yield from _footprint(ours, theirs)
