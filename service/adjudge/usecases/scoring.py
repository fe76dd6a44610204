"""Records in, logged predictions out, for every protocol.

Scoring runs on the event loop. The small requests of one turn share a model call and a commit,
with no timer; large ones take turns, a slice at a time, so that they hold nobody up.
"""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from adjudge.errors import BusyError, TooLargeError
from adjudge.metrics import Metrics
from adjudge.storage.log import Entry
from adjudge.stores.decisions import Decisions, entry
from adjudge.stores.receipts import Answered, Once
from adjudge.usecases.loaded import Loaded
from adjudge.usecases.velocity import Asked, VelocityScoring
from adjudge_models.errors import Fault, InputError

Explain = Literal["adverse", "none", "all"]
OnError = Literal["fail", "skip"]
Prediction = dict[str, Any]

MOST_WAITING_REQUESTS = 10_000
_MOST_SHARED_RECORDS = 16
_SCORED_AT_ONCE = 256
_LOGGED_AT_ONCE = 1000


@dataclass(frozen=True, slots=True)
class Refused:
    """Stands in for a record that its protocol could not read."""

    faults: list[Fault]


@dataclass(slots=True)
class _Request:
    records: Sequence[Any]
    key: str
    on_error: OnError
    answered: asyncio.Future[list[Prediction]]

    def fail(self, error: Exception) -> None:
        if not self.answered.done():
            self.answered.set_exception(error)


