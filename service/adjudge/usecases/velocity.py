"""Scoring for versions with velocity features, inside the log's write transaction.

A decision then rests on exactly the decisions with lower ids, whichever worker made them.
Whatever waits during one transaction shares the next.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection

from adjudge.errors import BusyError, ConflictError, UnavailableError
from adjudge.metrics import Metrics
from adjudge.storage.log import Log
from adjudge.stores import receipts
from adjudge.stores.decisions import entry
from adjudge.stores.receipts import Answered, Once
from adjudge.stores.velocity import Stream
from adjudge.usecases.loaded import Loaded
from adjudge_models import InputError
from adjudge_models.tasks.base import Answer, Explain
from adjudge_models.velocity.features import SHORT_HISTORY, Event

_SHARED_RECORDS = 1000
_MOST_STREAMS = 16


def log_is_off() -> InputError:
    message = "Velocity features are kept in the decision log. Set ADJUDGE_DECISION_LOG=on."
    return InputError.at("velocity", message)


@dataclass(slots=True)
class Asked:
    version: Loaded
    records: list[Any]
    key: str
    explain: Explain
    check: Callable[[list[Answer]], None]
    """Raises if the answers' `errors` are to fail the whole request."""
    once: Once | None
    answered: asyncio.Future[Answered] = field(default_factory=asyncio.Future)


@dataclass(slots=True)
class _Admitted:
    """A request's place in a turn. Its good `rows` are numbered from the turn's first record."""

    asked: Asked
    start: int
    rows: list[int]
    answers: list[Answer]
    result: Answered | Exception | None = None


class VelocityScoring:
    def __init__(self, log: Log | None, metrics: Metrics, most_waiting_records: int) -> None:
        self._log = log
        self._metrics = metrics
        self._room = most_waiting_records
        self._waiting: dict[tuple[Loaded, Explain], deque[Asked]] = {}
        self._tasks: set[asyncio.Task[None]] = set()  # The loop holds tasks only weakly.
        self._thread = ThreadPoolExecutor(1, "velocity")
        self._streams: dict[Loaded, Stream] = {}  # Least recently used first. The thread's own.

    async def predict(self, asked: Asked) -> Answered:
        if self._log is None:
            raise log_is_off()
        if len(asked.records) > self._room:
            raise BusyError("Too many records are waiting. Try again shortly.")
        group = asked.version, asked.explain
        if group not in self._waiting:
            self._waiting[group] = deque()
            task = asyncio.create_task(self._drain(group))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        self._waiting[group].append(asked)
        self._room -= len(asked.records)
        try:
            return await asked.answered
        finally:
            self._room += len(asked.records)

    async def _drain(self, group: tuple[Loaded, Explain]) -> None:
        loop, waiting = asyncio.get_running_loop(), self._waiting[group]
        while waiting:
            turn = _next_turn(waiting)
            results, decided = await loop.run_in_executor(self._thread, self._serve, turn)
            self._metrics.count_decisions(group[0].model, group[0].number, decided)
            for asked, result in zip(turn, results, strict=True):
                if asked.answered.done():
                    continue
                if isinstance(result, Answered):
                    asked.answered.set_result(result)
                else:
                    asked.answered.set_exception(result)
        del self._waiting[group]

    def _serve(self, turn: list[Asked]) -> tuple[list[Answered | Exception], list[str]]:
        """Each request's answer or error, and the new decisions."""
        try:
            return self._serve_together(turn)
        except Exception as error:
            if len(turn) == 1 or isinstance(error, UnavailableError):
                return [error] * len(turn), []
        alone = [self._serve([asked]) for asked in turn]  # Only the one at fault is to fail.
        return [results[0] for results, _ in alone], [d for _, made in alone for d in made]

    def _serve_together(self, turn: list[Asked]) -> tuple[list[Answered | Exception], list[str]]:
        version = turn[0].version
        assert self._log
        assert version.pipeline.velocity
        admitted, events = _admit(turn)
        # The stream is put back only after a commit, since a failure leaves it ahead of the log.
        stream = self._streams.pop(version, None) or Stream(
            version.model, version.pipeline.velocity
        )
        decided = None
        while decided is None:
            with self._log.write() as connection:
                if stream.catch_up(connection):
                    decided = _decide(self._log, connection, stream, admitted, events)
        self._streams[version] = stream
        if len(self._streams) > _MOST_STREAMS:
            del self._streams[next(iter(self._streams))]
        results = [a.result or Answered(version.model, version.number, a.answers) for a in admitted]
        return results, decided


def _next_turn(waiting: deque[Asked]) -> list[Asked]:
    """A retry waits for the turn after its original, so that it finds the receipt."""
    turn: list[Asked] = []
    tokens, size = set(), 0
    while waiting and size < _SHARED_RECORDS:
        if once := waiting[0].once:
            if once.token in tokens:
                break
            tokens.add(once.token)
        size += len(waiting[0].records)
        turn.append(waiting.popleft())
    return turn


def _admit(turn: list[Asked]) -> tuple[list[_Admitted], list[list[Event]]]:
    """Every fault is found before the transaction, so that no refused record is counted."""
    records = [record for asked in turn for record in asked.records]
    events, faults = turn[0].version.pipeline.admit(records)
    admitted, end = [], 0
    for asked in turn:
        start, end = end, end + len(asked.records)
        answers = [{"errors": faults[row]} if row in faults else {} for row in range(start, end)]
        one = _Admitted(asked, start, [r for r in range(start, end) if r not in faults], answers)
        try:
            if len(one.rows) < len(answers):
                asked.check(answers)
        except InputError as error:
            one.result = error
        admitted.append(one)
    return admitted, events


def _decide(
    log: Log,
    connection: Connection,
    stream: Stream,
    admitted: list[_Admitted],
    events: list[list[Event]],
) -> list[str]:
    """Scores and logs the good records of the requests that are not retries."""
    for one in admitted:
        try:
            if one.asked.once:
                one.result = receipts.recall(connection, one.asked.once) or one.result
        except ConflictError as error:
            one.result = error
    fresh = [one for one in admitted if one.result is None]
    places = [(one, row - one.start) for one in fresh for row in one.rows]
    if not places:
        return []
    version, explain = fresh[0].asked.version, fresh[0].asked.explain
    events = [[own[row] for one in fresh for row in one.rows] for own in events]
    records = [one.asked.records[row] for one, row in places]
    records = [r | v for r, v in zip(records, stream.measure(connection, events), strict=True)]
    answers = version.pipeline.predict(records, explain)
    for row in stream.short_of_history(events):
        answers[row]["warnings"].append(SHORT_HISTORY)
    first_id = log.insert(
        [
            entry(version.model, version.number, one.asked.key, record, answer)
            for (one, _), record, answer in zip(places, records, answers, strict=True)
        ]
    )
    ids = range(first_id, first_id + len(answers))
    stream.store(connection, ids, events)
    for (one, row), answer, number in zip(places, answers, ids, strict=True):
        answer["id"], one.answers[row] = str(number), answer
    for one in fresh:
        if one.asked.once:
            receipts.issue(connection, one.asked.once, first_id, one.answers)
        first_id += len(one.rows)
    return [answer.get("decision", "") for answer in answers]
