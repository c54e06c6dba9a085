"""A batch's closing summary, and whether to show it."""

from collections.abc import Iterable
from dataclasses import dataclass

from workflows.batch.row import BatchRow
from workflows.core.settings import is_interactive


@dataclass
class BatchSummary:
    rows: int = 0
    failed: int = 0
    for_review: int = 0
    waiting: int = 0
    first_error: str | None = None
    escalated: int = 0
    is_cascade: bool = False

    @classmethod
    def of(cls, rows: Iterable[BatchRow], is_cascade: bool = False) -> "BatchSummary":
        summary = cls(is_cascade=is_cascade)
        for row in rows:
            summary.rows += 1
            summary.escalated += row.escalated_from is not None
            if row.error is not None:
                summary.failed += 1
                summary.first_error = summary.first_error or _named(row.id, row.error)
            elif row.waiting:
                summary.waiting += 1
            elif row.needs_review:
                summary.for_review += 1
        return summary

    def __str__(self) -> str:
        ok = self.rows - self.failed - self.for_review - self.waiting
        words = f"{self.rows:,} row{'s' * (self.rows != 1)}: {ok:,} ok, {self.for_review:,} for review, "
        if self.waiting:
            words += f"{self.waiting:,} waiting for an answer, "
        words += f"{self.failed:,} failed"
        if self.is_cascade:
            words += f"; {self.escalated:,} ({self.escalated / (self.rows or 1):.0%}) went to the larger model"
        return words


def shows_progress(asked: bool | None) -> bool:
    """Unless the caller says, only in a terminal or a notebook."""
    return is_interactive() if asked is None else asked


def _named(id: object, error: str) -> str:
    """A file's error begins with its name already."""
    return error if error.startswith(f"{id} ") else f"{id}: {error}"
