"""Runs and their steps. Writing is best effort and in the background; reading sees what still waits."""

import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

from pydantic import BaseModel
from sqlalchemy import (
    ColumnElement,
    Connection,
    Executable,
    Text,
    delete,
    or_,
    select,
    tuple_,
    type_coerce,
    update,
)

from workflows.core import pointer
from workflows.core.trace import RunStatus, StepRecord
from workflows.runs.errors import NotFoundError
from workflows.runs.journal import rows as journal_rows
from workflows.runs.run_record import RunRecord
from workflows.runs.store import pages
from workflows.runs.store.database import Database, insert
from workflows.runs.store.deleting import tombstones
from workflows.runs.store.snapshots import PAUSED
from workflows.runs.store.tables import encode, runs, snapshots, steps
from workflows.runs.store.writer import PendingWrite, Writer

_RUN_COLUMNS = {"id", "workflow", "user", "status", "started_at", "ended_at", "checkpoint", "first_run", "parent"}
_STEP_COLUMNS = {"name", "status", "started_at", "seconds"}
_SHARED = ("options", "graph")
_TEXT_FIELDS = ("text", "context", "message", "question")
# The process that was left may say its last word after another has gone on.
_IS_CURRENT = runs.c.status != "resumed"
_STORED_STEPS = select(steps.c.run_id, steps.c.number, steps.c.started_at, steps.c.status)


class RunSummary(BaseModel):
    id: str
    workflow: str
    user: str | None
    status: RunStatus
    started_at: float
    ended_at: float | None
    tokens: int
    preview: str
    """The beginning of the input's text."""


