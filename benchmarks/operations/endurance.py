"""Serving with two workers, beside heavy work, and for a million requests.

The model is boosting with 200 trees on a synthetic table, and the log and reasons are on. `wrk`
shares the machine with the server. In the long run every record has a label never seen before,
one request in 100 names a new unknown model, and 50 promotions are spread evenly.
"""

import re
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from benchmarks.harness.rows import Options, Row, duration
from benchmarks.harness.servers import end_load, load, serving, settle, start_load
from tests.support.servers import CREDIT, Server, loans, ok, until

BOOSTING = {"name": "boosting", "trees": 200, "leaves": 31, "early_stopping": False}
ENDLESS = BOOSTING | {"trees": 10_000, "learning_rate": 0.001}
REQUESTS, PROMOTIONS, SECONDS = 1_000_000, 50, 5
SCRIPT = """
local count = 0
function request()
  count = count + 1
  local model = odd and count % 100 == 0 and "unknown" .. count or "m"
  local body = string.format('{"records":[{"income":%d,"debt":%.3f,"housing":"%s"}]}',
    math.random(30000, 70000), math.random(), odd and "new" .. count or "rent")
  return wrk.format(nil, "/api/v1/models/" .. model .. "/predict", nil, body)
end
"""


@contextmanager
def with_two_versions(workers: int) -> Iterator[Server]:
    with serving(workers=workers) as server:
        for seed in range(2):
            dataset = server.upload(loans(5000, seed))
            server.train("m", **CREDIT | {"dataset": dataset, "algorithm": BOOSTING})
        settle(server)
        yield server


def rate(work: str, server: Server, connections: int) -> Row:
    run = load(server, "m", SCRIPT, connections, SECONDS)
    figures = f"{run.rate:,.0f}/s, p99 {duration(run.p99)}"
    return Row(f"{work}, {connections} at once", figures)


def beside_heavy_work(server: Server) -> Iterator[Row]:
    """Each of the two workers runs one job."""
    api, dataset = server.api, server.upload(loans(400_000))
    yield rate("Two workers, idle", server, 8)

    def begin(path: str, **order: object) -> str:
        return "/jobs/" + ok(api.post(path, json={"dataset": dataset, **order}), 202)["id"]

    training = begin("/models/slow/train", **CREDIT | {"algorithm": ENDLESS})
    batches = [begin("/models/m/batches", explain="all") for _ in range(SECONDS)]
    until(lambda: all(ok(api.get(job))["progress"] > 0 for job in (training, batches[0])))
    yield rate("Two workers, beside training and a batch", server, 8)
    for job in (training, batches[-1]):
        ok(api.post(f"{job}/cancel"))  # This fails if the work ended before the measurement.
    for job in batches:
        api.post(f"{job}/cancel")


def endure(server: Server) -> Row:
    def count(status: str = r"\d+") -> int:
        metrics = server.api.get(f"{server.url}/metrics").text
        lines = re.findall(rf'predict_requests_total{{.*status="{status}"}} (\S+)', metrics)
        return int(sum(map(float, lines)))

    process, sizes = psutil.Process(server.process.pid), []
    running = start_load(server, "m", f"local odd = true{SCRIPT}", 64, 3600)
    try:
        for turn in range(1, PROMOTIONS + 1):
            ok(server.api.post("/models/m/promote", json={"version": 1 + turn % 2}))
            while count() < REQUESTS * turn / PROMOTIONS and running.poll() is None:
                time.sleep(0.2)
            sizes.append(process.memory_info().rss / 2**20)
    finally:
        running.send_signal(signal.SIGINT)
    run = end_load(running)
    # A few 404s may be on their way when wrk stops, so its count can be the smaller.
    note = f"{run.failed:,} not answered with 200, against {count('404'):,} to unknown models"
    memory = f"{sizes[4]:.0f} MiB after a tenth, {sizes[-1]:.0f} at the end"
    return Row(f"{run.requests:,} requests and {PROMOTIONS} promotions", memory, note=note)


def measure(options: Options) -> Iterator[Row]:
    with with_two_versions(workers=1) as server:
        yield rate("One worker", server, 64)
        yield endure(server)
    with with_two_versions(workers=2) as server:
        yield rate("Two workers", server, 64)
        yield from beside_heavy_work(server)
