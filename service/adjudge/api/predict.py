"""Predict, as a plain ASGI handler ahead of FastAPI, whose routing would halve the rate."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from time import perf_counter
from typing import Annotated, Any, ClassVar

import jiter
import msgspec
from fastapi import APIRouter, Header
from pydantic import BaseModel, Field, ValidationError, WithJsonSchema
from starlette import types as asgi
from starlette.requests import ClientDisconnect

from adjudge import errors
from adjudge.api.auth import PREFIX
from adjudge.api.problems import documented, problem
from adjudge.metrics import Metrics
from adjudge.settings import Settings
from adjudge.stores.receipts import Answered, Once
from adjudge.usecases.loaded import LoadedVersions
from adjudge.usecases.scoring import Explain, OnError, Refused, Scoring
from adjudge_models import Pipeline
from adjudge_models.errors import Fault, InputError, Notice

_SHAPE = 'Send JSON in UTF-8, as {"records": [{"column": value, ...}]}.'
_JSON = (b"content-type", b"application/json")
_REPEATED = "This is a duplicate key. Give each key once."
_TOO_DEEP = "A body can nest 200 levels deep. Send each value as one number or one string."
_MOST_REPEATS_NAMED = 10
_LONGEST_KEY = 255
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"

_encode = msgspec.json.Encoder().encode


class PredictRequest(BaseModel, strict=True, extra="forbid", use_attribute_docstrings=True):
    records: list[Annotated[Any, WithJsonSchema({"type": "object"})]] = Field(default_factory=list)
    """Values by column name. A version's `record_schema` describes them."""
    horizon: int | None = Field(None, ge=1)
    """For `forecast`: how many steps. `records` are then any rows newer than training."""
    version: int | None = Field(None, ge=1, lt=2**31)
    """The version to ask. The default is the live one."""
    explain: Explain = "adverse"
    """Which predictions are explained."""
    on_error: OnError = "fail"
    """With `skip`, the good records are scored and each bad one has `errors` in its place."""


class Prediction(BaseModel, extra="allow", use_attribute_docstrings=True):
    """The answer to one record. Which fields it has depends on the model's task."""

    id: str | None = None
    """The decision's id, when the log is on."""
    decision: str | None = None
    """What to do, for `credit`, `fraud` and `diagnosis`."""
    probability: float | None = None
    """The chance of the event, for `credit` and `fraud`."""
    score: float | None = None
    """The credit score. Higher is safer."""
    max_amount: float | None = None
    """The largest amount that `credit` would approve for this applicant."""
    expected_loss: float | None = None
    """What approving is expected to cost, for `fraud`."""
    reasons: list[dict[str, Any]] | None = None
    """Up to four of `{column, text, impact}`, the weightiest first."""
    candidates: list[str] | None = None
    """The causes that remain, for `diagnosis`."""
    baseline: float | dict[str, float] | None = None
    contributions: dict[str, float] | dict[str, dict[str, float]] | None = None
    """With `explain: all`. They add up, with `baseline`, to the log-odds or the value."""
    label: str | None = None
    """The most likely label, for `diagnosis` and `classification`."""
    action: str | None = None
    """The route or reply that the policy gives the label, or else its fallback."""
    words: dict[str, list[dict[str, Any]]] | None = None
    """With `explain: all`: for each text column, the `{word, impact}` that weighed most."""
    verdict: str | None = None
    """From `version_space`, in place of probabilities: yes, no, or undecided with a null label."""
    probabilities: dict[str, float] | None = None
    """The chance of each label, most likely first."""
    interval: list[float] | dict[str, list[float]] | None = None
    """Low and high, around `value`. With several targets, both are keyed by target."""
    value: float | dict[str, float] | None = None
    """The estimate, for `regression`."""
    time: str | float | None = None
    """The step's time, for `forecast`."""
    segment: int | None = None
    """For `segmentation`. The largest segment is 1."""
    distance: float | None = None
    """How far the record is from its prototype."""
    position: list[int] | None = None
    """The prototype's cell on the map, or its path down the hierarchy."""
    suggestions: list[dict[str, Any]] | None = None
    """For `basket`: each `{item, confidence, lift}`, the most confident first."""
    velocity: dict[str, float | None] | None = None
    """The velocity features that the record was scored with, if the recipe has any."""
    warnings: list[Notice] = []
    errors: list[Fault] | None = None
    """Why the record was skipped. No other field is then present."""


