"""Predict over HTTP with the decision log in a PostgreSQL on the same machine, and in SQLite.

Both servers hold the same logistic model, trained on a synthetic table. A database on another
machine adds a round trip to each commit. Needs `wrk` and PostgreSQL's programs.
"""

import statistics
from collections.abc import Iterator

from benchmarks.harness.rows import Options, Row
from benchmarks.harness.servers import load, sending, serving
from tests.support.backends import Postgres
from tests.support.servers import CREDIT, loans

LOADS = ((1, 1), (1, 64), (1000, 4))  # Records a request, and requests at once.


def measure(options: Options) -> Iterator[Row]:
    with Postgres() as postgres, serving(**postgres.settings()) as shared, serving() as embedded:
        for server in (shared, embedded):
            server.train("m", records=loans(), **CREDIT)
        for records, connections in LOADS:
            lua = sending(loans(records, seed=1))
            rounds = [
                [load(server, "m", lua, connections).rate for server in (shared, embedded)]
                for _ in range(options.rounds)
            ]
            own, its = map(statistics.median, zip(*rounds, strict=True))
            work = f"PostgreSQL, {records:,} a request, {connections} at once"
            ratio = statistics.median(first / second for first, second in rounds)
            yield Row(work, f"{own:,.0f}/s", f"SQLite {its:,.0f}/s", ratio)
