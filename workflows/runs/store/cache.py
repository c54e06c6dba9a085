"""Values kept for a while, for one user. It is best effort: a store that fails warns, and is a miss."""

import json
import time
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Connection, delete, select

from workflows.runs.errors import StoreError
from workflows.runs.store.database import Database, insert
from workflows.runs.store.deleting import tombstones
from workflows.runs.store.keys import digest_of
from workflows.runs.store.tables import cache, encode
from workflows.runs.store.writer import PendingWrite, Writer


class Cache:
    def __init__(self, database: Database, writer: Writer) -> None:
        self._database, self._writer = database, writer
        self._cleared: dict[str, float] = {}

    def get(self, key: str, *, user: str | None, default: Any = None) -> Any:
        owner = user or ""
        digest = digest_of(key)
        entry: Any = self._writer.waiting(("cache", owner, digest))
        try:
            if entry is None:
                entry = self._database.read(select(cache).filter_by(user=owner, key=digest)).first()
            else:
                entry = entry.item
        except StoreError as error:
            self._writer.warn(str(error))
        if entry is None or entry.expires_at <= time.time() or entry.stored_at <= self._cleared.get(owner, 0):
            return default
        return _copy(entry.value)

    def put(
        self, key: str, value: Any, *, user: str | None, expires_in: float = 3600, run_id: str | None = None
    ) -> None:
        """Returns at once. `value` is plain data, and is deleted with the run `run_id`."""
        now = time.time()
        entry = _Entry(user or "", digest_of(key), now, now + expires_in, _copy(value), run_id)
        self._writer.submit(("cache", entry.user, entry.key), PendingWrite(self._write, entry))

    def clear(self, *, user: str | None) -> None:
        """Forget the user's values. This process forgets them even if the store fails."""
        self._cleared[user or ""] = time.time()
        try:
            with self._database.writing(alone=True) as connection:
                connection.execute(delete(cache).where(cache.c.user == (user or "")))
        except StoreError as error:
            self._writer.warn(str(error))

    def _write(self, connection: Connection, entries: list["_Entry"]) -> None:
        connection.execute(delete(cache).where(cache.c.expires_at <= time.time()))
        deleted = tombstones.among(connection, [entry.run_id for entry in entries])
        for entry in entries:
            if entry.stored_at > self._cleared.get(entry.user, 0) and entry.run_id not in deleted:
                row = asdict(entry)
                query = insert(connection, cache).values(row)
                connection.execute(query.on_conflict_do_update(index_elements=["user", "key"], set_=row))


@dataclass
class _Entry:
    user: str
    key: str
    stored_at: float
    expires_at: float
    value: Any
    run_id: str | None


def _copy(value: Any) -> Any:
    return json.loads(encode(value))
