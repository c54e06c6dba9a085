"""The server's API keys. Only a digest is kept; a key is 256 random bits, so a slow hash would add nothing."""

import hashlib
import secrets
import time
from collections.abc import Collection
from contextvars import ContextVar

from pydantic import BaseModel, Field
from sqlalchemy import Connection, func, select, update

from workflows.runs.errors import NotFoundError
from workflows.runs.store.database import Database
from workflows.runs.store.tables import api_keys, approvals

current_key: ContextVar[str | None] = ContextVar("current_key", default=None)
"""The id of the key on whose request this code runs."""

REVOKED = "The key that asked for this call has been revoked."


class Key(BaseModel):
    id: str
    digest: str = Field(repr=False, exclude=True)
    user: str
    roles: list[str]
    created_at: float
    revoked_at: float | None = None


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="surrogatepass")).hexdigest()


def is_revoked(connection: Connection, id: str) -> bool:
    return connection.scalar(select(api_keys.c.revoked_at).filter_by(id=id)) is not None


class Keys:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, user: str, roles: Collection[str] = ()) -> tuple[str, str]:
        """A new key's id, and the key, which cannot be had again. The key holds its id, to be revoked by."""
        id = secrets.token_hex(4)
        secret = f"tenon_{id}_{secrets.token_hex(32)}"
        row = {"id": id, "digest": digest_of(secret), "user": user, "roles": sorted(set(roles))}
        self._database.write(api_keys.insert().values(created_at=time.time(), **row))
        return id, secret

    def revoke(self, id: str) -> None:
        """The calls that it asked for, and that have not run yet, are refused."""
        change = update(api_keys).filter_by(id=id).values(revoked_at=func.coalesce(api_keys.c.revoked_at, time.time()))
        with self._database.writing(alone=True) as connection:
            if (user := connection.scalar(change.returning(api_keys.c.user))) is None:
                raise NotFoundError(f"There is no key {id}. List them with: python -m workflows.serve keys list")
            # An approval from before format version 3 names no key, so it may be any of its user's.
            may_be_its = (approvals.c.key_id == id) | (approvals.c.key_id.is_(None) & (approvals.c.user == user))
            unused = update(approvals).where(may_be_its, approvals.c.status.in_(["pending", "approved"]))
            connection.execute(unused.values(status="refused", reason=REVOKED, decided_at=time.time(), decided_by=None))

    def is_revoked(self, id: str) -> bool:
        with self._database.reading() as connection:
            return is_revoked(connection, id)

    def all(self) -> list[Key]:
        """Oldest first, revoked ones too."""
        if not self._database.exists:
            return []
        return [Key(**row) for row in self._database.read(select(api_keys).order_by("created_at")).mappings()]
