"""The decision log. Whatever waits while one commit reaches the disk shares the next."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from queue import SimpleQueue
from time import perf_counter
from typing import Any, TypeVar

import msgspec
from sqlalchemy import Connection

from adjudge.errors import ConflictError
from adjudge.storage.log.base import Entry, Log
from adjudge.stores.log.history import History
from adjudge.stores.log.receipts import Answered, Once, issue, recall

T = TypeVar("T")

_Append = tuple[list[Entry], asyncio.Future[int]]

_encode = msgspec.json.Encoder().encode


@dataclass(frozen=True, slots=True)
class _Step:
    run: Callable[[Connection], Any]
    done: asyncio.Future[Any]


def verdict(prediction: dict[str, Any]) -> str | None:
    """What the log can be searched by: the decision, or else the label or the segment."""
    found = prediction.get("decision") or prediction.get("label") or prediction.get("segment")
    return None if found is None else str(found)


def entry(model: str, version: int, key: str, record: Any, prediction: dict[str, Any]) -> Entry:
    return model, version, key, verdict(prediction), _encode(record), _encode(prediction)


def entries_of(
    model: str, version: int, key: str, records: Sequence[Any], answers: list[dict[str, Any]]
) -> list[Entry]:
    """One for each record that was scored."""
    pairs = zip(records, answers, strict=True)
    return [entry(model, version, key, r, a) for r, a in pairs if "errors" not in a]


def number(logged: list[dict[str, Any]], first_id: int) -> None:
    for own, answer in enumerate(logged, first_id):
        answer["id"] = str(own)


class Decisions:
    def __init__(self, file: Log) -> None:
        self.file = file
        self.history = History(file)
        self.on_commit: Callable[[float], None] = lambda seconds: None
        self._waiting: SimpleQueue[_Append | _Step | None] = SimpleQueue()
        self._writer = threading.Thread(target=self._write, name="decision log", daemon=True)
        self._writer.start()

    def append(self, entries: list[Entry]) -> asyncio.Future[int]:
        """Gives the first of the entries' consecutive ids, once they are on disk."""
        written: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._waiting.put((entries, written))
        return written

    def transact(self, step: Callable[[Connection], T]) -> asyncio.Future[T]:
        """Run `step` in a write transaction, which it shares with the steps that wait beside it.

        It may refuse with a `ConflictError` before it writes. Any other error fails them all.
        """
        done: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._waiting.put(_Step(step, done))
        return done

    def append_once(
        self, entries: list[Entry], answers: list[dict[str, Any]], once: Once
    ) -> asyncio.Future[int | Answered]:
        """As `append`, unless the same request got there first: then its answer."""

        def step(connection: Connection) -> int | Answered:
            if earlier := recall(connection, once):
                return earlier
            first_id = self.file.insert(entries)
            issue(connection, once, first_id, answers)
            return first_id

        return self.transact(step)

    def recall(self, once: Once) -> Answered | None:
        with self.file.read() as connection:
            return recall(connection, once)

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
            started = perf_counter()
            if appends := [append for append in taken if isinstance(append, tuple)]:
                self._commit(appends)
            if steps := [step for step in taken if isinstance(step, _Step)]:
                self._transact(steps)
            self.on_commit(perf_counter() - started)

    def _transact(self, steps: list[_Step]) -> None:
        results: list[Any] = []
        try:
            with self.file.write() as connection:
                for step in steps:
                    try:
                        results.append(step.run(connection))
                    except ConflictError as refusal:
                        results.append(refusal)
        except Exception as error:
            results = [error] * len(steps)
        steps[0].done.get_loop().call_soon_threadsafe(_settle, steps, results)

    def _commit(self, appends: list[_Append]) -> None:
        loop = appends[0][1].get_loop()
        try:
            first_id = self.file.append([row for entries, _ in appends for row in entries])
        except Exception as error:
            loop.call_soon_threadsafe(_refuse, appends, error)
        else:
            loop.call_soon_threadsafe(_acknowledge, appends, first_id)


def _settle(steps: list[_Step], results: list[Any]) -> None:
    for step, result in zip(steps, results, strict=True):
        if step.done.done():
            continue
        if isinstance(result, Exception):
            step.done.set_exception(result)
        else:
            step.done.set_result(result)


def _acknowledge(appends: list[_Append], next_id: int) -> None:
    for entries, written in appends:
        if not written.done():
            written.set_result(next_id)
        next_id += len(entries)


def _refuse(appends: list[_Append], error: Exception) -> None:
    for _, written in appends:
        if not written.done():
            written.set_exception(error)
