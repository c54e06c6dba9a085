"""A batch as one report. Rows go to the file as they come; the page shows a hundred at a time."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workflows.core.records import Attempt, ExtractionRecord
from workflows.render.attempts import AttemptView, attempts_of_error
from workflows.render.environment import stream, write_page
from workflows.render.marks import lowest_confidence


@dataclass(frozen=True)
class RowView:
    id: str
    record: ExtractionRecord
    error: str | None
    attempts: list[AttemptView]
    file: str = ""
    """The row's file, if that is not its id."""

    @property
    def notes(self) -> str:
        """Why the row is for review, or what had to be fixed."""
        return "; ".join(map(str, self.record.review_reasons or self.record.faults))

    @property
    def earlier_errors(self) -> str:
        """They can be searched for, although they are shown only in the open row."""
        return "\n".join(map(str, [*self.record.faults, *(error for one in self.attempts for error in one.errors)]))

    @property
    def confidence(self) -> float | None:
        return lowest_confidence(self.record)

    @property
    def status(self) -> str:
        if self.error is not None:
            return "failed"
        return "review" if self.record.needs_review else "fixed" if self.record.was_fixed else "ok"


def draw_batch(records: Iterable[Mapping[str, Any]], path: str | os.PathLike[str]) -> Path:
    """Write a report on `records`, each an ExtractionRecord's fields with an "id" and an "error"."""
    return write_page(stream("batch.html", rows=rows_of(records)), path)


def rows_of(records: Iterable[Mapping[str, Any]]) -> Iterator[RowView]:
    for number, fields in enumerate(records, 1):
        # A failed row has null for what it lacks.
        record = ExtractionRecord.model_validate({name: value for name, value in fields.items() if value is not None})
        error = fields.get("error")
        attempts = attempts_of_error([Attempt.model_validate(attempt) for attempt in fields.get("rejected", ())], None)
        id, file = str(fields.get("id", number)), str(fields.get("file") or "")
        yield RowView(id, record, None if error is None else str(error), attempts, "" if file == id else file)
