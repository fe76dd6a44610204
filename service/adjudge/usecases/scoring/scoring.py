"""Scoring, on the event loop.

Small requests share a model call and a commit. Large ones are scored a slice at a time, so that
they hold nobody up.
"""

import asyncio
from collections.abc import Sequence
from typing import Any

from adjudge.errors import BusyError
from adjudge.metrics import Metrics
from adjudge.storage.log.base import Entry
from adjudge.stores.log.decisions import Decisions, assign_ids, entries_of
from adjudge.stores.log.receipts import Answered, Once
from adjudge.usecases.loaded import Loaded
from adjudge.usecases.scoring.asking import Asked, check_count
from adjudge.usecases.scoring.turns import Result, Turns
from adjudge.usecases.scoring.velocity import VelocityScoring
from adjudge_models.errors import InputError
from adjudge_models.tasks.base import Answer

MOST_WAITING_REQUESTS = 10_000
_MOST_SHARED_RECORDS = 16
_SCORED_AT_ONCE = 256
_LOGGED_AT_ONCE = 1000


class Scoring:
    def __init__(self, log: Decisions | None, metrics: Metrics, max_records: int) -> None:
        self._log = log
        self._metrics = metrics
        self._max_records = max_records
        self._small = Turns(self._serve_small, _SCORED_AT_ONCE)
        velocity = VelocityScoring(log.file if log else None, metrics)
        self._with_velocity = Turns(velocity.serve, _LOGGED_AT_ONCE)
        self._slice_turn = asyncio.Lock()
        self._waiting_requests = self._waiting_large_records = 0

    async def predict(self, asked: Asked) -> Answered:
        """One prediction a record, each on disk by now if the log is on."""
        if asked.once and self._log is None:
            message = "This needs the decision log. Set ADJUDGE_DECISION_LOG=on."
            raise InputError.at("Idempotency-Key", message)
        check_count(count := len(asked.records), self._max_records)
        large = count if count > _MOST_SHARED_RECORDS else 0
        if self._waiting_requests >= MOST_WAITING_REQUESTS:
            raise BusyError("Too many requests are waiting. Try again shortly.")
        if self._waiting_large_records + large > 3 * self._max_records:
            raise BusyError("Too many records are waiting. Try again shortly.")
        self._waiting_requests += 1
        self._waiting_large_records += large
        try:
            if asked.version.pipeline.velocity:
                return await self._with_velocity.join(asked)
            return await (self._serve_large(asked) if large else self._small.join(asked))
        finally:
            self._waiting_requests -= 1
            self._waiting_large_records -= large

    async def recall(self, once: Once) -> Answered | None:
        return await asyncio.to_thread(self._log.recall, once) if self._log else None

    async def _serve_small(self, turn: list[Asked]) -> list[Result]:
        version, explain = turn[0].version, turn[0].explain
        try:
            shared = version.pipeline.answer([r for asked in turn for r in asked.records], explain)
        except Exception:
            shared = None  # Each is scored alone, so that only the one at fault fails.
        results: list[Result] = []
        plain: list[Answer] = []
        entries: list[Entry] = []
        repeatable: dict[int, asyncio.Task[Answered]] = {}
        end = 0
        for asked in turn:
            records = asked.records
            start, end = end, end + len(records)
            try:
                answers = shared[start:end] if shared else version.pipeline.answer(records, explain)
                asked.check(answers)
                if asked.once:
                    repeatable[len(results)] = asyncio.create_task(self._log_once(asked, answers))
                else:
                    entries += self._entries(asked, records, answers)
                    plain += answers
                results.append(Answered(version.model, version.number, answers))
            except Exception as error:
                results.append(error)
        try:
            await self._commit(version, plain, entries)
        except Exception as error:
            results = [result if isinstance(result, Exception) else error for result in results]
        for place, logging in repeatable.items():
            try:
                results[place] = await logging
            except Exception as error:
                results[place] = error
        return results

    async def _serve_large(self, asked: Asked) -> Answered:
        version, records, answers = asked.version, asked.records, []
        for start in range(0, len(records), _SCORED_AT_ONCE):
            async with self._slice_turn:
                part = records[start : start + _SCORED_AT_ONCE]
                answers += version.pipeline.answer(part, asked.explain)
                await asyncio.sleep(0)
        asked.check(answers)  # Every row is checked before any is logged.
        if asked.once:
            return await self._log_once(asked, answers)
        for start in range(0, len(records), _LOGGED_AT_ONCE):
            rows = slice(start, start + _LOGGED_AT_ONCE)
            entries = self._entries(asked, records[rows], answers[rows])
            await self._commit(version, answers[rows], entries)
        return Answered(version.model, version.number, answers)

    async def _log_once(self, asked: Asked, answers: list[Answer]) -> Answered:
        """The log's transaction tells a first request from a repeat."""
        assert self._log
        assert asked.once
        entries = self._entries(asked, asked.records, answers)
        logged = await self._log.append_once(entries, answers, asked.once)
        if isinstance(logged, Answered):
            return logged
        self._acknowledge(asked.version, answers, logged)
        return Answered(asked.version.model, asked.version.number, answers)

    def _entries(self, asked: Asked, records: Sequence[Any], answers: list[Answer]) -> list[Entry]:
        if self._log is None:
            return []
        return entries_of(asked.version.model, asked.version.number, asked.key, records, answers)

    async def _commit(self, version: Loaded, answers: list[Answer], entries: list[Entry]) -> None:
        first_id = await self._log.append(entries) if self._log and entries else None
        self._acknowledge(version, answers, first_id)

    def _acknowledge(self, version: Loaded, answers: list[Answer], first_id: int | None) -> None:
        scored = [answer for answer in answers if "errors" not in answer]
        if first_id is not None:
            assign_ids(scored, first_id)
        self._metrics.count_decisions(version.model, version.number, scored)
