"""Handing a result to a request that waits for it."""

import asyncio
from typing import TypeVar

T = TypeVar("T")


def settle(future: asyncio.Future[T], result: T | Exception) -> None:
    """Never raises, since its callers have other requests to answer after this one."""
    if future.done():  # Its caller has gone.
        return
    if not isinstance(result, Exception):
        future.set_result(result)
    elif isinstance(result, StopIteration):  # A future refuses to hold one.
        failure = RuntimeError("An iterator ended early.")
        failure.__cause__ = result
        future.set_exception(failure)
    else:
        future.set_exception(result)
