"""The decision log. Whatever waits while one commit reaches the disk shares the next."""

import asyncio
import threading
from queue import SimpleQueue
from typing import Any

import msgspec

from adjudge.storage.log import Entry, LogFile
from adjudge.stores.history import History

_Append = tuple[list[Entry], asyncio.Future[int]]

_encode = msgspec.json.Encoder().encode


def verdict(prediction: dict[str, Any]) -> str | None:
    """What the log can be searched by: the decision, or else the label or the segment."""
    found = prediction.get("decision") or prediction.get("label") or prediction.get("segment")
    return None if found is None else str(found)


def entry(model: str, version: int, key: str, record: Any, prediction: dict[str, Any]) -> Entry:
    return model, version, key, verdict(prediction), _encode(record), _encode(prediction)


class Decisions:
    def __init__(self, file: LogFile) -> None:
        self.file = file
        self.history = History(file)
        self._waiting: SimpleQueue[_Append | None] = SimpleQueue()
        self._writer = threading.Thread(target=self._write, name="decision log", daemon=True)
        self._writer.start()

    def append(self, entries: list[Entry]) -> asyncio.Future[int]:
        """Gives the first of the entries' consecutive ids, once they are on disk."""
        written: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._waiting.put((entries, written))
        return written

    def close(self) -> None:
        """Finish what was appended."""
        self._waiting.put(None)
        self._writer.join()
        self.file.close()

    def _write(self) -> None:
        closing = False
        while not closing:
            taken = [self._waiting.get()]
            taken += [self._waiting.get() for _ in range(self._waiting.qsize())]
            closing = None in taken
            if appends := [append for append in taken if append]:
                self._commit(appends)

    def _commit(self, appends: list[_Append]) -> None:
        loop = appends[0][1].get_loop()
        try:
            first_id = self.file.append([row for entries, _ in appends for row in entries])
        except Exception as error:
            loop.call_soon_threadsafe(_refuse, appends, error)
        else:
            loop.call_soon_threadsafe(_acknowledge, appends, first_id)


def _acknowledge(appends: list[_Append], next_id: int) -> None:
    for entries, written in appends:
        if not written.done():
            written.set_result(next_id)
        next_id += len(entries)


def _refuse(appends: list[_Append], error: Exception) -> None:
    for _, written in appends:
        if not written.done():
            written.set_exception(error)
