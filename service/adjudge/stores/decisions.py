"""The decision log. Whatever waits while one commit reaches the disk shares the next."""

import asyncio
import threading
from datetime import UTC, datetime
from queue import SimpleQueue
from typing import Any

import msgspec

from adjudge.errors import NotFoundError
from adjudge.storage.log import LARGEST_ID, Entry, LogFile, time_of
from adjudge.stores.rows import Row

_Append = tuple[list[Entry], asyncio.Future[int]]

_encode = msgspec.json.Encoder().encode


class Decision(Row, frozen=True):
    id: str
    created_at: datetime
    model: str
    version: int
    key: str
    """The id of the key that asked."""
    record: dict[str, Any]
    prediction: dict[str, Any]
    """The answer, as it was sent."""


def verdict(prediction: dict[str, Any]) -> str | None:
    """What the log can be searched by: the decision, or else the label."""
    return prediction.get("decision") or prediction.get("label")


def entry(model: str, version: int, key: str, record: Any, prediction: dict[str, Any]) -> Entry:
    return model, version, key, verdict(prediction), _encode(record), _encode(prediction)


class Decisions:
    def __init__(self, file: LogFile) -> None:
        self._file = file
        self._waiting: SimpleQueue[_Append | None] = SimpleQueue()
        self._writer = threading.Thread(target=self._write, name="decision log", daemon=True)
        self._writer.start()

    def append(self, entries: list[Entry]) -> asyncio.Future[int]:
        """Gives the first of the entries' consecutive ids, once they are on disk."""
        written: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._waiting.put((entries, written))
        return written

    def get(self, decision_id: str) -> Decision:
        is_digits = decision_id.isascii() and decision_id.isdigit() and len(decision_id) < 20
        number = int(decision_id) if is_digits else 0
        found = self._file.read(number) if number <= LARGEST_ID else None
        if found is None:
            raise NotFoundError("No decision has this id. Send the `id` of a prediction, as text.")
        model, version, key, _, record, prediction = found
        return Decision(
            id=str(number),
            created_at=datetime.fromtimestamp(time_of(number), UTC),
            model=model,
            version=version,
            key=key,
            record=msgspec.json.decode(record),
            prediction=msgspec.json.decode(prediction) | {"id": str(number)},
        )

    def close(self) -> None:
        """Finish what was appended."""
        self._waiting.put(None)
        self._writer.join()
        self._file.close()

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
            first_id = self._file.append([row for entries, _ in appends for row in entries])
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
