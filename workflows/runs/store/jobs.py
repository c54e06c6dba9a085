"""The server's batch jobs: their texts, and each one's record once it has one."""

import time
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, bindparam, delete, exists, func, select, update

from workflows.runs.errors import ConflictError, NotFoundError
from workflows.runs.store.database import Database, insert
from workflows.runs.store.deleting import tombstones
from workflows.runs.store.deleting.by_id import delete_job
from workflows.runs.store.tables import extractors, job_rows, jobs, review_items, uploads
from workflows.runs.store.uploads import add_upload, delete_unused

_EARLIER_JOBS = 200


class Job(BaseModel):
    id: str
    status: Literal["running", "done", "cancelled"]
    total: int
    succeeded: int
    failed: int
    created_at: float
    name: str | None = Field(default=None, description="That of its first file.")
    files: int = 0
    extractor: str | None = None
    schema_name: str | None = Field(default=None, description="Its schema's name, or else its fields.")


class JobRow(NamedTuple):
    number: int
    item: dict[str, Any]
    record: dict[str, Any] | None
    review_item: str | None
    review_status: str | None
    """None if the row has no review item, or if that has been deleted."""


class WaitingRow(NamedTuple):
    number: int
    options: dict[str, Any]
    """The job's."""
    item: dict[str, Any]


class RowOrigin(NamedTuple):
    job: str
    user: str
    item: dict[str, Any]


class Jobs:
    """A job is seen by its user alone."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def create(
        self,
        id: str,
        user: str,
        options: dict[str, Any],
        items: Sequence[Any],
        details: dict[str, Any] | None = None,
        files: Iterable[bytes] = (),
    ) -> None:
        """Commit the job with its uploaded files. If `id` exists or has been deleted, nothing changes."""
        job = {"id": id, "user": user, "options": options, "details": details, "created_at": time.time()}
        rows = [{"number": at, "item": item, "upload": item.get("upload")} for at, item in enumerate(items)]
        with self._database.writing() as connection:
            if tombstones.among(connection, [id]):
                return
            if connection.execute(insert(connection, jobs).on_conflict_do_nothing().returning(jobs.c.id), job).first():
                _require_extractor(connection, options)
                connection.execute(job_rows.insert().values(job=id, status="waiting"), rows)
                for data in files:
                    add_upload(connection, user, data)

    def take_reviewed_rows(self, id: str) -> None:
        """Give each row the result and the review item that the user's earlier jobs have for its text or file.

        A reviewer's value stands for any job of the same schema. A result that still waits, or was dismissed, stands
        only if the options are the same too: another model may do better.
        """
        with self._database.writing() as connection:
            if not (earlier := _reviewed_before(connection, id)):
                return
            waiting = connection.execute(select(*job_rows.c["number", "item"]).filter_by(job=id).where(_IS_WAITING))
            changes = []
            for number, item in waiting.all():
                if found := earlier.get(_input_of(item)):
                    record = found.record | {"id": item["id"], "run_id": None}  # The run is the other job's.
                    change = {"status": found.status, "record": record, "review_item": found.review_item}
                    changes.append({"id": id, "position": number, "run_id": None, **change})
            if changes:
                connection.execute(_FINISH, changes)

    def get(self, id: str, user: str) -> Job:
        if not (found := self._find(jobs.c.id == id, jobs.c.user == user, limit=1)):
            raise NotFoundError(f"There is no job {id}.")
        return found[0]

    def latest(self, user: str, limit: int) -> list[Job]:
        return self._find(jobs.c.user == user, limit=limit)

    def cancel(self, id: str, user: str) -> None:
        """A job that has ended stays as it is."""
        self._database.write(update(jobs).filter_by(id=id, user=user).where(_IS_OPEN).values(cancelled_at=time.time()))

    def next_waiting(self, id: str, start: int, step: int) -> WaitingRow | None:
        """The first of the rows `start`, `start + step` and so on that has no record, unless the job is cancelled."""
        row = self._database.read(_NEXT_WAITING, {"id": id, "start": start, "step": step}).first()
        return None if row is None else WaitingRow._make(row)

    def finish(self, id: str, number: int, record: dict[str, Any]) -> bool:
        """False if the row has been deleted, or has a record already: its first record stands."""
        change = _columns_for(record) | {"run_id": record.get("run_id")}
        return bool(self._database.write(_FINISH, {"id": id, "position": number, **change}))

    def replace(self, run_id: str, record: dict[str, Any]) -> None:
        """Give the row whose run had waited for a person, if there is one, the record with which that run went on."""
        with self._database.writing() as connection:
            if item := connection.scalar(select(job_rows.c.item).filter_by(run_id=run_id)):
                change = _columns_for(record | {"id": item["id"]})
                connection.execute(update(job_rows).filter_by(run_id=run_id).values(change))

    def link(self, id: str, number: int, review_item: str) -> None:
        self._database.write(update(job_rows).filter_by(job=id, number=number).values(review_item=review_item))

    def settings(self, id: str) -> tuple[dict[str, Any], dict[str, Any]]:
        """The job's options and details."""
        row = self._database.read(select(jobs.c.options, jobs.c.details).filter_by(id=id)).first()
        return ({}, {}) if row is None else (row.options, row.details or {})

    def rows(self, id: str, start: int, count: int) -> list[JobRow]:
        """`count` rows from `start` on, in input order."""
        query = select(*job_rows.c["number", "item", "record", "review_item"], review_items.c.status)
        query = query.outerjoin(review_items, review_items.c.id == job_rows.c.review_item)
        query = query.where(job_rows.c.job == id, job_rows.c.number.between(start, start + count - 1))
        return [JobRow._make(row) for row in self._database.read(query.order_by(job_rows.c.number))]

    def origins(self, items: Sequence[str]) -> dict[str, RowOrigin]:
        """The row that each of these review items is about, if it is about one."""
        query = select(job_rows.c.review_item, jobs.c.id, jobs.c.user, job_rows.c.item)
        query = query.join(jobs, job_rows.c.job == jobs.c.id).where(job_rows.c.review_item.in_(items))
        return {row[0]: RowOrigin._make(row[1:]) for row in self._database.read(query)}

    def delete(self, id: str, user: str, *, force: bool = False) -> None:
        """With its runs, review items and files. Without `force`, reviewers' work in it raises CorrectionsError."""
        delete_job(self._database, id, user, force=force)

    def backlog(self, user: str | None = None) -> int:
        """How many rows are still to be done: of one user's jobs, or of everyone's."""
        query = select(func.count()).select_from(job_rows).join(jobs, job_rows.c.job == jobs.c.id)
        query = query if user is None else query.where(jobs.c.user == user)
        return self._database.read(query.where(_IS_WAITING, jobs.c.cancelled_at.is_(None))).scalar() or 0

    def _find(self, *conditions: ColumnElement[bool], limit: int) -> list[Job]:
        query = select(*jobs.c["id", "created_at", "cancelled_at", "details"]).where(*conditions)
        with self._database.reading() as connection:
            found = connection.execute(query.order_by(jobs.c.created_at.desc()).limit(limit)).all()
            return [_counted(connection, row) for row in found]


