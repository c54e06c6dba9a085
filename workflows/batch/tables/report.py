"""A batch as one report. Rows go to the file as they come; the page shows a hundred at a time."""

import heapq
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from workflows.batch.row import BatchRow
from workflows.core.records import lowest_confidence
from workflows.render.attempts import attempts_of_error
from workflows.render.environment import render, stream, write_page

_NOTEBOOK_ROWS = 10


class RowView:
    def __init__(self, row: BatchRow) -> None:
        self.record = row
        self.attempts = attempts_of_error(row.rejected, None)
        self.confidence = lowest_confidence(row)
        self.notes = "; ".join(map(str, row.review_reasons or row.faults))
        """Why the row is for review, or what had to be fixed."""
        self.earlier_errors = "\n".join(
            map(str, [*row.faults, *(error for one in self.attempts for error in one.errors)])
        )
        """They can be searched for, although they are shown only in the open row."""

    @property
    def status(self) -> str:
        if self.record.error is not None:
            return "failed"
        return "review" if self.record.needs_review else "fixed" if self.record.was_fixed else "ok"


def draw_batch(rows: Iterable[BatchRow], path: str | os.PathLike[str]) -> Path:
    return write_page(stream("batch.html", rows=map(RowView, rows)), path)


def batch_html(rows: Iterable[BatchRow]) -> str:
    """For a notebook: the counts, and the rows that most need a look."""
    counts: Counter[str] = Counter()

    def counted() -> Iterator[RowView]:
        for row in map(RowView, rows):
            counts[row.status] += 1
            yield row

    def urgency(row: RowView) -> tuple[bool, bool, float]:
        return row.status != "failed", row.status != "review", 2 if row.confidence is None else row.confidence

    return render("notebook/batch.html", rows=heapq.nsmallest(_NOTEBOOK_ROWS, counted(), key=urgency), counts=counts)
