"""Deleting a run or a job from every place that holds its text.

A table that holds users' text belongs in `_delete_runs`.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Text, delete, exists, func, select, type_coerce, update

from workflows.runs.errors import CorrectionsError, NotFoundError
from workflows.runs.store import pages
from workflows.runs.store.database import Database, chunks
from workflows.runs.store.deleting import tombstones
from workflows.runs.store.deleting.tasks import erase_tasks, runs_named_in
from workflows.runs.store.snapshots import CONVERSATION, PAUSED
from workflows.runs.store.tables import (
    approvals,
    cache,
    effects,
    encode,
    extractors,
    job_rows,
    jobs,
    journal,
    page_uses,
    review_items,
    runs,
    snapshots,
    steps,
    uploads,
)
from workflows.runs.store.uploads import delete_unused


@dataclass
class _Targets:
    """What is to be deleted."""

    runs: dict[str, Row[Any]] = field(default_factory=dict)
    ids: set[str] = field(default_factory=set)
    """Those of the runs, also of any that have been pruned or are not written yet, and those of their turns."""
    items: set[str] = field(default_factory=set)


def delete_runs(database: Database, ids: Collection[str], *, force: bool = False) -> int:
    """Returns how many runs went, with those that hold the same text. If one is missing, none is deleted."""
    if not database.exists:
        raise NotFoundError(f"There is no store {database.name}.")
    with database.reading() as connection:
        found = _find(connection, ids)
        if missing := [id for id in ids if id not in found.runs]:
            raise NotFoundError(f"There is no run {missing[0]} in {database.name}. Nothing was deleted.")
        _protect_corrections(connection, found.items, force)
        their_jobs = _jobs_of(connection, found)
    # The tasks go first. If the process dies in between, the run is still there to be deleted again.
    erase_tasks(database, lambda task: _is_about(task, found.ids) or _holds_rows_of(task, their_jobs))
    with database.writing(alone=True) as connection:
        found = _find(connection, ids)
        _protect_corrections(connection, found.items, force)
        for job in their_jobs:
            _delete_rows(connection, job, found)
        count = _delete_runs(connection, found)
    database.release_space()
    return count


def delete_job(database: Database, id: str, user: str, *, force: bool = False) -> None:
    with database.reading() as connection:
        found = _find_job(connection, id, user, force)
    erase_tasks(database, lambda task: _is_about(task, found.ids))
    with database.writing(alone=True) as connection:
        found = _find_job(connection, id, user, force)
        tombstones.add(connection, [id])
        _delete_rows(connection, id, None)
        _delete_runs(connection, found)
    database.release_space()


def delete_stragglers(database: Database, job: str, run_id: str, item: str | None) -> None:
    """Delete what a row has left in the store, if its job was deleted while it ran."""
    with database.writing(alone=True) as connection:
        if not tombstones.among(connection, [job]):
            return
        found = _find(connection, [run_id])
        if item is not None:
            found.items.add(item)
        _delete_runs(connection, found)
    database.release_space()


def delete_traces(connection: Connection, ids: Collection[str]) -> None:
    connection.execute(delete(page_uses).where(page_uses.c.owner.in_([f"run:{id}" for id in ids])))
    connection.execute(delete(steps).where(steps.c.run_id.in_(ids)))
    connection.execute(delete(journal).where(journal.c.run_id.in_(ids)))
    connection.execute(delete(runs).where(runs.c.id.in_(ids)))


def delete_items(connection: Connection, which: ColumnElement[bool]) -> None:
    owners = select("review:" + review_items.c.id).where(which)
    connection.execute(delete(page_uses).where(page_uses.c.owner.in_(owners)))
    connection.execute(delete(review_items).where(which))


def _find_job(connection: Connection, id: str, user: str, force: bool) -> _Targets:
    if connection.scalar(select(jobs.c.id).filter_by(id=id, user=user)) is None:
        raise NotFoundError(f"There is no job {id}.")
    rows = connection.execute(select(job_rows.c.run_id, job_rows.c.review_item).filter_by(job=id)).all()
    items = {row.review_item for row in rows if row.review_item}
    shared: set[str] = set()  # A sheet that was run again shares its reviewed items with the earlier job.
    for some in chunks(items):
        others = select(job_rows.c.review_item).where(job_rows.c.review_item.in_(some), job_rows.c.job != id)
        shared.update(connection.scalars(others))
    ids = {id, *(row.run_id for row in rows if row.review_item not in shared)}
    for some in chunks(items - shared):  # An item that was retried names the run of its latest try.
        ids.update(connection.scalars(select(review_items.c.run_id).where(review_items.c.id.in_(some))))
    found = _find(connection, ids - {None})
    found.items = (found.items | items) - shared
    _protect_corrections(connection, found.items, force)
    return found


def _find(connection: Connection, ids: Collection[str]) -> _Targets:
    """These runs, the runs inside them, their reruns, and the runs that they paused in or went on as."""
    found = _Targets()
    new = set(ids)
    while new:
        found.ids |= new
        linked: set[str | None] = set()
        for some in chunks(new):
            related = runs.c.id.in_(some) | runs.c.parent.in_(some) | runs.c.first_run.in_(some)
            for run in connection.execute(select(*runs.c["id", "user", "status", "started_at", "body"]).where(related)):
                found.runs[run.id] = run
                linked.update([run.id, run.body.get("resumed_from"), run.body.get("resumed_as"), _turn_of(run)[1]])
            found.items.update(connection.scalars(select(review_items.c.id).where(review_items.c.run_id.in_(some))))
        new = set(filter(None, linked)) - found.ids
    return found


def _turn_of(run: Row[Any]) -> tuple[str | None, str | None]:
    """The conversation and the turn of an agent's run."""
    start = run.body.get("input") or {}
    if start.get("name") != "MessageEvent":
        return None, None
    data = start.get("data", {})
    return data.get("conversation"), data.get("resume") or data.get("turn") or run.id


