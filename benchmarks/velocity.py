"""What velocity features cost: the serving rate with them, as a share of the rate without.

    python benchmarks/velocity.py

One server holds two models of 200 trees, trained on the same synthetic card events, and `wrk`
sends them the same streams, in turns. Each event has a time of its own, 10 ms after the last, so
the busy card's windows hold every event sent. Needs `wrk`.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import httpx
import numpy as np

KEY = "a-key-for-this-benchmark-only"
PORT = 18127
API = f"http://127.0.0.1:{PORT}/api/v1"
RECIPE = {
    "task": "fraud",
    "target": "status",
    "event": "fraud",
    "amount": "amount",
    "time": "at",
    "ignore": ["card"],
    "algorithm": {"name": "boosting", "trees": 200, "leaves": 31, "early_stopping": False},
}
VELOCITY = [
    {"entity": "card", "measure": "count", "window": "1h"},
    {"entity": "card", "measure": "sum", "column": "amount", "window": "1d"},
    {"entity": "card", "measure": "distinct", "column": "shop", "window": "1d"},
    {"entity": "card", "measure": "since_last", "window": "1d"},
]
# Name: cards, records in a request, connections.
LOADS = {
    "100,000 cards, 64 connections": (100_000, 1, 64),
    "one busy card, 64 connections": (1, 1, 64),
    "100,000 cards, 1 connection": (100_000, 1, 1),
    "100,000 cards, 1,000 records a request": (100_000, 1000, 4),
    "one busy card, 1,000 records a request": (1, 1000, 4),
}
# Reasons are off, since the two models would not give them equally often.
SCRIPT = """
local sent, cards, size, start = 0
function init(args) cards, size, start = tonumber(args[1]), tonumber(args[2]), tonumber(args[3]) end
function request()
  local records = {}
  for row = 1, size do
    sent = sent + 1
    local second = os.date("!%Y-%m-%dT%H:%M:%S", start + math.floor(sent / 100))
    records[row] = string.format('{"at":"%s.%02dZ","card":"c%d","shop":"s%d","amount":%.2f}',
      second, sent % 100, math.random(cards), math.random(40), 5 + 100 * math.random())
  end
  local body = '{"explain":"none","records":[' .. table.concat(records, ",") .. "]}"
  return wrk.format("POST", nil, nil, body)
end
"""


def table(rows: int = 20_000) -> list[dict[str, Any]]:
    random = np.random.default_rng(0)
    return [
        {
            "at": (datetime(2026, 1, 1) + timedelta(seconds=10 * row)).isoformat(),
            "card": f"c{random.zipf(1.3) % 5000}",
            "shop": f"s{random.integers(1, 41)}",
            "amount": (amount := round(random.lognormal(3.5, 1), 2)),
            "status": "fraud" if random.random() < amount / 2000 else "good",
        }
        for row in range(rows)
    ]


@contextmanager
def server(folder: Path) -> Iterator[httpx.Client]:
    command = [str(Path(sys.executable).with_name("adjudge")), "serve", "--port", str(PORT)]
    process = subprocess.Popen(
        [*command, "--data-dir", str(folder / "data")],
        env=os.environ | {"ADJUDGE_API_KEY": KEY},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    headers = {"Authorization": f"Bearer {KEY}"}
    try:
        with httpx.Client(base_url=API, headers=headers, timeout=330, trust_env=False) as client:
            while process.poll() is None:
                with suppress(httpx.TransportError):
                    client.get("/models").raise_for_status()
                    break
                time.sleep(0.1)
            yield client
    finally:
        process.terminate()
        process.wait()


def rate(script: Path, model: str, load: tuple[int, int, int], seconds: int, start: int) -> float:
    """Records a second."""
    cards, size, connections = load
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s"]
    command += ["-s", str(script), "-H", f"Authorization: Bearer {KEY}"]
    command += [f"{API}/models/{model}/predict", "--", str(cards), str(size), str(start)]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    found = re.search(r"Requests/sec:\s*([\d.]+)", output)
    if not found or "Non-2xx" in output or "Socket errors" in output:
        raise SystemExit(f"Requests failed:\n{output}")
    return float(found[1]) * size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=5)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, server(Path(folder)) as client:
        script = Path(folder, "events.lua")
        script.write_text(SCRIPT)
        dataset = client.post("/datasets", json={"records": table()}).raise_for_status().json()
        for model, features in (("plain", []), ("velocity", VELOCITY)):
            recipe = RECIPE | {"dataset": dataset["id"], "velocity": features}
            job = client.post(f"/models/{model}/train?wait=300", json=recipe).json()
            if job.get("state") != "succeeded":
                raise SystemExit(f"Training failed: {json.dumps(job)}")
        print("| Load | Records a second without | With | Share |\n| --- | --- | --- | --- |")
        start = 1_780_000_000
        for name, load in LOADS.items():
            rounds = []
            for _ in range(options.rounds):
                start += 86_400
                rounds.append(
                    [rate(script, m, load, options.seconds, start) for m in ("plain", "velocity")]
                )
            plain, with_them = map(statistics.median, zip(*rounds, strict=True))
            share = statistics.median(after / before for before, after in rounds)
            print(f"| {name} | {plain:,.0f} | {with_them:,.0f} | {share:.0%} |", flush=True)


if __name__ == "__main__":
    main()
