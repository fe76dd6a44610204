"""Which blobs this host wrote without yet seeing the rows that name them."""

from collections.abc import Iterator
from contextlib import suppress
from time import time
from urllib.parse import quote, unquote

from adjudge.settings import Settings


class Pending:
    """An empty file for each blob. A note lost to a power cut only wastes the blob's space."""

    def __init__(self, settings: Settings) -> None:
        self._folder = settings.folder("run", "pending")

    def note(self, name: str) -> None:
        (self._folder / quote(name, safe="")).touch()

    def settle(self, name: str) -> None:
        (self._folder / quote(name, safe="")).unlink(missing_ok=True)

    def ages(self) -> Iterator[tuple[str, float]]:
        """Each blob's name, and the seconds since its write began."""
        for file in list(self._folder.iterdir()):
            with suppress(FileNotFoundError):  # Another worker may have settled it.
                yield unquote(file.name), time() - file.stat().st_mtime
