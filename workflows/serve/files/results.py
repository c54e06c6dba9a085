"""A job's results with the reviewers' corrections in them: as records, as rows for the page, and as a file."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from workflows.batch.corrections import WITH_A_VALUE, corrected
from workflows.batch.own.results import table_shape
from workflows.batch.row import BatchRow, failed_row
from workflows.batch.tables.columns import Columns
from workflows.batch.tables.output import printed
from workflows.batch.tables.writing import write_table
from workflows.core import pointer
from workflows.core.errors import InputError
from workflows.runs.store import Store
from workflows.runs.store.jobs import JobRow
from workflows.runs.store.review import UNLISTED
from workflows.serve.files.cells import cells_of
from workflows.serve.settings import MAX_JOB_TEXTS
from workflows.serve.tasks.jobs import queue_for_review, review_options, text_of
from workflows.shape.kinds import shape_of
from workflows.shape.shape import Shape

_TEXT_CHARACTERS = 2000
RowState = Literal["valid", "needs_review", "failed", "accepted", "corrected", "retried", "dismissed"]


class TableRowResponse(BaseModel):
    number: int = Field(description="Its position in the job, from 0.")
    id: int | str
    file: str | None
    line: int | None = Field(description="Where the row stands in its file.")
    text: str = Field(description=f"The first {_TEXT_CHARACTERS:,} characters of a table's text.")
    values: list[Any] = Field(description="One for each of `fields`.")
    confidence: float | None = Field(description="That of its least sure field.")
    state: RowState
    is_queued: bool = Field(description="Whether it waits in the review queue.")
    marked: list[int] = Field(description="The positions in `values` that are doubtful, or that a reviewer changed.")
    error: str | None


class TableResponse(BaseModel):
    fields: list[str]
    rows: list[TableRowResponse]


class JobResults:
    """Raises NotFoundError unless the job is the user's. `default` is for a job that noted no schema."""

    def __init__(self, store: Store, id: str, user: str, default: Shape[Any]) -> None:
        self._store, self._user, self._default = store, user, default
        self.job = store.jobs.get(id, user)
        self._options, self._details = store.jobs.settings(id)

    @cached_property
    def shape(self) -> Shape[Any]:
        if "workflow" in self._options:
            return table_shape(
                _result_of(row) for row in self._store.jobs.rows(self.job.id, 0, MAX_JOB_TEXTS) if row.record
            )
        return shape_of(self._details.get("schema", self._options.get("schema", self._default)))

    def rows(self, start: int = 0, count: int = MAX_JOB_TEXTS) -> Iterator[tuple[JobRow, BatchRow]]:
        """Those that are done."""
        rows = self._store.jobs.rows(self.job.id, start, count)
        return ((row, self._corrected(row)) for row in rows if row.record is not None)

    def text(self, row: JobRow) -> str | None:
        return text_of(self._store, self._user, row.item)

    def table(self, start: int) -> TableResponse:
        columns = Columns(self.shape)
        return TableResponse(fields=list(columns.places), rows=[_table_row(columns, *one) for one in self.rows(start)])

    def write(self, path: Path) -> None:
        """A row that is not done stays in the table, and says so."""
        rows = self._store.jobs.rows(self.job.id, 0, MAX_JOB_TEXTS)
        why = "This row is not done yet."
        if self.job.status == "cancelled":
            why = "The job was cancelled before this row."
        table = [
            (cells_of(row.item), self._corrected(row) if row.record else failed_row(row.item["id"], why))
            for row in rows
        ]
        write_table(path, self.shape, table, {name: None for cells, _ in table for name in cells})

    def send_to_review(self, numbers: Sequence[int], *, waits: bool = True) -> list[str | None]:
        """Each row's item, which is made if it has none. None for a row that is not done or has no text.

        Without `waits`, a new item is only for a look at its row, and is not listed in the queue.
        """
        start = min(numbers)
        rows = {row.number: row for row in self._store.jobs.rows(self.job.id, start, max(numbers) + 1 - start)}
        if missing := [number for number in numbers if number not in rows]:
            raise InputError(f"The job has no row {missing[0]}.")
        return [self._item_for(rows[number], waits) for number in numbers]

    def _item_for(self, row: JobRow, waits: bool) -> str | None:
        if row.review_item is not None and row.review_status is not None:
            if waits and row.review_status == UNLISTED:
                self._store.review.enlist(row.review_item)
            return row.review_item
        text = self.text(row)
        if row.record is None or (text is None and "upload" not in row.item):
            return None
        options = review_options(self._options, {"schema": self.shape.json_schema})
        status = "open" if waits else UNLISTED
        id = queue_for_review(
            self._store, (self.job.id, row.number), _result_of(row), text, self._user, options, status
        )
        self._store.jobs.link(self.job.id, row.number, id)
        return id

    def _corrected(self, row: JobRow) -> BatchRow:
        """Nobody has vouched for a value that was dismissed, so a doubtful one stays flagged."""
        result = _result_of(row)
        result.needs_review |= row.review_status == "open"
        if row.review_item is not None and row.review_status in WITH_A_VALUE:
            return corrected(result, self._store.review.get(row.review_item))
        return result


def response_fields(row: JobRow, result: BatchRow) -> dict[str, Any]:
    return printed(result) | {"overruled": result.overruled, "review_status": _decision(row, result)}


def _result_of(row: JobRow) -> BatchRow:
    return BatchRow.model_validate(row.record)


def _decision(row: JobRow, result: BatchRow) -> Any:
    if row.review_status in WITH_A_VALUE or (row.review_status == "dismissed" and result.needs_review):
        return row.review_status
    return None


def _table_row(columns: Columns, row: JobRow, result: BatchRow) -> TableRowResponse:
    *values, confidence, _, error = columns.cells(result)
    marks = [one.pointer for one in result.review_reasons] + (result.corrected or [])
    places = enumerate(columns.places.values())
    return TableRowResponse(
        number=row.number,
        id=row.item["id"],
        file=row.item.get("file"),
        line=row.item.get("line"),
        text=row.item.get("text", "")[:_TEXT_CHARACTERS],
        values=values,
        confidence=confidence,
        state=_decision(row, result) or ("failed" if error else "needs_review" if result.needs_review else "valid"),
        is_queued=row.review_status == "open",
        marked=[at for at, place in places if any(pointer.within(mark, place) for mark in marks)],
        error=error,
    )
