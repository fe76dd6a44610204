"""The decision log's own SQLite file, so that its writes never wait on the registry's.

The log numbers its rows. An id is the milliseconds since 2025 followed by a 22-bit count, and
always exceeds every id before it: ids are unique among all who share the log, even when a clock
is set back, and a span of time is a range of ids.
"""

import fcntl
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from itertools import chain
from pathlib import Path

from adjudge.errors import UnavailableError

# Model, version, key, the decision or label, then the record and the prediction as JSON.
Entry = tuple[str, int, str, str | None, bytes, bytes]

LARGEST_ID = 2**63 - 1
_EPOCH = 1_735_689_600
_COUNT_BITS = 22
_ROWS_A_STATEMENT = 100  # Each length is a prepared statement of its own, kept in memory.
# Large pages take a fifth off the cost of a batch, in fewer system calls.
_PRAGMAS = ("page_size=16384", "journal_mode=WAL", "wal_autocheckpoint=256", "synchronous=FULL")

# Step n takes a file from schema n to n + 1. A released step never changes.
_MIGRATIONS = (
    """
    CREATE TABLE decisions (
        id INTEGER PRIMARY KEY,
        model TEXT NOT NULL,
        version INTEGER NOT NULL,
        key TEXT NOT NULL,
        decision TEXT,
        record TEXT NOT NULL,
        prediction TEXT NOT NULL
    );
    """,
)


def first_id_at(unix_time: float) -> int:
    return int((unix_time - _EPOCH) * 1000) << _COUNT_BITS


def time_of(decision_id: int) -> float:
    return (decision_id >> _COUNT_BITS) / 1000 + _EPOCH


class LogFile:
    """Any thread may read. One thread at a time may append, in each of several processes."""

    def __init__(self, path: Path) -> None:
        self._path = path
        path.touch(mode=0o600)  # SQLite gives its side files the same mode.
        self._lock_file = path.with_suffix(".lock").open("w")
        with self._exclusive():
            self._writer = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            for pragma in _PRAGMAS:
                self._writer.execute(f"PRAGMA {pragma}")
            self._migrate()

    def append(self, entries: Sequence[Entry]) -> int:
        """Put all the entries on disk, or none. Their ids run on from the one returned."""
        with self._exclusive():
            [(last_id,)] = self._writer.execute("SELECT coalesce(max(id), 0) FROM decisions")
            first_id = max(last_id + 1, first_id_at(time.time()))
            with self._writer:
                if len(entries) > _ROWS_A_STATEMENT:
                    self._writer.execute("BEGIN IMMEDIATE")
                for start in range(0, len(entries), _ROWS_A_STATEMENT):
                    part = entries[start : start + _ROWS_A_STATEMENT]
                    values = (first_id + start, *chain.from_iterable(part))
                    self._writer.execute(_insert_statement(len(part)), values)
        return first_id

    def read(self, decision_id: int) -> Entry | None:
        with (
            _translated(),
            closing(sqlite3.connect(f"{self._path.resolve().as_uri()}?mode=ro", uri=True)) as db,
        ):
            entry: Entry | None = db.execute(
                "SELECT model, version, key, decision, CAST(record AS BLOB),"
                " CAST(prediction AS BLOB) FROM decisions WHERE id = ?",
                (decision_id,),
            ).fetchone()
        return entry

    def close(self) -> None:
        with self._exclusive():
            self._writer.close()
        self._lock_file.close()

    def _migrate(self) -> None:
        (schema,) = self._writer.execute("PRAGMA user_version").fetchone()
        if schema > len(_MIGRATIONS):
            raise UnavailableError(
                "This decision log was written by a later release of Adjudge. Upgrade to open it."
            )
        for number, step in enumerate(_MIGRATIONS[schema:], schema + 1):
            self._writer.executescript(f"BEGIN; {step} PRAGMA user_version = {number}; COMMIT;")

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        # Writers take turns at numbering. SQLite's own lock would not cover its checkpoints, and
        # before 3.51.3 one of those can corrupt a file that another process is writing.
        with _translated():
            fcntl.flock(self._lock_file, fcntl.LOCK_EX)
            try:
                yield
            finally:
                fcntl.flock(self._lock_file, fcntl.LOCK_UN)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise UnavailableError(
            "The decision log is out of reach or its disk is full. Try again shortly."
        ) from error


@cache
def _insert_statement(rows: int) -> str:
    # One statement for many rows: `executemany` would trade the GIL with the event loop on each.
    # A NULL id is one more than the id before it.
    rest = "?, ?, ?, ?, CAST(? AS TEXT), CAST(? AS TEXT)"
    return f"INSERT INTO decisions VALUES (?, {rest})" + f", (NULL, {rest})" * (rows - 1)