class Scoring:
    def __init__(self, log: Decisions | None, metrics: Metrics, max_records: int) -> None:
        self._log = log
        self._metrics = metrics
        self._max_records = max_records
        self._groups: dict[tuple[Loaded, Explain], list[_Request]] = {}
        self._tasks: set[asyncio.Task[None]] = set()  # The loop holds tasks only weakly.
        self._slice_turn = asyncio.Lock()
        self._velocity = VelocityScoring(log.file if log else None, metrics, 3 * max_records)
        self._waiting_small = 0
        self._waiting_large_records = 0

    async def predict(
        self, version: Loaded, records: Sequence[Any], key: str, explain: Explain, on_error: OnError
    ) -> list[Prediction]:
        """One prediction a record, each on disk by now if the log is on."""
        check_count(len(records), self._max_records)
        if version.pipeline.velocity:
            check = partial(_check, records, on_error=on_error)
            asked = Asked(version, list(records), key, explain, check, None)
            return (await self._velocity.predict(asked)).predictions
        if len(records) > _MOST_SHARED_RECORDS:
            return await self._predict_large(version, records, key, explain, on_error)
        if self._waiting_small >= MOST_WAITING_REQUESTS:
            raise BusyError("Too many requests are waiting. Try again shortly.")
        loop = asyncio.get_running_loop()
        group = self._groups.get((version, explain))
        if group is None:
            group = self._groups[version, explain] = []
            task = loop.create_task(self._predict_group(version, explain))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        answered = loop.create_future()
        group.append(_Request(records, key, on_error, answered))
        self._waiting_small += 1
        try:
            predictions: list[Prediction] = await answered
        finally:
            self._waiting_small -= 1
        return predictions

    async def predict_once(
        self,
        version: Loaded,
        records: Sequence[Any],
        key: str,
        explain: Explain,
        on_error: OnError,
        once: Once,
    ) -> Answered:
        """As `predict`, but a repeat gets the first answer. The log's transaction tells which."""
        if self._log is None:
            raise InputError.at(
                "Idempotency-Key", "This needs the decision log. Set ADJUDGE_DECISION_LOG=on."
            )
        check_count(len(records), self._max_records)
        if version.pipeline.velocity:
            check = partial(_check, records, on_error=on_error)
            return await self._velocity.predict(
                Asked(version, list(records), key, explain, check, once)
            )
        with self._room_for(len(records)):
            answers = await self._score_in_slices(version, records, explain, on_error)
            entries = self._entries(version, key, records, answers)
            logged = await self._log.append_once(entries, answers, once)
        if isinstance(logged, Answered):
            return logged
        self._acknowledge(version, answers, logged)
        return Answered(version.model, version.number, answers)

    async def recall(self, once: Once) -> Answered | None:
        return await asyncio.to_thread(self._log.recall, once) if self._log else None

    async def _predict_group(self, version: Loaded, explain: Explain) -> None:
        requests = self._groups.pop((version, explain))
        try:
            joined = [record for request in requests for record in request.records]
            shared = version.pipeline.answer(joined, explain)
        except Exception:
            shared = None  # Each is scored alone, so that only the one at fault fails.

        accepted: list[tuple[_Request, list[Prediction]]] = []
        scored: list[Prediction] = []
        entries: list[Entry] = []
        end = 0
        for request in requests:
            records = request.records
            start, end = end, end + len(records)
            try:
                answers = shared[start:end] if shared else version.pipeline.answer(records, explain)
                _check(records, answers, request.on_error)
                entries += self._entries(version, request.key, records, answers)
            except Exception as error:
                request.fail(error)
            else:
                scored += answers
                accepted.append((request, answers))

        try:
            await self._commit(version, scored, entries)
        except Exception as error:
            for request, _ in accepted:
                request.fail(error)
        for request, answers in accepted:
            if not request.answered.done():
                request.answered.set_result(answers)

    async def _predict_large(
        self, version: Loaded, records: Sequence[Any], key: str, explain: Explain, on_error: OnError
    ) -> list[Prediction]:
        with self._room_for(len(records)):
            answers = await self._score_in_slices(version, records, explain, on_error)
            for start in range(0, len(records), _LOGGED_AT_ONCE):
                rows = slice(start, start + _LOGGED_AT_ONCE)
                entries = self._entries(version, key, records[rows], answers[rows])
                await self._commit(version, answers[rows], entries)
            return answers

    @contextmanager
    def _room_for(self, count: int) -> Iterator[None]:
        if self._waiting_large_records + count > 3 * self._max_records:
            raise BusyError("Too many records are waiting. Try again shortly.")
        self._waiting_large_records += count
        try:
            yield
        finally:
            self._waiting_large_records -= count

    async def _score_in_slices(
        self, version: Loaded, records: Sequence[Any], explain: Explain, on_error: OnError
    ) -> list[Prediction]:
        if len(records) <= _MOST_SHARED_RECORDS:
            answers = version.pipeline.answer(records, explain)
        else:
            answers = []
            for start in range(0, len(records), _SCORED_AT_ONCE):
                async with self._slice_turn:
                    part = records[start : start + _SCORED_AT_ONCE]
                    answers += version.pipeline.answer(part, explain)
                    await asyncio.sleep(0)
        _check(records, answers, on_error)  # Every row is checked before any is logged.
        return answers

    def _entries(
        self, version: Loaded, key: str, records: Sequence[Any], answers: list[Prediction]
    ) -> list[Entry]:
        if self._log is None:
            return []
        return [
            entry(version.model, version.number, key, record, answer)
            for record, answer in zip(records, answers, strict=True)
            if "errors" not in answer
        ]

    async def _commit(
        self, version: Loaded, answers: list[Prediction], entries: list[Entry]
    ) -> None:
        first_id = await self._log.append(entries) if self._log and entries else None
        self._acknowledge(version, answers, first_id)

    def _acknowledge(
        self, version: Loaded, answers: list[Prediction], first_id: int | None
    ) -> None:
        scored = [answer for answer in answers if "errors" not in answer]
        if first_id is not None:
            for number, prediction in enumerate(scored, first_id):
                prediction["id"] = str(number)
        decisions = [prediction.get("decision", "") for prediction in scored]
        self._metrics.count_decisions(version.model, version.number, decisions)


def check_count(count: int, most: int) -> None:
    if count > most:
        raise TooLargeError(
            f"A request can hold {most:,} records, and this has at least {count:,}. "
            "Send them in parts, or raise ADJUDGE_MAX_RECORDS."
        )


def _check(records: Sequence[Any], answers: list[Prediction], on_error: OnError) -> None:
    """Give each fault its row, and raise them unless bad records are to be skipped."""
    faults: list[Fault] = []
    for row, answer in enumerate(answers):
        if "errors" in answer:
            found = records[row].faults if isinstance(records[row], Refused) else answer["errors"]
            answer["errors"] = [{"row": row} | fault for fault in found]
            faults += answer["errors"]
    if faults and on_error == "fail":
        first, bad = faults[0], len({fault["row"] for fault in faults})
        where = f"Row {first['row']}" + (f", {first['field']}" if "field" in first else "")
        raise InputError(
            f"{bad:,} of {len(answers):,} records cannot be scored. "
            f"{where}: {first['message'].rstrip('.')}. "
            'Correct them, or send "on_error": "skip" to score the rest.',
            faults,
        )
