"""The decision log, by default in its own SQLite file, so that it never waits on the registry.

The log numbers its rows. An id is the milliseconds since 2025 followed by a 22-bit count, and
always exceeds every id before it: ids are unique among all who share the log, even when a clock
is set back, and a span of time is a range of ids.
"""

import fcntl
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Protocol

from sqlalchemy import Connection, NullPool, StaticPool, create_engine
from sqlalchemy.exc import OperationalError

from adjudge.errors import UnavailableError
from adjudge.settings import Settings
from adjudge.storage.log_schema import SCHEMA, metadata

# Model, version, key, the decision or label, then the record and the prediction as JSON.
Entry = tuple[str, int, str, str | None, bytes, bytes]

LATER_RELEASE = "This decision log was written by a later release of Adjudge. Upgrade to open it."
OUT_OF_REACH = "The decision log is out of reach or its disk is full. Try again shortly."

LARGEST_ID = 2**63 - 1
_EPOCH = 1_735_689_600
_COUNT_BITS = 22
_READERS_SECONDS = 30
_ROWS_A_STATEMENT = 100  # Each length is a prepared statement of its own, kept in memory.
# Large pages take a fifth off the cost of a batch, in fewer system calls.
_PRAGMAS = (
    "page_size=16384",
    "journal_mode=WAL",
    "wal_autocheckpoint=256",
    "synchronous=FULL",
    "foreign_keys=ON",
    "secure_delete=ON",
)


def log_path(settings: Settings) -> Path:
    return settings.data_dir / "decisions.db"


def first_id_at(unix_time: float) -> int:
    return min(max(0, int((unix_time - _EPOCH) * 1000) << _COUNT_BITS), LARGEST_ID)


def time_of(decision_id: int) -> float:
    return (decision_id >> _COUNT_BITS) / 1000 + _EPOCH


class LogReader(Protocol):
    def read(self) -> AbstractContextManager[Connection]: ...


class Log(LogReader, Protocol):
    def write(self) -> AbstractContextManager[Connection]:
        """A transaction that is on disk when the block ends. Every prediction waits for it."""

    def append(self, entries: Sequence[Entry]) -> int:
        """Put all the entries on disk, or none. Their ids run on from the one returned."""

    def insert(self, entries: Sequence[Entry]) -> int:
        """As `append`, for use inside `write`."""

    def close(self) -> None: ...


class FileReader:
    """Reads the log from any thread or process, and holds nothing open in between."""

    def __init__(self, path: Path) -> None:
        address = f"{path.resolve().as_uri()}?mode=ro"
        self._reading = create_engine(
            "sqlite://",
            creator=lambda: sqlite3.connect(address, uri=True, check_same_thread=False),
            poolclass=NullPool,
            hide_parameters=True,
        )

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Keep each query short: the write-ahead file cannot be emptied while one runs."""
        with _translated(), self._reading.connect() as connection:
            yield connection


class LogFile(FileReader):
    """Writers take turns, among threads and among processes."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        path.touch(mode=0o600)  # SQLite gives its side files the same mode.
        self._thread_lock = threading.Lock()
        self._lock_file = path.with_suffix(".lock").open("w")
        with self._exclusive():
            self._writer = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            for pragma in _PRAGMAS:
                self._writer.execute(f"PRAGMA {pragma}")
        self._writing = create_engine(
            "sqlite://", creator=lambda: self._writer, poolclass=StaticPool, hide_parameters=True
        )
        try:
            self._migrate()
        except UnavailableError:
            self.close()
            raise

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._exclusive(), self._writing.connect() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def append(self, entries: Sequence[Entry]) -> int:
        with self._exclusive(), self._writer:
            if len(entries) > _ROWS_A_STATEMENT:
                self._writer.execute("BEGIN IMMEDIATE")
            return self.insert(entries)

    def insert(self, entries: Sequence[Entry]) -> int:
        [(last_id,)] = self._writer.execute("SELECT coalesce(max(id), 0) FROM decisions")
        first_id: int = max(last_id + 1, first_id_at(time.time()))
        for start in range(0, len(entries), _ROWS_A_STATEMENT):
            part = entries[start : start + _ROWS_A_STATEMENT]
            values = (first_id + start, *chain.from_iterable(part))
            self._writer.execute(_insert_statement(len(part)), values)
        return first_id

    def empty_journal(self) -> None:
        """The write-ahead file holds old copies of pages, and so of rows since deleted."""
        deadline = time.monotonic() + _READERS_SECONDS
        while time.monotonic() < deadline:
            with self._exclusive():
                # Waiting here for a reader would hold up every prediction.
                self._writer.execute("PRAGMA busy_timeout=20")
                [(busy, _, _)] = self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                self._writer.execute("PRAGMA busy_timeout=5000")
            if not busy:
                return
            time.sleep(0.1)
        raise UnavailableError("A long read keeps deleted rows in the log's journal. Try again.")

    def rebuild(self) -> None:
        """Write the file anew, with nothing in it but its rows. Every writer waits."""
        with self._exclusive():
            self._writer.execute("VACUUM")
        self.empty_journal()

    def close(self) -> None:
        with self._exclusive():
            self._writer.close()
        self._lock_file.close()

    def _migrate(self) -> None:
        with self.write() as connection:
            schema = connection.exec_driver_sql("PRAGMA user_version").scalar_one()
            if schema > SCHEMA:
                raise UnavailableError(LATER_RELEASE)
            if schema < SCHEMA:
                metadata.create_all(connection)
                connection.exec_driver_sql(f"PRAGMA user_version = {SCHEMA}")

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        # Writers take turns at numbering. SQLite's own lock would not cover its checkpoints, and
        # before 3.51.3 one of those can corrupt a file that another process is writing.
        with self._thread_lock, _translated():
            fcntl.flock(self._lock_file, fcntl.LOCK_EX)
            try:
                yield
            finally:
                fcntl.flock(self._lock_file, fcntl.LOCK_UN)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OperationalError, OSError) as error:
        raise UnavailableError(OUT_OF_REACH) from error


@cache
def _insert_statement(rows: int) -> str:
    # One statement for many rows: `executemany` would trade the GIL with the event loop on each.
    # A NULL id is one more than the id before it.
    rest = "?, ?, ?, ?, CAST(? AS TEXT), CAST(? AS TEXT)"
    return f"INSERT INTO decisions VALUES (?, {rest})" + f", (NULL, {rest})" * (rows - 1)
