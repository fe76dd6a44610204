"""Predict, look-up and search over HTTP, with an empty decision log and with a full one.

    python benchmarks/log.py [--decisions 10000000] [--rounds 5] [--seconds 3]

Two servers hold the same model, trained on a synthetic table. One's log is filled beforehand with
copies of real entries, through the product's own writer. `wrk` loads them in turns, and the ratio
is the median over the rounds. Needs `wrk`, and about 600 bytes of temporary disk a decision.
"""

import argparse
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from adjudge.storage.log import LogFile
from adjudge.stores.decisions import entry
from tests.servers import CREDIT, KEY, Server, loans, ok

AT_ONCE = 50_000


def fill(server: Server, count: int) -> list[int]:
    """Gives some of the ids, from all over the log."""
    records = loans(1000, seed=1)
    answers = server.predict("m", records)["predictions"]
    entries = [entry("m", 1, "admin", *pair) for pair in zip(records, answers, strict=True)]
    with closing(LogFile(server.data_dir / "decisions.db")) as log:
        firsts = [log.append(entries * (AT_ONCE // 1000)) for _ in range(0, count, AT_ONCE)]
    return [random.choice(firsts) + random.randrange(AT_ONCE) for _ in range(500)]


def rate(server: Server, script: Path, seconds: int) -> float:
    command = ["wrk", "-t1", "-c64", f"-d{seconds}", "-s", str(script)]
    printed = subprocess.check_output(
        [*command, f"{server.url}/api/v1/models/m/predict"], text=True
    )
    assert "Non-2xx" not in printed, printed
    return float(re.findall(r"Requests/sec:\s*(\S+)", printed)[0])


def time_reads(server: Server, name: str, paths: list[str]) -> None:
    times = []
    for path in paths:
        started = time.perf_counter()
        ok(server.api.get(path))
        times.append(1000 * (time.perf_counter() - started))
    worst = statistics.quantiles(times, n=100, method="inclusive")[-1]
    print(f"{name}: median {statistics.median(times):.1f} ms, 99th percentile {worst:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--decisions", type=int, default=10_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=3)
    options = parser.parse_args()
    with ExitStack() as stack:
        folders = [Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in range(2)]
        empty, full = servers = [Server(folder) for folder in folders]
        for server in servers:
            stack.callback(server.stop)
            server.start().train("m", records=loans(), **CREDIT)
        ids = fill(full, options.decisions)
        script = folders[0] / "predict.lua"
        script.write_text(
            f'wrk.method = "POST"\nwrk.headers["Authorization"] = "Bearer {KEY}"\n'
            f"wrk.body = [==[{json.dumps({'records': loans(1)})}]==]\n"
        )
        rounds = [
            {server: rate(server, script, options.seconds) for server in random.sample(servers, 2)}
            for _ in range(options.rounds)
        ]
        for name, server in (("empty", empty), (f"{options.decisions:,} decisions", full)):
            print(f"predict, {name}: {statistics.median(r[server] for r in rounds):,.0f} a second")
        ratios = sorted(r[full] / r[empty] for r in rounds)
        print(f"ratio: {statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})")
        time_reads(full, "look-up", [f"/decisions/{id}" for id in ids])
        search = "/decisions?model=m&decision="
        time_reads(full, "page of 100", [f"{search}decline&cursor={id}" for id in ids[:100]])
        time_reads(full, "search that finds nothing", [f"{search}none"] * 3)


if __name__ == "__main__":
    main()
