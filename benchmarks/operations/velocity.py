"""What velocity features cost: the serving rate with them, beside the rate without.

One server holds two models of 200 trees, trained on the same synthetic card events, and `wrk`
sends them the same streams, in turns. Each event has a time of its own, 10 ms after the last, so
the busy card's windows hold every event sent.
"""

import statistics
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import count
from typing import Any

import numpy as np

from benchmarks.harness.rows import Options, Row
from benchmarks.harness.servers import load, serving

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
local sent = 0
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


def measure(options: Options) -> Iterator[Row]:
    days = count(1_780_000_000, 86_400)
    with serving() as server:
        dataset = server.upload(table())
        for model, features in (("plain", []), ("velocity", VELOCITY)):
            server.train(model, dataset=dataset, velocity=features, **RECIPE)
        for name, (cards, size, connections) in LOADS.items():
            rounds = []
            for _ in range(options.rounds):
                lua = f"local cards, size, start = {cards}, {size}, {next(days)}{SCRIPT}"
                runs = (load(server, model, lua, connections) for model in ("velocity", "plain"))
                rounds.append([size * run.rate for run in runs])
            with_them, without = map(statistics.median, zip(*rounds, strict=True))
            rates = f"{with_them:,.0f} records/s", f"without them {without:,.0f}"
            yield Row(f"Velocity, {name}", *rates, statistics.median(a / b for a, b in rounds))
