"""API keys. The database holds only their digests."""

import hashlib
import os
import secrets
from datetime import datetime
from functools import cached_property
from typing import Literal, get_args

from filelock import FileLock
from sqlalchemy import insert, update

from adjudge.errors import NotFoundError
from adjudge.local import KEY_FILE
from adjudge.settings import Settings
from adjudge.storage.blobs import sync
from adjudge.storage.changes import Changes
from adjudge.storage.database import Database
from adjudge.storage.schema import keys, now
from adjudge.stores.rows import Page, Row, Window, new_id, read_page

Scope = Literal["predict", "read", "train", "admin"]

# Whoever trains must be able to follow the job and read its report.
_GRANTS: dict[Scope, tuple[Scope, ...]] = {
    "predict": ("predict",),
    "read": ("read",),
    "train": ("train", "read"),
    "admin": get_args(Scope),
}


class Key(Row, frozen=True):
    id: str
    name: str
    scopes: list[Scope]
    created_at: datetime | None = None
    created_by: str | None = None
    revoked_at: datetime | None = None

    @cached_property
    def grants(self) -> frozenset[Scope]:
        return frozenset(grant for scope in self.scopes for grant in _GRANTS[scope])

    @property
    def signature(self) -> str:
        """How histories name this key. Names alone need not be unique."""
        return self.name if self.name == self.id else f"{self.name} ({self.id})"


class NewKey(Key, frozen=True):
    key: str
    """The secret. It is shown only this once."""


ADMIN = Key(id="admin", name="admin", scopes=["admin"])


def digest(secret: bytes) -> str:
    # Secrets are long and random, so a fast hash is as good as a slow one.
    return hashlib.sha256(secret).hexdigest()


def admin_secret(settings: Settings, *, create: bool = True) -> str:
    """The key from the settings, or else the one in the data folder."""
    if settings.api_key:
        return settings.api_key.get_secret_value().strip()
    path = settings.data_dir / KEY_FILE
    if create:
        with FileLock(settings.folder("run") / "key.lock"):
            if not path.exists() or not path.read_text().strip():
                with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
                    file.write(f"{_new_secret()}\n")
                sync(path)
                sync(path.parent)
    if not path.exists():
        raise NotFoundError(
            f"There is no key in {settings.data_dir}. Run `adjudge serve` first, "
            "or give the server's --data-dir."
        )
    return path.read_text().strip()


def _new_secret() -> str:
    return f"adj_{secrets.token_urlsafe(32)}"


class Keys:
    def __init__(self, database: Database, changes: Changes, admin: str) -> None:
        self._database = database
        self._changes = changes
        self._admin_digest = digest(admin.encode())

    def active(self) -> dict[str, Key]:
        """Every key that works, by its digest."""
        with self._database.read() as connection:
            rows = connection.execute(keys.select().where(keys.c.revoked_at.is_(None)))
            return {self._admin_digest: ADMIN} | {r.digest: Key.model_validate(r) for r in rows}

    def create(self, name: str, scopes: list[Scope], by: str) -> NewKey:
        secret = _new_secret()
        key = Key(id=new_id("key"), name=name, scopes=scopes, created_at=now(), created_by=by)
        with self._database.write() as connection:
            row = key.model_dump() | {"digest": digest(secret.encode())}
            connection.execute(insert(keys).values(row))
        self._changes.bump()
        return NewKey(key=secret, **key.model_dump())

    def revoke(self, key_id: str) -> None:
        working = (keys.c.id == key_id) & keys.c.revoked_at.is_(None)
        with self._database.write() as connection:
            revoked = connection.execute(update(keys).where(working).values(revoked_at=now()))
        if not revoked.rowcount:
            raise NotFoundError("No working key has this id. GET /api/v1/keys lists them.")
        self._changes.bump()

    def page(self, window: Window) -> Page[Key]:
        query = Key.select_from(keys).order_by(keys.c.created_at.desc())
        with self._database.read() as connection:
            return read_page(connection, query, Key, window)