def _protect_corrections(connection: Connection, items: Collection[str], force: bool) -> None:
    reviewed = select(func.count()).where(review_items.c.status.in_(["accepted", "corrected"]))
    count = sum(connection.scalar(reviewed.where(review_items.c.id.in_(some))) or 0 for some in chunks(items))
    if count and not force:
        raise CorrectionsError(count)


def _jobs_of(connection: Connection, found: _Targets) -> set[str]:
    """A row that took its result from an earlier job has that review item, and no run."""
    job_ids: set[str] = set()
    for column, values in ((job_rows.c.run_id, found.ids), (job_rows.c.review_item, found.items)):
        for some in chunks(values):
            job_ids.update(connection.scalars(select(job_rows.c.job).where(column.in_(some))))
    return job_ids


def _is_about(task: Row[Any], ids: set[str]) -> bool:
    return not ids.isdisjoint(runs_named_in(task))


def _holds_rows_of(task: Row[Any], job_ids: set[str]) -> bool:
    """The task that began a job held all of its texts, up to release 49ce040."""
    return task.status == "SUCCESS" and '"rows":[' in task.inputs and _is_about(task, job_ids)


def _delete_rows(connection: Connection, job: str, found: _Targets | None) -> None:
    """Those of what was found, or all, with the files that no other row needs. A job with no rows left goes too."""
    user = connection.scalar(select(jobs.c.user).filter_by(id=job))
    rows = connection.execute(select(*job_rows.c["number", "run_id", "review_item", "upload"]).filter_by(job=job))
    chosen = [row for row in rows if found is None or row.run_id in found.ids or row.review_item in found.items]
    for numbers in chunks([row.number for row in chosen]):
        connection.execute(delete(job_rows).where(job_rows.c.job == job, job_rows.c.number.in_(numbers)))
    for digests in chunks({row.upload for row in chosen if row.upload}):
        delete_unused(connection, uploads.c.user == user, uploads.c.digest.in_(digests))
    connection.execute(delete(jobs).where(jobs.c.id == job, ~exists().where(job_rows.c.job == job)))


def _delete_runs(connection: Connection, found: _Targets) -> int:
    tombstones.add(connection, [run.id for run in found.runs.values() if run.status == "running"])
    quoting = {id for run in found.runs.values() for id in _delete_turn(connection, run)}
    _delete_mistakes(connection, found.items)
    for some in chunks(found.items):
        delete_items(connection, review_items.c.id.in_(some))
    for some in chunks(found.ids | quoting):
        delete_traces(connection, some)
    for some in chunks(found.ids):
        connection.execute(delete(approvals).where(approvals.c.run_id.in_(some)))
        connection.execute(delete(cache).where(cache.c.run_id.in_(some)))
        connection.execute(delete(snapshots).where(snapshots.c.kind != CONVERSATION, snapshots.c.id.in_(some)))
        # The key stays: it is what keeps the act from being repeated.
        connection.execute(update(effects).where(effects.c.run_id.in_(some)).values(arguments=None, outcome=None))
    pages.sweep(connection)
    return len(found.runs.keys() | quoting)


def _delete_turn(connection: Connection, run: Row[Any]) -> list[str]:
    """Take an agent's turn out of its conversation. Returns the later runs, whose prompts repeat it."""
    conversation, turn = _turn_of(run)
    if conversation is None:
        return []
    own = select(snapshots).filter_by(user=run.user or "")
    saved = own.where((snapshots.c.kind == PAUSED) | (snapshots.c.id == conversation))
    for one in connection.execute(saved).all():
        same = (snapshots.c.kind == one.kind, snapshots.c.user == one.user, snapshots.c.id == one.id)
        if one.kind == CONVERSATION:
            kept = [exchange for exchange in one.payload or [] if exchange["id"] != turn]
            connection.execute((update(snapshots).values(payload=kept) if kept else delete(snapshots)).where(*same))
        elif isinstance(one.payload, dict) and one.payload.get("conversation") == conversation:
            # A paused turn reads its history again when it goes on.
            connection.execute(update(snapshots).where(*same).values(payload=one.payload | {"history": []}))
    names_it = type_coerce(runs.c.body, Text).contains(f'"conversation":{encode(conversation)}', autoescape=True)
    later = select(runs.c.id).where(runs.c.user == run.user, runs.c.started_at > run.started_at, names_it)
    return list(connection.scalars(later))


def _delete_mistakes(connection: Connection, items: Collection[str]) -> None:
    """The report of a learnt extractor shows the beginnings of the reviewed texts that it got wrong."""
    learnt = [one for one in connection.execute(select(extractors)) if one.details.get("report")]
    if not learnt:
        return
    texts = []
    for some in chunks(items):
        for item in connection.execute(select(review_items).where(review_items.c.id.in_(some))):
            parts = (item.payload, item.resolution)
            texts += [part["text"] for part in parts if isinstance(part, dict) and isinstance(part.get("text"), str)]
    for one in learnt:
        report = one.details["report"]
        kept = [shown for shown in report["mistakes"] if not any(text.startswith(shown["text"]) for text in texts)]
        details = one.details | {"report": report | {"mistakes": kept}}
        connection.execute(update(extractors).filter_by(name=one.name).values(details=details))
