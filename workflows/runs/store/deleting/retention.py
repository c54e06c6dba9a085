"""Deleting by age, while sparing whatever is still open."""

import time
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, and_, delete, exists, func, or_, select

from workflows.runs.store import jobs, pages
from workflows.runs.store.database import Database, chunks
from workflows.runs.store.deleting.by_id import delete_items, delete_traces
from workflows.runs.store.deleting.tasks import erase_tasks
from workflows.runs.store.snapshots import CONVERSATION, PAUSED
from workflows.runs.store.tables import (
    approvals,
    cache,
    deletions,
    effects,
    review_items,
    runs,
    snapshots,
    steps,
)

ABANDONED_AFTER = 7 * 24 * 3600
"""Seconds without a step after which a run that never ended is taken to have been killed."""


@dataclass(frozen=True)
class Pruned:
    deleted: int
    spared: int


def prune(database: Database, before: float, *, settled: bool = False, dry_run: bool = False) -> Pruned:
    """Delete what is older than `before` and closed. Settled review items are people's work: only with `settled`."""
    if not database.exists:
        return Pruned(0, 0)
    old = func.coalesce(runs.c.ended_at, runs.c.started_at) < before
    closed = select(runs.c.id).where(old, ~_is_open(time.time()))
    with database.reading() as connection:
        total = connection.scalar(select(func.count()).select_from(runs).where(old)) or 0
        ids = list(connection.scalars(closed))
    if not dry_run:
        for some in chunks(ids):  # Others go on writing in between.
            with database.writing() as connection:
                still_closed = closed.where(runs.c.id.in_(some))
                delete_traces(connection, list(connection.scalars(still_closed)))
        with database.writing(alone=True) as connection:
            _prune_the_rest(connection, before, settled)
        database.release_space()
        erase_tasks(database, lambda task: task.completed_at is not None and task.completed_at < before * 1000)
    return Pruned(len(ids), total - len(ids))


def _is_open(now: float) -> ColumnElement[bool]:
    lately = now - ABANDONED_AFTER
    is_active = or_(
        runs.c.started_at > lately, exists().where(steps.c.run_id == runs.c.id, steps.c.started_at > lately)
    )
    return or_(
        and_(runs.c.status == "paused", runs.c.ended_at.is_(None)),  # A paused turn is kept by its snapshot.
        and_(runs.c.status == "running", is_active),
        exists().where(review_items.c.run_id == runs.c.id, review_items.c.status == "open"),
        exists().where(approvals.c.run_id == runs.c.id, _is_usable(now)),
        exists().where(effects.c.run_id == runs.c.id, effects.c.finished_at.is_(None)),
        exists().where(snapshots.c.kind == PAUSED, snapshots.c.id == runs.c.id),
    )


def _is_usable(now: float) -> ColumnElement[bool]:
    return and_(approvals.c.status.in_(["pending", "approved"]), approvals.c.expires_at > now)


def _prune_the_rest(connection: Connection, before: float, settled: bool) -> None:
    now = time.time()
    paused = snapshots.alias("paused")
    waits = paused.c.kind == PAUSED
    # A paused run reads its approvals, its effects and its conversation again when it goes on.
    idle = ~exists().where(waits, paused.c.user == func.coalesce(approvals.c.user, ""))
    connection.execute(delete(approvals).where(approvals.c.created_at < before, ~_is_usable(now), idle))
    idle = ~exists().where(waits, paused.c.user == func.coalesce(effects.c.user, ""))
    over = effects.update().where(effects.c.finished_at < before, idle)
    connection.execute(over.values(arguments=None, outcome=None))
    connection.execute(delete(cache).where(or_(cache.c.expires_at <= now, cache.c.stored_at < before)))
    connection.execute(delete(deletions).where(deletions.c.deleted_at < now - ABANDONED_AFTER))
    jobs.prune(connection, before)
    if settled:
        idle = ~exists().where(waits, paused.c.user == snapshots.c.user)
        connection.execute(
            delete(snapshots).where(snapshots.c.kind == CONVERSATION, snapshots.c.saved_at < before, idle)
        )
        delete_items(connection, review_items.c.settled_at < before)
    pages.sweep(connection)
