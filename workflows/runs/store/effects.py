"""Side effects: the intent is committed before the act, so that no act is repeated blindly."""

import time
from typing import Any

from pydantic import BaseModel
from sqlalchemy import select, update

from workflows.runs.store.database import Database, insert
from workflows.runs.store.tables import effects


class Effect(BaseModel):
    key: str
    tool: str
    arguments: Any
    user: str | None
    run_id: str | None
    started_at: float
    finished_at: float | None
    """None while nobody knows whether the act took place."""
    outcome: Any

    @property
    def has_failed(self) -> bool:
        """Whether the act is known to have changed nothing."""
        return isinstance(self.outcome, dict) and self.outcome.get("status") == "failed"


class Effects:
    def __init__(self, database: Database) -> None:
        self._database = database

    def begin(
        self,
        key: str,
        *,
        tool: str,
        arguments: Any,
        user: str | None = None,
        run_id: str | None = None,
        after_failure: bool = False,
    ) -> Effect | None:
        """Commit the intent and return None: the caller, alone, may act. If `key` is taken, return its effect.

        With `after_failure`, a key whose act has failed is free again.
        """
        row = {"key": key, "tool": tool, "arguments": arguments, "user": user, "run_id": run_id}
        with self._database.writing() as connection:
            intent = insert(connection, effects).values(started_at=time.time(), **row).on_conflict_do_nothing()
            if connection.execute(intent.returning(effects.c.key)).first():
                return None
            taken = Effect(**connection.execute(select(effects).filter_by(key=key).with_for_update()).mappings().one())
            if not (after_failure and taken.has_failed):
                return taken
            again = row | {"started_at": time.time(), "finished_at": None, "outcome": None}
            connection.execute(update(effects).filter_by(key=key).values(again))
            return None

    def finish(self, key: str, outcome: Any) -> bool:
        """Record what came of the act. False if there is no such intent, or it has an outcome already."""
        still_open = update(effects).where(effects.c.key == key, effects.c.finished_at.is_(None))
        return bool(self._database.write(still_open.values(finished_at=time.time(), outcome=outcome)))

    def get(self, key: str) -> Effect | None:
        row = self._database.read(select(effects).where(effects.c.key == key)).mappings().first()
        return None if row is None else Effect(**row)

    def unfinished(self, user: str | None = None) -> list[Effect]:
        """Intents with no outcome, oldest first: everyone's, or one user's."""
        query = select(effects).where(effects.c.finished_at.is_(None)).order_by("started_at")
        rows = self._database.read(query if user is None else query.where(effects.c.user == user))
        return [Effect(**row) for row in rows.mappings()]
