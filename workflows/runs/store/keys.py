"""The server's API keys. Only a digest is kept; a key is 256 random bits, so a slow hash would add nothing."""

import hashlib
import secrets
import time
from collections.abc import Collection

from pydantic import BaseModel, Field
from sqlalchemy import func, select, update

from workflows.runs.errors import NotFoundError
from workflows.runs.store.database import Database
from workflows.runs.store.tables import api_keys


class Key(BaseModel):
    id: str
    digest: str = Field(repr=False, exclude=True)
    user: str
    roles: list[str]
    created_at: float
    revoked_at: float | None = None


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Keys:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, user: str, roles: Collection[str] = ()) -> tuple[str, str]:
        """A new key's id, and the key, which cannot be had again. The key holds its id, to be revoked by."""
        id = secrets.token_hex(4)
        secret = f"tenon_{id}_{secrets.token_hex(32)}"
        row = {"id": id, "digest": digest_of(secret), "user": user, "roles": sorted(set(roles))}
        with self._database.writing() as connection:
            connection.execute(api_keys.insert().values(created_at=time.time(), **row))
        return id, secret

    def revoke(self, id: str) -> None:
        """The row stays, so that revoking the last key does not open a server to all."""
        change = update(api_keys).filter_by(id=id).values(revoked_at=func.coalesce(api_keys.c.revoked_at, time.time()))
        with self._database.writing() as connection:
            if not connection.execute(change).rowcount:
                raise NotFoundError(f"There is no key {id}. List them with: python -m workflows.serve keys list")

    def all(self) -> list[Key]:
        """Oldest first, revoked ones too."""
        if not self._database.exists:
            return []
        with self._database.reading() as connection:
            return [Key(**row) for row in connection.execute(select(api_keys).order_by("created_at")).mappings()]
