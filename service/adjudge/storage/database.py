"""Transactions on the main database."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock
from sqlalchemy import URL, Connection, create_engine, event, func, inspect, select, text
from sqlalchemy.exc import InterfaceError, OperationalError

from adjudge.errors import UnavailableError
from adjudge.settings import Settings
from adjudge.storage.schema import REVISION

_ADVISORY_LOCK = int.from_bytes(b"adjudge")


class Database:
    """Writers take turns, so a transaction can read a row and then change it safely."""

    def __init__(self, settings: Settings) -> None:
        default = URL.create("sqlite", database=str(settings.folder() / "adjudge.db"))
        self._engine = create_engine(
            settings.database_url.get_secret_value() if settings.database_url else default,
            json_serializer=lambda value: msgspec.json.encode(value).decode(),
            json_deserializer=msgspec.json.decode,
            hide_parameters=True,
            pool_pre_ping=settings.database_url is not None,
        )
        self._is_sqlite = self._engine.dialect.name == "sqlite"
        if self._is_sqlite:
            event.listen(self._engine, "connect", _configure_sqlite)
        self._thread_lock = threading.Lock()
        self._host_lock = FileLock(settings.folder("run") / "database.lock", poll_interval=0.002)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except (OperationalError, InterfaceError) as error:
            raise UnavailableError(
                "The database is out of reach or its disk is full. Try again shortly."
            ) from error

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends."""
        # Older SQLite can corrupt a file that two connections write and checkpoint at once,
        # and its own lock does not cover the checkpoint.
        with self._thread_lock, self._host_lock, self.read() as connection:
            if self._is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
            yield connection
            connection.commit()

    def migrate(self) -> None:
        """Bring the tables up to date. Any number of processes may call this at once."""
        if self._is_sqlite:
            with self._host_lock, self.read() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        with self.write() as connection:
            if _stored_revision(connection) != REVISION:
                _upgrade(connection)

    def ping(self) -> None:
        with self.read() as connection:
            _stored_revision(connection)

    def close(self) -> None:
        # Closing the last connection checkpoints.
        with self._thread_lock, self._host_lock:
            self._engine.dispose()


def _configure_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = None  # The driver's own transactions begin too late.
    for pragma in ("busy_timeout=30000", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _stored_revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def _upgrade(connection: Connection) -> None:
    # Alembic is slow to import and stays in memory, and most starts do not need it.
    from alembic import command, config, util

    options = config.Config(attributes={"connection": connection})
    scripts = str(Path(__file__).with_name("migrations"))
    options.set_main_option("script_location", scripts.replace("%", "%%"))
    try:
        command.upgrade(options, "head")
    except util.CommandError as error:
        raise UnavailableError(
            "This database was written by a later release of Adjudge. Upgrade to open it."
        ) from error
