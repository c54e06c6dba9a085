"""What `extract_many` returns. Its rows stay on disk and are read as they are used."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

from pydantic import Field

from workflows.core.errors import MissingExtraError
from workflows.core.records import Attempt
from workflows.extract.batch.checkpoint import Checkpoint
from workflows.extract.batch.columns import Columns
from workflows.extract.batch.item import Record
from workflows.extract.batch.summary import BatchSummary
from workflows.extract.result import Extraction
from workflows.shape.shape import Shape

if TYPE_CHECKING:
    import pandas

T = TypeVar("T")

_NULLABLE = {"integer": "Int64", "boolean": "boolean"}


class BatchRow(Extraction[T], Generic[T]):
    """One text's outcome. Where there is an `error`, `value` is None."""

    id: Any = None
    error: str | None = None
    rejected: list[Attempt] = Field(default=[], repr=False)
    """Every reply of a row that ran out of attempts, with its errors."""

    @staticmethod
    def restored(record: Record, shape: Shape[Any]) -> "BatchRow[Any]":
        row: BatchRow[Any] = BatchRow.model_validate(record)
        if row.error is None:
            row.value, row._plain = shape.restore(record["value"], {"on": row.on}), [record["value"]]
        return row

    def _repr_html_(self) -> str:
        from workflows.draw.notebook import error_html

        return super()._repr_html_() if self.error is None else error_html(self.error, self.text, self.rejected, None)


class Batch(Sequence[BatchRow[T | None]], Generic[T]):
    """One row for each text, in input order: an Extraction that also has an `id` and an `error`."""

    def __init__(self, checkpoint: Checkpoint, shape: Shape[T], index: "pandas.Index[Any] | None" = None) -> None:
        self._checkpoint, self._shape, self._index = checkpoint, shape, index

    def __len__(self) -> int:
        return len(self._checkpoint)

    @overload
    def __getitem__(self, position: int) -> BatchRow[T | None]: ...
    @overload
    def __getitem__(self, position: slice) -> list[BatchRow[T | None]]: ...
    def __getitem__(self, position: int | slice) -> BatchRow[T | None] | list[BatchRow[T | None]]:
        rows = range(len(self))[position]
        return self._row(rows) if isinstance(rows, int) else [self._row(row) for row in rows]

    def records(self) -> Iterator[Record]:
        """Each row as plain data."""
        return self._checkpoint.records()

    def to_pandas(self) -> "pandas.DataFrame":
        """A column for each field, then tenon_confidence, tenon_review and tenon_error, on the input's index."""
        try:
            import pandas
        except ImportError:
            raise MissingExtraError("to_pandas()", "pandas") from None
        columns = Columns(self._shape)
        rows = [columns.row(record) for record in self.records()]
        frame = pandas.DataFrame(rows, columns=columns.names, index=self._index, dtype=object)
        for name in columns.names[:-3]:
            # Whole numbers with a null among them would otherwise become floats, and long ones would be rounded.
            exact: Any = _NULLABLE.get(pandas.api.types.infer_dtype(frame[name]))
            with suppress(OverflowError, TypeError):  # Past 64 bits, they stay Python's own.
                frame[name] = pandas.array(list(frame[name]), dtype=exact) if exact else frame[name].infer_objects()
        return frame.astype({columns.names[-3]: float, columns.names[-2]: bool})

    def __repr__(self) -> str:
        return f"<Batch of {BatchSummary.of(self.records())}>"

    def _repr_html_(self) -> str:
        from workflows.draw.notebook import batch_html

        return batch_html(self.records())

    def _row(self, row: int) -> BatchRow[T | None]:
        record = self._checkpoint.read(row)
        if self._index is not None:
            record["id"] = self._index[row]
        return BatchRow.restored(record, self._shape)