class Traces:
    """Where a method takes `user`, it sees only that user's runs; None sees everyone's."""

    def __init__(self, database: Database, writer: Writer) -> None:
        self._database, self._writer = database, writer
        self._last_cut: dict[str, tuple[Any, pages.Pages]] = {}
        self._run_upsert: Executable | None = None

    def save_later(self, run: RunRecord) -> None:
        """Write `run` soon, as it is by then."""
        self._writer.submit(("run", run.id), PendingWrite(self._write, run))

    def load(self, id: str, *, user: str | None = None) -> RunRecord:
        if (run := self._find(runs.c.id == id, *_owned(user))) is None:
            raise NotFoundError(f"There is no run {id} in {self._database.name}.")
        return run

    def left_at(self, workflow: str, checkpoint: float) -> RunRecord | None:
        """The run from which a context with this time stamp was saved."""
        return self._find(runs.c.workflow == workflow, runs.c.checkpoint == checkpoint)

    def family(self, first_run: str) -> list[str]:
        """The ids of this run, if it is stored, and of every rerun that descends from it."""
        self._writer.flush()
        if not self._database.exists:
            return []
        related = select(runs.c.id).where(or_(runs.c.id == first_run, runs.c.first_run == first_run))
        return list(self._database.read(related).scalars())

    def summaries(
        self,
        *,
        user: str | None = None,
        status: str | None = None,
        workflow: str | None = None,
        limit: int | None = 20,
        search: str = "",
        before: str | None = None,
    ) -> list[RunSummary]:
        """The newest first, or those older than the run `before`. A run inside another is shown only there.

        Each word of `search` must be in a run's id, its input or its result.
        """
        self._writer.flush()
        if not self._database.exists:
            return []
        query = select(*(runs.c[name] for name in RunSummary.model_fields)).where(*_owned(user))
        parents = runs.alias("parents")
        query = query.where(~select(parents.c.id).where(parents.c.id == runs.c.parent).exists())
        query = query.where(runs.c.status == status) if status else query
        query = query.where(runs.c.workflow.icontains(workflow, autoescape=True)) if workflow else query
        query = query.order_by(runs.c.started_at.desc(), runs.c.id.desc())
        with self._database.reading() as connection:
            if before is not None:
                started = connection.scalar(select(runs.c.started_at).where(runs.c.id == before, *_owned(user)))
                if started is None:
                    raise NotFoundError(f"There is no run {before}.")
                query = query.where(tuple_(runs.c.started_at, runs.c.id) < (started, before))
            if not (words := search.split()):
                return [RunSummary(**row) for row in connection.execute(query.limit(limit)).mappings()]
            # The database finds the words anywhere in a run's JSON, where they may be only keys or a traceback.
            query = query.add_columns(runs.c.body).where(*map(_holds, words)).execution_options(yield_per=200)
            with connection.execute(query) as rows:
                found = (row for row in rows.mappings() if _says(row["id"], row["body"], words))
                return [RunSummary(**row) for row in islice(found, limit)]

    def _find(self, *conditions: ColumnElement[bool]) -> RunRecord | None:
        self._writer.flush()
        if not self._database.exists:
            return None
        with self._database.reading() as connection:
            if (row := connection.execute(select(runs).where(*conditions)).mappings().first()) is None:
                return None
            saved = pages.PageReader(connection, f"run:{row['id']}")
            found = connection.execute(select(steps).where(steps.c.run_id == row["id"]).order_by("number")).mappings()
            all_steps = [{**step["body"], **{name: step[name] for name in _STEP_COLUMNS}} for step in found]
            journal = journal_rows.load(connection, row["id"])
        for call in (call for step in all_steps for call in step.get("calls", [])):
            call["messages"] = saved.value(call["messages"])
        run = {**row["body"], **{name: row[name] for name in _RUN_COLUMNS}, "steps": all_steps, "journal": journal}
        return RunRecord.model_validate(run | {name: saved.value(run[name]) for name in _SHARED})

    def _write(self, connection: Connection, changed: list[RunRecord]) -> None:
        """A few statements for all the runs, since a statement costs more than its rows."""
        deleted = tombstones.among(connection, [id for run in changed for id in (run.id, run.parent)])
        changed = [run for run in changed if deleted.isdisjoint([run.id, run.parent])]
        if not changed:
            return
        saved = {run.id: [self._cut(name, getattr(run, name)) for name in _SHARED] for run in changed}
        rows = [_run_row(connection, run, saved[run.id]) for run in changed]
        ids = set(connection.scalars(self._upsert(connection), rows))
        written = [run for run in changed if run.id in ids]
        for run in written:
            if run.resumed_from is not None:
                _mark_resumed(connection, run.resumed_from, run.id)
        if new := [_step_row(id, number, step, saved[id]) for id, number, step in _unwritten(connection, written)]:
            connection.execute(insert(connection, steps).on_conflict_do_nothing(), new)
        journal_rows.save(connection, written)
        pages.save(connection, {f"run:{run.id}": saved[run.id] for run in written})

    def _upsert(self, connection: Connection) -> Executable:
        """Made once: building it takes longer than running it."""
        if self._run_upsert is None:
            query = insert(connection, runs)
            changes = dict(query.excluded.items())
            # A server that takes over a run begins it again under its id. The one that was left may still wake.
            is_latest = _IS_CURRENT & (runs.c.started_at <= query.excluded.started_at)
            upsert = query.on_conflict_do_update(index_elements=["id"], set_=changes, where=is_latest)
            self._run_upsert = upsert.returning(runs.c.id)
        return self._run_upsert

    def _cut(self, name: str, value: Any) -> pages.Pages:
        """The runs of a batch share one object, which is cut once."""
        last = self._last_cut.get(name)
        if last is None or last[0] is not value:
            data = value.model_dump() if isinstance(value, BaseModel) else value
            last = self._last_cut[name] = value, pages.cut(data)
        return last[1]


def _mark_resumed(connection: Connection, id: str, successor: str) -> None:
    left = connection.execute(select(runs.c.body, runs.c.ended_at).where(runs.c.id == id)).first()
    if left is not None and (left.body.get("resumed_as") is None or left.ended_at is None):
        changes = {"status": "resumed", "ended_at": left.ended_at or time.time()}
        connection.execute(
            update(runs).where(runs.c.id == id).values(body=left.body | {"resumed_as": successor}, **changes)
        )