class Predictions(BaseModel):
    model: str
    version: int
    predictions: list[Prediction]


router = APIRouter(tags=["predictions"])


@router.post(
    "/models/{name}/predict",
    responses=documented(
        errors.MalformedError, errors.NotFoundError, errors.ConflictError, errors.TooLargeError
    ),
)
async def predict(
    name: str,
    body: PredictRequest,
    idempotency_key: Annotated[
        str | None,
        Header(min_length=1, max_length=_LONGEST_KEY, description="Makes a retry safe."),
    ] = None,
) -> Predictions:
    """Score records. Each decision is on disk before it is answered."""
    # This route only documents `Predict`, which takes every request with its exact path.
    raise errors.NotFoundError("Not found. See /docs.")


class Call:
    """One native request. Another protocol overrides how it is read and answered."""

    route: ClassVar[re.Pattern[str]] = re.compile(f"{PREFIX}/models/([^/]+)/predict")
    """Its first group is the model's name."""

    def __init__(
        self, route: re.Match[str], headers: Mapping[bytes, bytes], body: bytes, settings: Settings
    ) -> None:
        self.request = _parse(body)

    @property
    def records(self) -> Sequence[Any]:
        return self.request.records

    def questions(self, pipeline: Pipeline) -> Sequence[Any]:
        """The last chance to refuse the request before anything is logged."""
        return pipeline.questions(self.records, self.request.horizon)

    def reply(self, model: str, version: int, predictions: list[dict[str, Any]]) -> bytes:
        return _encode({"model": model, "version": version, "predictions": predictions})


class Predict:
    """ASGI middleware that answers predict requests, errors included, and passes on the rest."""

    def __init__(
        self,
        app: asgi.ASGIApp,
        versions: LoadedVersions,
        scoring: Scoring,
        metrics: Metrics,
        settings: Settings,
        protocols: Sequence[type[Call]],
    ) -> None:
        self._app = app
        self._versions = versions
        self._scoring = scoring
        self._metrics = metrics
        self._settings = settings
        self._protocols: tuple[type[Call], ...] = (Call, *protocols)
        self._max_body_bytes = settings.max_body_bytes
        self._arriving_bytes = 0

    async def __call__(self, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        for protocol in self._protocols if scope.get("method") == "POST" else ():
            if route := protocol.route.fullmatch(scope["path"]):
                break
        else:
            await self._app(scope, receive, send)
            return
        started, model = perf_counter(), ""
        try:
            message = await receive()
            body = message.get("body", b"")
            if message.get("more_body") or len(body) > self._max_body_bytes:
                body = await self._read_long_body(scope, message, receive)
            given = dict(scope["headers"])
            if given.get(b"content-encoding", b"identity") != b"identity":
                raise errors.MalformedError("Send the body without compression.")
            call = protocol(route, given, body, self._settings)
            request = call.request
            if (once := given.get(b"idempotency-key")) is not None:
                model, number, predictions = await self._once(route[1], call, scope, once)
            else:
                version = await self._versions.get(route[1], request.version)
                model, number = version.model, version.number
                asked = call.questions(version.pipeline)
                predictions = await self._scoring.predict(
                    version, asked, scope["key"].id, request.explain, request.on_error
                )
            body = call.reply(model, number, predictions)
            status, headers = 200, [_JSON, (b"content-length", b"%d" % len(body))]
        except Exception as error:
            status, headers, body = problem(error, scope["path"])
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})
        self._metrics.count_request(model, status, perf_counter() - started)

    async def _once(self, model: str, call: Call, scope: asgi.Scope, key: bytes) -> Answered:
        if not 0 < len(key) <= _LONGEST_KEY:
            raise InputError.at("Idempotency-Key", f"Send 1 to {_LONGEST_KEY} characters.")
        caller, request = scope["key"].id, call.request
        once = Once.of(caller, key, [model, vars(request) | {"records": list(call.records)}])
        try:
            version = await self._versions.get(model, request.version)
            asked = call.questions(version.pipeline)
            return await self._scoring.predict_once(
                version, asked, caller, request.explain, request.on_error, once
            )
        except (InputError, errors.NotFoundError, errors.ConflictError):
            # The version that answered may be gone, or the live one may want other columns.
            if earlier := await self._scoring.recall(once):
                return earlier
            raise

    async def _read_long_body(
        self, scope: asgi.Scope, message: asgi.Message, receive: asgi.Receive
    ) -> bytes:
        declared = int(dict(scope["headers"]).get(b"content-length", 0))
        parts, size = [], 0
        try:
            while message["type"] == "http.request":
                parts.append(message.get("body", b""))
                size += len(parts[-1])
                self._arriving_bytes += len(parts[-1])
                if max(size, declared) > self._max_body_bytes:
                    raise errors.TooLargeError(
                        f"A body can hold {self._max_body_bytes:,} bytes. "
                        "Send the records in parts, or raise ADJUDGE_MAX_BODY_BYTES."
                    )
                if self._arriving_bytes > 4 * self._max_body_bytes:
                    raise errors.BusyError("Too many large bodies are arriving. Try again shortly.")
                if not message.get("more_body"):
                    return b"".join(parts)
                message = await receive()
            raise ClientDisconnect
        finally:
            self._arriving_bytes -= size


