"""Serving with two workers, beside heavy work, and for a million requests.

    python -m benchmarks.endurance [--requests 1000000] [--seconds 5]

The model is boosting with 200 trees on a synthetic table, and the log and reasons are on. `wrk`
shares the machine with the server. In the long run every record has a label never seen before,
one request in 100 names a new unknown model, and 50 promotions are spread evenly. Needs `wrk`.
"""

import argparse
import json
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.servers import CREDIT, KEY, Server, loans, ok, until

BOOSTING = {"name": "boosting", "trees": 200, "leaves": 31, "early_stopping": False}
ENDLESS = BOOSTING | {"trees": 10_000, "learning_rate": 0.001}
PROMOTIONS = 50
SCRIPT = """
wrk.method = "POST"
wrk.headers["Authorization"] = "Bearer %s"
wrk.headers["Content-Type"] = "application/json"
local count, odd = 0, %s
function request()
  count = count + 1
  local model = odd and count %% 100 == 0 and "unknown" .. count or "m"
  local body = string.format('{"records":[{"income":%%d,"debt":%%.3f,"housing":"%%s"}]}',
    math.random(30000, 70000), math.random(), odd and "new" .. count or "rent")
  return wrk.format(nil, "/api/v1/models/" .. model .. "/predict", nil, body)
end
function done(run, latency)
  local e = run.errors
  print(string.format('{"requests":%%d,"seconds":%%f,"p50":%%d,"p99":%%d,"failed":%%d}',
    run.requests, run.duration / 1e6, latency:percentile(50), latency:percentile(99),
    e.connect + e.read + e.write + e.status + e.timeout))
end
"""


@contextmanager
def serving(folder: Path, workers: int) -> Iterator[Server]:
    server = Server(folder, workers=workers, job_lease_seconds=10)
    try:
        server.start()
        until(lambda: len(list((server.data_dir / "run" / "metrics").glob("*.json"))) == workers)
        yield server
    finally:
        server.stop()


def start_load(server: Server, connections: int, seconds: int, odd: bool) -> subprocess.Popen[str]:
    script = server.log.with_name("load.lua")
    script.write_text(SCRIPT % (KEY, str(odd).lower()))
    options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s", "-s", str(script)]
    return subprocess.Popen(["wrk", *options, server.url], stdout=subprocess.PIPE, text=True)


def figures(load: subprocess.Popen[str]) -> dict[str, float]:
    return json.loads(load.communicate()[0].splitlines()[-1])


def measure(title: str, server: Server, connections: int, seconds: int) -> None:
    run = figures(start_load(server, connections, seconds, odd=False))
    print(
        f"{title:<34}{connections:>3} at once {run['requests'] / run['seconds']:>8,.0f}/s  "
        f"p50 {run['p50'] / 1000:5.1f} ms  p99 {run['p99'] / 1000:6.1f} ms  failed {run['failed']}"
    )


def beside_heavy_work(server: Server, seconds: int) -> None:
    """Each of the two workers runs one job."""
    api, dataset = server.api, server.upload(loans(400_000))
    measure("2 workers, idle", server, 8, seconds)

    def begin(path: str, **order: object) -> str:
        return "/jobs/" + ok(api.post(path, json={"dataset": dataset, **order}), 202)["id"]

    training = begin("/models/slow/train", **CREDIT | {"algorithm": ENDLESS})
    batches = [begin("/models/m/batches", explain="all") for _ in range(seconds)]
    until(lambda: all(ok(api.get(job))["progress"] > 0 for job in (training, batches[0])))
    measure("2 workers, training and a batch", server, 8, seconds)
    for job in (training, batches[-1]):
        ok(api.post(f"{job}/cancel"))  # This fails if the work ended before the measurement.
    for job in batches:
        api.post(f"{job}/cancel")


def endure(server: Server, requests: int) -> None:
    def metrics() -> str:
        return server.api.get(f"{server.url}/metrics").text

    def count(status: str = r"\d+") -> int:
        lines = re.findall(rf'predict_requests_total{{.*status="{status}"}} (\S+)', metrics())
        return int(sum(map(float, lines)))

    process, load = psutil.Process(server.process.pid), start_load(server, 64, 3600, odd=True)
    try:
        for turn in range(1, PROMOTIONS + 1):
            ok(server.api.post("/models/m/promote", json={"version": 1 + turn % 2}))
            while count() < requests * turn / PROMOTIONS and load.poll() is None:
                time.sleep(0.2)
            if turn == 1 or turn % 5 == 0:
                print(
                    f"{count():>10,} requests {turn:>3} promotions "
                    f"{process.memory_info().rss / 2**20:7.1f} MiB "
                    f"{len(metrics().splitlines()):>4} lines of metrics"
                )
    finally:
        load.send_signal(signal.SIGINT)
    run = figures(load)
    # A few 404s may be on their way when wrk stops, so its count can be the smaller.
    print(
        f"{run['requests']:,} requests in {run['seconds']:.0f} s: {run['failed']:,} not answered "
        f"with 200, against {count('404'):,} to unknown models"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--requests", type=int, default=1_000_000)
    parser.add_argument("--seconds", type=int, default=5, help="of each short measurement")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        with serving(Path(name), workers=1) as server:
            for seed in range(2):
                dataset = server.upload(loans(5000, seed))
                server.train("m", **CREDIT | {"dataset": dataset, "algorithm": BOOSTING})
            measure("1 worker", server, 64, options.seconds)
        with serving(Path(name), workers=2) as server:
            measure("2 workers", server, 64, options.seconds)
            beside_heavy_work(server, options.seconds)
        with serving(Path(name), workers=1) as server:
            endure(server, options.requests)


if __name__ == "__main__":
    main()
