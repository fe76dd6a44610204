"""Any number of records, sent in parts that a retry cannot log twice."""

import uuid
from typing import Any

import msgspec

from adjudge.client.connection import Connection
from adjudge.client.errors import ApiError, ClientError
from adjudge.client.shapes import Fault, Json, Predictions

_PART = 5000


class Predictor:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._has_log = True

    def in_parts(
        self, path: str, records: list[Json], options: Json, key: str | None
    ) -> Predictions:
        answers, size = Predictions(), _PART
        while (start := len(answers)) < len(records):
            part = records[start : start + size]
            part_key = f"{key}/{start}" if key and start else key
            try:
                answer = self.at_once(path, options | {"records": part}, part_key)
            except ClientError as error:
                if isinstance(error, ApiError) and error.status == 413 and len(part) > 1:
                    size = len(part) // 2
                    continue
                if len(part) < len(records):
                    _widen(error, answers, len(records))
                raise
            for prediction in answer["predictions"]:
                _shift(prediction.get("errors", ()), start)
            answers += answer["predictions"]
            answers.version = answer["version"]
            # A promotion between two parts must not mix versions.
            options = options | {"version": answers.version}
        return answers

    def at_once(self, path: str, body: Json, key: str | None) -> Any:
        content = msgspec.json.encode(body)
        if key or self._has_log:
            headers = {"idempotency-key": key or uuid.uuid4().hex}
            try:
                return self._connection.request(
                    "POST", path, content, headers=headers, repeatable=True
                )
            except ApiError as error:
                if key or [fault.get("field") for fault in error.faults] != ["Idempotency-Key"]:
                    raise
                self._has_log = False
        # The server may have been restarted with its log on, so a lost answer is not asked again.
        return self._connection.request("POST", path, content)


def _shift(faults: list[Fault], start: int) -> None:
    for fault in faults:
        if "row" in fault:
            fault["row"] += start


def _widen(error: ClientError, earlier: Predictions, total: int) -> None:
    """Makes an error about one part speak of the caller's rows."""
    error.completed = earlier
    _shift(error.faults, len(earlier))
    message = str(error)
    if error.faults and "row" in (first := error.faults[0]):
        field = f", {first['field']}" if "field" in first else ""
        message = f"Row {first['row']}{field}: {first['message']}"
    error.args = (f"{message} The first {len(earlier)} of {total} records were scored.",)