def _parse(body: bytes) -> PredictRequest:
    body = body.removeprefix(_BYTE_ORDER_MARK)
    try:
        # NaN and infinity are let through, so that the model can name their row and field.
        document = jiter.from_json(body, catch_duplicate_keys=True)
    except ValueError:
        document = _parse_faulty(body)
    return validate(document, _SHAPE)


def validate(document: Any, remedy: str) -> PredictRequest:
    try:
        request: PredictRequest = PredictRequest.__pydantic_validator__.validate_python(document)
    except ValidationError as error:
        faults = [
            Fault(field=str(found["loc"][0]), message=found["msg"])
            if found["loc"]
            else Fault(field="body", message="Input should be an object")
            for found in error.errors(include_input=False)
        ]
        raise InputError(
            f"{faults[0]['field']}: {faults[0]['message']}. {remedy}", faults
        ) from None
    return request


def _parse_faulty(body: bytes) -> Any:
    """Says why a body is not JSON, or reads it with `Refused` for records that repeat a key."""
    try:
        document = jiter.from_json(body)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise errors.MalformedError(_TOO_DEEP) from None
        raise errors.MalformedError(f"The body is not JSON: {error}. {_SHAPE}") from None
    if not isinstance(document, dict):
        return document
    # Only the standard library shows repeated keys: here each object is a tuple of its pairs.
    pairs = json.loads(body, object_pairs_hook=tuple)
    if faults := _repeated_keys(pairs):
        raise InputError(f"{faults[0]['field']}: {_REPEATED}", faults)
    if isinstance(records := dict(pairs).get("records"), list):
        for row, record in enumerate(records):
            if isinstance(record, tuple) and len(record) > len(document["records"][row]):
                document["records"][row] = Refused(_repeated_keys(record))
    return document


def _repeated_keys(pairs: tuple[tuple[str, Any], ...]) -> list[Fault]:
    counts = Counter(key for key, _ in pairs).most_common(_MOST_REPEATS_NAMED)
    return [Fault(field=key[:100], message=_REPEATED) for key, count in counts if count > 1]
