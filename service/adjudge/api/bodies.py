"""Request bodies: bounded, and read as JSON whatever their content type says."""

import codecs
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import IO, Annotated, Any

import msgspec
from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, Field, WithJsonSchema
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders

from adjudge.api.context import PRINTABLE
from adjudge.errors import MalformedError, TooLargeError
from adjudge_models import InputError

_WRITE_BYTES = 2**21
_MOST_SETTINGS_BYTES = 2**22


class Body(BaseModel, frozen=True, strict=True, extra="forbid", use_attribute_docstrings=True):
    """A misspelt field is an error, never ignored."""


class Rows(Body, frozen=True):
    dataset: str | None = Field(None, pattern=PRINTABLE)
    """The id of an uploaded dataset."""
    records: Annotated[
        bytes | None, WithJsonSchema({"type": "array", "items": {"type": "object"}})
    ] = None
    """Rows that stand in for a dataset."""


class JsonRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_json(request: Request) -> Response:
            limit = request.app.state.services.settings.max_body_bytes
            chunks = _bounded(request, limit, "ADJUDGE_MAX_BODY_BYTES")
            content = b"".join([chunk async for chunk in chunks])
            # `curl -d` declares a form. Keys travel in a header, so no other site can abuse this.
            MutableHeaders(scope=request.scope)["content-type"] = "application/json"
            return await handle(_JsonRequest(request, content))

        return handle if self.body_field is None else handle_json


class _JsonRequest(Request):
    def __init__(self, request: Request, content: bytes) -> None:
        super().__init__(request.scope, request.receive)
        self._body = content
        self._json = _decode(content) if content else None


def _decode(content: bytes) -> dict[str, Any]:
    """`records` stays as bytes, for a child process to read."""
    try:
        raw = msgspec.json.decode(
            content.removeprefix(codecs.BOM_UTF8), type=dict[str, msgspec.Raw]
        )
        records = bytes(raw.pop("records", b"null"))
        if sum(map(len, raw.values())) > _MOST_SETTINGS_BYTES:
            raise TooLargeError("Apart from `records`, a body can hold at most 4 MiB.")
        fields = {name: msgspec.json.decode(value) for name, value in raw.items()}
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        cause = str(error) if isinstance(error, msgspec.DecodeError) else "it cannot be read"
        raise InputError.at("body", f"Send one JSON object in UTF-8: {cause}.") from None
    return fields if records == b"null" else fields | {"records": records}


async def save_upload(request: Request, file: IO[bytes], limit: int) -> str | None:
    """Stream the body, or its one file if it is a form, to `file`. Gives the form's file name."""
    kind, options = parse_options_header(request.headers.get("content-type"))
    is_form = kind.lower() == b"multipart/form-data"
    form = _FormFile(options.get(b"boundary", b""), file) if is_form else None
    write = form.write if form else file.write
    pending = bytearray()
    async for chunk in _bounded(request, limit, "ADJUDGE_MAX_UPLOAD_BYTES"):
        pending += chunk
        if len(pending) >= _WRITE_BYTES:
            await run_in_threadpool(write, bytes(pending))
            pending.clear()
    await run_in_threadpool(write, bytes(pending))
    file.flush()
    return form.finish() if form else None


async def _bounded(request: Request, limit: int, setting: str) -> AsyncIterator[bytes]:
    refusal = TooLargeError(f"The body is over {limit:,} bytes. Send less, or raise {setting}.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise refusal
    size = 0
    async for chunk in request.stream():
        if (size := size + len(chunk)) > limit:
            raise refusal
        yield chunk


class _FormFile:
    """Copies a multipart form's file as it arrives. Starlette would first copy it elsewhere."""

    def __init__(self, boundary: bytes, file: IO[bytes]) -> None:
        self._file = file
        self._header = bytearray()
        self._filenames: list[str] = []
        self._in_file = self._ended = False
        try:
            self._parser = MultipartParser(
                boundary,
                {
                    "on_part_begin": lambda: setattr(self, "_in_file", False),
                    "on_header_value": lambda data, at, end: self._header.extend(data[at:end]),
                    "on_header_end": self._read_header,
                    "on_part_data": self._copy,
                    "on_end": lambda: setattr(self, "_ended", True),
                },
            )
        except FormParserError:
            raise MalformedError("The multipart form's boundary is not valid.") from None

    def write(self, data: bytes) -> int:
        try:
            return self._parser.write(data)
        except FormParserError:
            raise MalformedError("The body is not a valid multipart form.") from None

    def finish(self) -> str:
        if not self._ended:
            raise MalformedError("The multipart form is cut short. Send it again.")
        if len(self._filenames) != 1:
            raise InputError.at("file", "Send exactly one file, as in `curl -F file=@loans.csv`.")
        return self._filenames[0]

    def _read_header(self) -> None:
        kind, options = parse_options_header(bytes(self._header))
        self._header.clear()
        if kind == b"form-data" and b"filename" in options:
            name = options[b"filename"].decode(errors="replace")
            self._filenames.append("".join(filter(str.isprintable, name))[:255])
            self._in_file = True

    def _copy(self, data: bytes, start: int, end: int) -> None:
        if self._in_file:
            self._file.write(data[start:end])
