"""Predict over HTTP with the decision log in SQLite, and in a PostgreSQL on the same machine.

    python benchmarks/backends.py [--workers 1] [--rounds 3] [--seconds 3]

Both servers hold the same logistic model, trained on a synthetic table, and log every decision.
`wrk` loads them in turns, and each figure is the median over the rounds. A database on another
machine adds a round trip to each commit. Needs `wrk` and PostgreSQL's programs.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.backends import Postgres
from tests.servers import CREDIT, KEY, Server, loans

LOADS = ((1, 1), (1, 64), (1000, 4))  # Records a request, and requests at once.
MILLISECONDS = {"us": 0.001, "ms": 1, "s": 1000}


def measure(server: Server, script: Path, connections: int, seconds: int) -> tuple[float, float]:
    """Requests a second, and the 99th percentile in milliseconds."""
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--latency", "-s", str(script)]
    url = f"{server.url}/api/v1/models/m/predict"
    printed = subprocess.check_output([*command, url], text=True)
    if "Non-2xx" in printed or "Socket errors" in printed:
        raise SystemExit(printed)
    [rate] = re.findall(r"Requests/sec:\s*(\S+)", printed)
    [(slow, unit)] = re.findall(r"99%\s+([\d.]+)(\w+)", printed)
    return float(rate), float(slow) * MILLISECONDS[unit]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in {"--workers": 1, "--rounds": 3, "--seconds": 3}.items():
        parser.add_argument(name, type=int, default=default)
    options = parser.parse_args()

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = stack.enter_context(Postgres())
        servers = {}
        for name, settings in {"SQLite": {}, "PostgreSQL": postgres.settings()}.items():
            (folder / name).mkdir()
            server = servers[name] = Server(folder / name, workers=options.workers, **settings)
            stack.callback(server.stop)
            server.start().train("m", records=loans(), **CREDIT)
            server.predict("m", loans(1000))

        print(f"{'records':>8}{'at once':>9}{'log':>12}{'req/s':>10}{'p99 ms':>9}")
        script = folder / "request.lua"
        for records, connections in LOADS:
            script.write_text(
                f'wrk.method = "POST"\nwrk.headers["Authorization"] = "Bearer {KEY}"\n'
                f"wrk.body = [[{json.dumps({'records': loans(records, seed=1)})}]]\n"
            )
            rounds = [
                {n: measure(s, script, connections, options.seconds) for n, s in servers.items()}
                for _ in range(options.rounds)
            ]
            for name in servers:
                rate, slow = (statistics.median(r[name][at] for r in rounds) for at in (0, 1))
                print(f"{records:8}{connections:9}{name:>12}{rate:10,.0f}{slow:9.1f}")


if __name__ == "__main__":
    main()
