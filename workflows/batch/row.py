"""BatchRow: what became of one input."""

from typing import Any, Generic

from pydantic import Field
from typing_extensions import TypeVar

from workflows.core.errors import InputError
from workflows.core.records import Attempt
from workflows.extract.result import Extraction, ExtractionError
from workflows.runs.errors import ConflictError

T = TypeVar("T", default=Any)


class BatchRow(Extraction[T], Generic[T]):
    """The outcome for one text of a batch: an Extraction with an `id`, or an `error` and a `value` of None."""

    id: Any = None
    """The text's label in a Series, a file's path, or else its position from 0."""
    file: str | None = Field(default=None, repr=False)
    """The file that the text was read from."""
    error: str | None = None
    """Why the row has no value."""
    rejected: list[Attempt] = Field(default_factory=list, repr=False)
    """Every reply of a row that ran out of attempts, with its errors."""
    waiting: list[str] = Field(default_factory=list, repr=False)
    """If the row's run waits for a person, the review items of its questions. It has no value yet."""
    value_schema: dict[str, Any] | None = Field(default=None, repr=False)
    """For a workflow of your own: the JSON Schema of this row's value."""
    value_class: str | None = Field(default=None, repr=False)
    """For a workflow of your own: the name of the value's Pydantic class."""
    corrected: list[str] | None = Field(default=None, repr=False)
    """If a reviewer has settled the value, the pointers of what they changed."""
    overruled: list[str] = Field(default_factory=list, repr=False)
    """The quoted values that are the reviewer's and not the text's."""
    before: dict[str, Any] = Field(default_factory=dict, repr=False)
    """What the reviewer's decision replaced, so that it can be undone."""
    exception: Any = Field(default=None, exclude=True, repr=False)
    """The exception behind `error`. A Batch does not keep it."""

    def _repr_html_(self) -> str:
        from workflows.draw.notebook import error_html

        if self.error is None:
            return super()._repr_html_()
        return error_html(self.error, self.text, self.rejected, None)


_EMPTY = BatchRow(value=None).model_dump(exclude={*Extraction.model_fields, "id", "error"})
"""The fields that most rows leave empty, and that are then not stored."""


def failed_row(id: Any, error: str) -> BatchRow:
    return BatchRow(value=None, id=id, error=error, needs_review=True)


def is_final(row: BatchRow) -> bool:
    """Whether another try would end the same way. A failure of the model or the machine may pass."""
    if row.waiting or isinstance(row.exception, ConflictError):
        return False
    if isinstance(row.exception, InputError):
        return bool(row.text)  # A file that gave no text may do so once OCR is installed, and costs little to try.
    return row.exception is None or isinstance(row.exception, ExtractionError)


def record_of(row: BatchRow) -> dict[str, Any]:
    """The row as JSON data, as a checkpoint stores it. `BatchRow.model_validate` reads that back."""
    record = {"id": row.id} | row.model_dump(mode="json", exclude={"id": True, "rejected": {"__all__": {"data"}}})
    return {name: one for name, one in record.items() if name not in _EMPTY or one != _EMPTY[name]}
