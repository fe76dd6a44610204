"""The decision log is in PostgreSQL when the registry is, and otherwise in a file of its own."""

from adjudge.settings import Settings
from adjudge.storage.database import postgres_url
from adjudge.storage.log.base import Log, LogReader
from adjudge.storage.log.sqlite import FileReader, LogFile, log_path


def open_log(settings: Settings) -> Log:
    if url := postgres_url(settings):
        from adjudge.storage.log.postgres import PostgresLog  # Its driver is optional.

        return PostgresLog(url)
    return LogFile(log_path(settings))


def read_log(settings: Settings) -> LogReader:
    """A reader that holds nothing open between reads, and so needs no closing."""
    if url := postgres_url(settings):
        from adjudge.storage.log.postgres import PostgresReader

        return PostgresReader(url)
    return FileReader(log_path(settings))
