"""The ids of deleted jobs, and of runs that were deleted while they ran. Whatever still writes for them is dropped."""

import time
from collections.abc import Iterable

from sqlalchemy import Connection, select

from workflows.runs.store.database import insert
from workflows.runs.store.tables import deletions


def add(connection: Connection, ids: Iterable[str]) -> None:
    if rows := [{"id": id, "deleted_at": time.time()} for id in ids]:
        connection.execute(insert(connection, deletions).on_conflict_do_nothing(), rows)


def among(connection: Connection, ids: Iterable[str | None]) -> set[str]:
    wanted = set(filter(None, ids))
    return set(connection.scalars(select(deletions.c.id).where(deletions.c.id.in_(wanted)))) if wanted else set()
