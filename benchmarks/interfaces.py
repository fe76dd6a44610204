"""Times the command line and the client on synthetic records: `python -m benchmarks.interfaces`.

A bare httpx request with the same records stands beside them, to show what they add.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import polars

from adjudge import Client
from adjudge.demo import credit_table
from tests.servers import KEY, Server

RECIPE = {"task": "credit", "target": "outcome", "event": "default", "algorithm": "logistic"}


def show(name: str, work: Callable[[], object], repeats: int) -> None:
    """Prints the median time, after one run to warm up."""
    seconds = []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    print(f"{name:<50}{statistics.median(seconds[1:]) * 1000:>12,.1f} ms", flush=True)


def command(server: Server, *arguments: str) -> None:
    launch = server.command(*arguments)
    launch["env"]["ADJUDGE_URL"] = server.url
    subprocess.run(**launch, check=True, capture_output=True)


def measure(server: Server, client: Client, folder: Path, rows: int, repeats: int) -> None:
    records = credit_table(rows, seed=1)
    frame = polars.DataFrame(records)
    table, request, output = folder / "table.csv", folder / "records.json", folder / "scored.csv"
    frame.write_csv(table)
    request.write_text(json.dumps(records))
    predict = partial(command, server, "predict", "credit")
    ways = {
        "bare httpx": partial(server.predict, "credit", records),
        "client, list of dicts": partial(client.predict, "credit", records),
        "client, Polars frame": partial(client.predict, "credit", frame),
        "client, CSV file as a batch": partial(client.batch, "credit", table, output=output),
        "command, JSON records": partial(predict, "--record", f"@{request}", "--json"),
        "command, CSV file as a batch": partial(predict, str(table), "--output", str(output)),
    }
    for name, work in ways.items():
        show(f"{name}, {rows:,} rows", work, repeats)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1, 100_000])
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder))
        try:
            with Client(server.start().url, KEY, progress=False) as client:
                show("adjudge --help", partial(command, server, "--help"), options.repeats)
                client.train("credit", credit_table(2000), **RECIPE)
                for rows in options.rows:
                    measure(server, client, Path(folder), rows, options.repeats)
        finally:
            server.stop()


if __name__ == "__main__":
    main()
