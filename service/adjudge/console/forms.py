"""Posted forms, bounded in size."""

from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import Depends, Request
from starlette.datastructures import ImmutableMultiDict

from adjudge.errors import TooLargeError

Fields = ImmutableMultiDict[str, str]

_MOST_BYTES = 2**20


async def _read(request: Request) -> Fields:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MOST_BYTES:
            raise TooLargeError("A form can hold at most 1 MiB.")
    return Fields(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))


Posted = Annotated[Fields, Depends(_read)]