def _holds(word: str) -> ColumnElement[bool]:
    written = encode(word)[1:-1]
    return or_(*(type_coerce(column, Text).icontains(written, autoescape=True) for column in (runs.c.id, runs.c.body)))


def _says(id: str, body: dict[str, Any], words: list[str]) -> bool:
    text = "\n".join([id, *map(str, _values(body))]).lower()
    return all(word.lower() in text for word in words)


def _values(body: dict[str, Any]) -> Iterator[Any]:
    """Of Tenon's own workflows, only the text, the answer and the value. Their options would match every run."""
    for data in (body.get("input", {}).get("data"), body.get("result")):
        own = [data[name] for name in (*_TEXT_FIELDS, "value") if name in data] if isinstance(data, dict) else []
        yield from (leaf for _, leaf in pointer.leaves(own or data) if leaf is not None)


def _is_saved(connection: Connection, id: str) -> bool:
    return bool(connection.scalar(select(snapshots.c.id).where(snapshots.c.kind == PAUSED, snapshots.c.id == id)))


def _unwritten(connection: Connection, changed: list[RunRecord]) -> Iterator[tuple[str, int, StepRecord]]:
    """The steps that the store lacks, after deleting those that it holds in an earlier state."""
    stored: defaultdict[str, set[tuple[int, float, str]]] = defaultdict(set)
    for row in connection.execute(_STORED_STEPS.where(steps.c.run_id.in_([run.id for run in changed]))):
        stored[row.run_id].add((row.number, row.started_at, row.status))
    for run in changed:
        present = dict(enumerate(list(run.steps)))
        final = {(number, step.started_at, step.status) for number, step in present.items() if step.status != "running"}
        if stale := [number for number, *_ in stored[run.id] - final]:
            connection.execute(delete(steps).where(steps.c.run_id == run.id, steps.c.number.in_(stale)))
        kept = {number for number, *_ in stored[run.id] & final}
        yield from ((run.id, number, step) for number, step in present.items() if number not in kept)


def _run_row(connection: Connection, run: RunRecord, shared: list[pages.Pages]) -> dict[str, Any]:
    row = {name: getattr(run, name) for name in _RUN_COLUMNS}
    if row["status"] == "cancelled" and run.outcome is None and _is_saved(connection, run.id):
        row |= {"status": "paused", "ended_at": None}  # It was only put away.
    body = run.model_dump(exclude={*_RUN_COLUMNS, *_SHARED, "steps"}, exclude_defaults=True)
    body |= {name: value[-1]["digest"] for name, value in zip(_SHARED, shared, strict=True)}
    usage = run.usage
    return row | {"body": body, "preview": _preview(run), "tokens": usage.prompt_tokens + usage.completion_tokens}


def _step_row(run_id: str, number: int, step: StepRecord, saved: list[pages.Pages]) -> dict[str, Any]:
    # The status is read first: if the step ends meanwhile, this row is a "running" one and is written again.
    row = {"status": step.status, "name": step.name, "started_at": step.started_at, "seconds": step.seconds}
    body = step.model_dump(exclude=_STEP_COLUMNS, exclude_defaults=True)
    for call in body.get("calls", []):
        saved.append(pages.cut(call.get("messages", [])))
        call["messages"] = saved[-1][-1]["digest"]
    return row | {"run_id": run_id, "number": number, "body": body}


def _preview(run: RunRecord) -> str:
    data = run.input.data if run.input else {}
    texts = [data.get(name) for name in _TEXT_FIELDS]
    texts += [leaf for _, leaf in pointer.leaves(data)] if not any(texts) else []
    return next((" ".join(text[:200].split())[:80] for text in texts if text and isinstance(text, str)), "")


def _owned(user: str | None) -> list[ColumnElement[bool]]:
    return [] if user is None else [runs.c.user == user]
