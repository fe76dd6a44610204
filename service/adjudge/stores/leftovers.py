"""Removing the blobs whose rows were never written, because of a kill or a failed commit.

Only blobs noted as pending are looked at. Removing every blob that no row names would empty the
store of anyone who started a server on the wrong database.
"""

import asyncio
from contextlib import suppress
from pathlib import PurePosixPath

from sqlalchemy import exists, select

from adjudge.errors import UnavailableError
from adjudge.settings import Settings
from adjudge.storage.blobs import Blobs
from adjudge.storage.database import Database
from adjudge.storage.pending import Pending
from adjudge.storage.schema import batches, datasets, versions

ABANDONED_SECONDS = 6 * 3600
"""Far longer than the largest blob takes to be written and registered."""

_SWEEP_SECONDS = 5


async def sweep_leftovers(database: Database, settings: Settings) -> None:
    blobs, pending = Blobs(settings), Pending(settings)
    while True:
        with suppress(UnavailableError, OSError):  # The next sweep tries again.
            await asyncio.to_thread(_sweep, database, blobs, pending)
        await asyncio.sleep(_SWEEP_SECONDS)


def _sweep(database: Database, blobs: Blobs, pending: Pending) -> None:
    for name, age in pending.ages():
        if _is_needed(database, name):
            pending.settle(name)
        elif age > ABANDONED_SECONDS:
            blobs.discard(name)
            pending.settle(name)


def _is_needed(database: Database, name: str) -> bool:
    path = PurePosixPath(name)
    names_it = {
        "datasets": datasets.c.id == path.stem,
        "models": versions.c.artifact == name,
        "batches": batches.c.stem == path.stem,
    }.get(path.parent.name)
    if names_it is None:
        return True
    with database.read() as connection:
        return bool(connection.scalar(select(exists().where(names_it))))