_IS_WAITING = job_rows.c.status == "waiting"
_IS_OPEN = jobs.c.cancelled_at.is_(None) & exists().where(job_rows.c.job == jobs.c.id, _IS_WAITING)
# These run for every row, and building a statement takes longer than running it.
_NEXT_WAITING = (
    select(job_rows.c.number, jobs.c.options, job_rows.c.item)
    .join(jobs, job_rows.c.job == jobs.c.id)
    .where(job_rows.c.job == bindparam("id"), jobs.c.cancelled_at.is_(None), _IS_WAITING)
    .where(job_rows.c.number >= bindparam("start"), (job_rows.c.number - bindparam("start")) % bindparam("step") == 0)
    .order_by(job_rows.c.number)
    .limit(1)
)
_FINISH = update(job_rows).where(
    job_rows.c.job == bindparam("id"), job_rows.c.number == bindparam("position"), _IS_WAITING
)


def is_extractor_in_use(connection: Connection, id: str) -> bool:
    running = connection.scalars(select(jobs.c.options).where(_IS_OPEN))
    return any(options.get("extractor", {}).get("id") == id for options in running)


def _columns_for(record: dict[str, Any]) -> dict[str, Any]:
    status = "succeeded" if record["error"] is None else "failed"
    return {"status": status, "record": record, "review_item": record.get("review_item")}


def _require_extractor(connection: Connection, options: dict[str, Any]) -> None:
    wanted = options.get("extractor")
    if wanted is not None and connection.scalar(select(extractors.c.id).filter_by(id=wanted["id"])) is None:
        raise ConflictError(f'The extractor "{wanted["name"]}" has been deleted.')


def _reviewed_before(connection: Connection, id: str) -> dict[tuple[Any, ...], Any]:
    """The earlier jobs' rows that stand for this job too, by their input. The latest decision on a value wins."""
    job = connection.execute(select(jobs).filter_by(id=id)).first()
    if job is None or "workflow" in job.options:  # A user's workflow may have side effects.
        return {}
    others = select(jobs).where(jobs.c.user == job.user, jobs.c.id != id).order_by(jobs.c.created_at.desc())
    same_options = {
        other.id: other.options == job.options
        for other in connection.execute(others.limit(_EARLIER_JOBS))
        if (other.details or {}).get("schema") == job.details["schema"] and "workflow" not in other.options
    }
    query = select(job_rows, review_items.c.status.label("decision"))
    query = query.join(review_items, review_items.c.id == job_rows.c.review_item)
    query = query.where(job_rows.c.job.in_(same_options)).order_by(review_items.c.settled_at.nulls_first())
    undecided = {}
    decided = {}
    for row in connection.execute(query):
        if row.decision in ("accepted", "corrected", "retried"):
            decided[_input_of(row.item)] = row
        elif same_options[row.job] and row.status == "succeeded":
            undecided[_input_of(row.item)] = row
    return undecided | decided


def _input_of(item: dict[str, Any]) -> tuple[Any, ...]:
    return item.get("text"), item.get("upload"), item.get("encoding"), item.get("error")


def _counted(connection: Connection, job: Any) -> Job:
    query = select(job_rows.c.status, func.count()).filter_by(job=job.id).group_by(job_rows.c.status)
    counts = {row[0]: row[1] for row in connection.execute(query)}
    return Job(
        id=job.id,
        status="cancelled" if job.cancelled_at else "running" if "waiting" in counts else "done",
        total=sum(counts.values()),
        succeeded=counts.get("succeeded", 0),
        failed=counts.get("failed", 0),
        created_at=job.created_at,
        **(job.details or {}),
    )


def prune(connection: Connection, before: float) -> None:
    """Delete the jobs that began before then and have ended, with their files."""
    connection.execute(delete(jobs).where(jobs.c.created_at < before, ~_IS_OPEN))
    connection.execute(delete(job_rows).where(job_rows.c.job.not_in(select(jobs.c.id))))
    delete_unused(connection, uploads.c.created_at < before)
