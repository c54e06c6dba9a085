"""A batch's closing summary."""

from collections.abc import Iterable
from dataclasses import dataclass

from workflows.extract.batch.item import Record


@dataclass
class Tally:
    rows: int = 0
    failed: int = 0
    for_review: int = 0
    first_error: str | None = None

    @classmethod
    def of(cls, records: Iterable[Record]) -> "Tally":
        tally = cls()
        for record in records:
            tally.rows += 1
            if record["error"] is not None:
                tally.failed += 1
                tally.first_error = tally.first_error or _named(record["id"], record["error"])
            elif record["needs_review"]:
                tally.for_review += 1
        return tally

    def __str__(self) -> str:
        return (
            f"{self.rows:,} row{'s' * (self.rows != 1)}: {self.rows - self.failed - self.for_review:,} ok, "
            f"{self.for_review:,} for review, {self.failed:,} failed"
        )


def _named(id: object, error: str) -> str:
    """A file's error begins with its name already."""
    return error if error.startswith(f"{id} ") else f"{id}: {error}"
