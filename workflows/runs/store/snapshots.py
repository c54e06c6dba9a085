"""State that outlives a process: paused runs and conversations. Each user has ids of their own."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, delete, select

from workflows.runs.errors import NewerStoreError
from workflows.runs.store.database import Database, chunks, insert
from workflows.runs.store.tables import snapshots

PAUSED, CONVERSATION = "paused run", "conversation"
_PER_QUERY = 32


class Snapshots:
    """`version` is the version of the payload's format that the caller writes, and the newest that it reads."""

    def __init__(self, database: Database, kind: str) -> None:
        self._database, self._kind = database, kind

    def save(self, id: str, payload: Any, *, user: str | None, version: int = 1) -> None:
        with self._database.writing() as connection:
            self._save(connection, id, payload, user, version)

    def load(self, id: str, *, user: str | None, version: int = 1) -> Any:
        """The payload, or None."""
        with self._database.reading() as connection:
            return self._load(connection, id, user, version)

    def change(self, id: str, change: Callable[[Any], Any], *, user: str | None, version: int = 1) -> None:
        """Save what `change` makes of the payload or of None. No other process's change is lost in between."""
        empty = {"kind": self._kind, "user": user or "", "id": id, "version": version, "saved_at": time.time()}
        with self._database.writing() as connection:
            connection.execute(insert(connection, snapshots).on_conflict_do_nothing(), empty)  # A row to lock.
            self._save(connection, id, change(self._load(connection, id, user, version, lock=True)), user, version)

    def delete(self, id: str, *, user: str | None) -> bool:
        """True for exactly one caller, so it also serves to claim a paused run."""
        return bool(self._database.write(delete(snapshots).where(self._named(id, user))))

    def ids(self, *, user: str | None) -> list[str]:
        """The user's ids, the last saved first."""
        query = select(snapshots.c.id).where(snapshots.c.kind == self._kind, snapshots.c.user == (user or ""))
        return list(self._database.read(query.order_by(snapshots.c.saved_at.desc())).scalars())

    def latest(self, *, user: str | None, version: int = 1) -> Iterator[tuple[str, float, Any]]:
        """The user's ids with their times and payloads, the last saved first. They are read a few at a time."""
        own = select(snapshots).filter_by(kind=self._kind, user=user or "").where(snapshots.c.version <= version)
        for ids in chunks(self.ids(user=user), _PER_QUERY):
            some = own.where(snapshots.c.id.in_(ids)).order_by(snapshots.c.saved_at.desc())
            yield from ((row.id, row.saved_at, row.payload) for row in self._database.read(some))

    def _save(self, connection: Connection, id: str, payload: Any, user: str | None, version: int) -> None:
        state = {"version": version, "saved_at": time.time(), "payload": payload}
        query = insert(connection, snapshots).values(kind=self._kind, user=user or "", id=id, **state)
        query = query.on_conflict_do_update(
            index_elements=["kind", "user", "id"], set_=state, where=snapshots.c.version <= version
        )
        if not connection.execute(query.returning(snapshots.c.id)).first():
            raise self._newer(id)

    def _load(self, connection: Connection, id: str, user: str | None, version: int, lock: bool = False) -> Any:
        query = select(snapshots).where(self._named(id, user))
        row = connection.execute(query.with_for_update() if lock else query).first()
        if row is not None and row.version > version:
            raise self._newer(id)
        return None if row is None else row.payload

    def _named(self, id: str, user: str | None) -> ColumnElement[bool]:
        return and_(snapshots.c.kind == self._kind, snapshots.c.user == (user or ""), snapshots.c.id == id)

    def _newer(self, id: str) -> NewerStoreError:
        return NewerStoreError(f"The {self._kind} {id} was saved by a newer Tenon. Upgrade Tenon.")
