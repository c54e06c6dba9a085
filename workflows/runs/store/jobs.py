"""The server's batch jobs: their texts, and each one's record once it has one."""

import time
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, delete, exists, func, select, update

from workflows.runs.errors import NotFoundError
from workflows.runs.store.database import Database, insert
from workflows.runs.store.tables import job_rows, jobs


class Job(BaseModel):
    id: str
    status: Literal["running", "done", "cancelled"]
    total: int
    succeeded: int
    failed: int
    created_at: float


class Jobs:
    """A job is seen by its user alone."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, id: str, user: str, options: dict[str, Any], items: Sequence[Any]) -> None:
        """If `id` exists, nothing changes."""
        with self._database.writing() as connection:
            query = insert(connection, jobs).values(id=id, user=user, options=options, created_at=time.time())
            if connection.execute(query.on_conflict_do_nothing().returning(jobs.c.id)).first():
                rows = [{"job": id, "number": at, "status": "waiting", "item": item} for at, item in enumerate(items)]
                connection.execute(job_rows.insert(), rows)

    def get(self, id: str, user: str) -> Job:
        if not (found := self._find(jobs.c.id == id, jobs.c.user == user, limit=1)):
            raise NotFoundError(f"There is no job {id}.")
        return found[0]

    def latest(self, user: str, limit: int) -> list[Job]:
        return self._find(jobs.c.user == user, limit=limit)

    def cancel(self, id: str, user: str) -> None:
        """A job that has ended stays as it is."""
        with self._database.writing() as connection:
            connection.execute(
                update(jobs).filter_by(id=id, user=user).where(_IS_OPEN).values(cancelled_at=time.time())
            )

    def waiting(self, id: str, number: int) -> tuple[dict[str, Any], Any] | None:
        """The job's options and the row's item, unless the row has a record or the job is cancelled."""
        query = select(jobs.c.options, job_rows.c.item).join(job_rows, job_rows.c.job == jobs.c.id)
        query = query.where(jobs.c.id == id, jobs.c.cancelled_at.is_(None), job_rows.c.number == number, _IS_WAITING)
        with self._database.reading() as connection:
            row = connection.execute(query).first()
        return None if row is None else (row.options, row.item)

    def finish(self, id: str, number: int, record: dict[str, Any]) -> None:
        """A row's first record stands."""
        status = "succeeded" if record["error"] is None else "failed"
        query = update(job_rows).filter_by(job=id, number=number).where(_IS_WAITING)
        with self._database.writing() as connection:
            connection.execute(query.values(status=status, record=record))

    def records(self, id: str, start: int, count: int) -> list[dict[str, Any]]:
        """Those that there are among `count` rows from `start` on, in input order."""
        query = select(job_rows.c.record).where(job_rows.c.job == id, ~_IS_WAITING).order_by(job_rows.c.number)
        with self._database.reading() as connection:
            return list(connection.scalars(query.where(job_rows.c.number.between(start, start + count - 1))))

    def backlog(self, user: str | None = None) -> int:
        """How many rows are still to be done: of one user's jobs, or of everyone's."""
        query = select(func.count()).select_from(job_rows).join(jobs, job_rows.c.job == jobs.c.id)
        query = query if user is None else query.where(jobs.c.user == user)
        with self._database.reading() as connection:
            return connection.scalar(query.where(_IS_WAITING, jobs.c.cancelled_at.is_(None))) or 0

    def _find(self, *conditions: ColumnElement[bool], limit: int) -> list[Job]:
        query = select(jobs.c.id, jobs.c.created_at, jobs.c.cancelled_at).where(*conditions)
        with self._database.reading() as connection:
            found = connection.execute(query.order_by(jobs.c.created_at.desc()).limit(limit)).all()
            return [_counted(connection, row) for row in found]


_IS_WAITING = job_rows.c.status == "waiting"
_IS_OPEN = jobs.c.cancelled_at.is_(None) & exists().where(job_rows.c.job == jobs.c.id, _IS_WAITING)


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
    )


def prune(connection: Connection, before: float) -> None:
    """Delete the jobs that began before then and have ended."""
    connection.execute(delete(jobs).where(jobs.c.created_at < before, ~_IS_OPEN))
    connection.execute(delete(job_rows).where(job_rows.c.job.not_in(select(jobs.c.id))))
