"""BatchRow: what became of one input."""

from typing import Any, Generic, TypeVar

from pydantic import Field

from workflows.batch.item import Record
from workflows.core.errors import InputError
from workflows.core.records import Attempt
from workflows.extract.result import Extraction, ExtractionError
from workflows.runs.errors import ConflictError
from workflows.shape.shape import Shape

T = TypeVar("T")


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
    exception: Any = Field(default=None, exclude=True, repr=False)
    """The exception behind `error`. A Batch does not keep it."""

    def _repr_html_(self) -> str:
        from workflows.draw.notebook import error_html

        if self.error is None:
            return super()._repr_html_()
        return error_html(self.error, self.text, self.rejected, None)


def is_final(row: BatchRow[Any]) -> bool:
    """Whether another try would end the same way. A failure of the model or the machine may pass."""
    if row.waiting or isinstance(row.exception, ConflictError):
        return False
    if isinstance(row.exception, InputError):
        return bool(row.text)  # A file that gave no text may do so once OCR is installed, and costs little to try.
    return row.exception is None or isinstance(row.exception, ExtractionError)


def record_of(row: BatchRow[Any]) -> Record:
    """The row as it is stored in a checkpoint or a job."""
    record = {"id": row.id} | row.model_dump(mode="json", exclude={"id": True, "rejected": {"__all__": {"data"}}})
    for name in ("file", "rejected", "waiting", "value_schema", "value_class"):
        if not record[name]:
            del record[name]
    return record


def row_of(record: Record, shape: Shape[Any]) -> BatchRow[Any]:
    """The row that a record was made from, with its value in the schema's type."""
    row: BatchRow[Any] = BatchRow.model_validate(record)
    if row.error is None and not row.waiting:
        row.value = shape.restore(record["value"], {"on": row.on, "locale": row.locale})
        row._plain = [record["value"]]
    return row
