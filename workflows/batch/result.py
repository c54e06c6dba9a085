"""What `extract_many` returns."""

import json
import os
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

from workflows.batch.row import BatchRow, record_of
from workflows.batch.summary import BatchSummary
from workflows.batch.tables.columns import MODEL, Columns
from workflows.batch.tables.writing import check_table, write_table
from workflows.core.errors import MissingExtraError, UsageError
from workflows.extract.result import Extraction, with_typed_value
from workflows.shape.kinds import shape_of
from workflows.shape.shape import Shape

if TYPE_CHECKING:
    import pandas

T = TypeVar("T")

_NULLABLE = {"integer": "Int64", "boolean": "boolean"}
_DTYPES = _NULLABLE | {"number": "Float64", "string": "string", "date": "datetime64[s]", "datetime": "datetime64[us]"}
_SHARED_WORDS = json.dumps(Extraction(value=None).model_dump(mode="json")).encode()


class Batch(Sequence[BatchRow[T | None]], Generic[T]):
    """The results of `extract_many`: a sequence with one BatchRow for each text, in input order.

    It is a plain value that holds no file. You can pickle it, and read it from any thread or process.
    """

    _classes: Mapping[str, type] | None = None  # A Batch that an earlier release pickled has none.

    def __init__(
        self,
        rows: Iterable[BatchRow],
        schema: Any,
        index: "pandas.Index[Any] | None" = None,
        is_cascade: bool = False,
        classes: Mapping[str, type] | None = None,
    ) -> None:
        """With `classes`, the rows are those of a user's workflow, and each names the class of its value."""
        self._schema = schema
        self._index = index
        self._is_cascade = is_cascade
        self._classes = classes
        self._words = _SHARED_WORDS
        self._rows = [self._compressed(row) for row in rows]

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, position: int) -> BatchRow[T | None]: ...
    @overload
    def __getitem__(self, position: slice) -> list[BatchRow[T | None]]: ...
    def __getitem__(self, position: int | slice) -> BatchRow[T | None] | list[BatchRow[T | None]]:
        rows = range(len(self))[position]
        return self._row(rows) if isinstance(rows, int) else [self._row(row) for row in rows]

    def __getstate__(self) -> dict[str, Any]:
        return {name: one for name, one in vars(self).items() if name != "_shape"}

    def records(self) -> Iterator[dict[str, Any]]:
        """Give each row as plain data."""
        return map(record_of, self._plain_rows())

    def to_pandas(self, *, typed: bool = False) -> "pandas.DataFrame":
        """Give a column for each field, then tenon_confidence, tenon_review and tenon_error, on the input's index.

        With `escalate_to`, a first column, tenon_model, names the model that answered.

        Args:
            typed: Give each column its field's type, even if it is empty. A date is then a datetime64, a decimal is
                a Decimal, and an enum is a category. Otherwise dates and decimals are strings, as they are in JSON.
        """
        try:
            import pandas
        except ImportError:
            raise MissingExtraError("to_pandas()", "pandas") from None
        columns = Columns(self._shape)
        rows = [columns.cells(row, typed=typed) for row in self._plain_rows()]
        frame = pandas.DataFrame(rows, columns=columns.names, index=self._index, dtype=object)
        for name, place in zip(columns.names, columns.places.values(), strict=False):
            # Whole numbers with a null among them would otherwise become floats, and long ones would be rounded.
            dtype: Any = _NULLABLE.get(pandas.api.types.infer_dtype(frame[name]))
            if typed:
                choices = columns.choices(place) if columns.kind(place) == "string" else []
                dtype = pandas.CategoricalDtype(choices) if choices else _DTYPES.get(columns.kind(place), dtype)
                if columns.kind(place) == "datetime" and any(getattr(one, "tzinfo", None) for one in frame[name]):
                    dtype = None
            with suppress(OverflowError, TypeError, ValueError):  # What pandas cannot hold stays Python's own.
                frame[name] = pandas.array(list(frame[name]), dtype=dtype) if dtype else frame[name].infer_objects()
        if self._is_cascade:
            frame.insert(0, columns.unused(MODEL), [row.model for row in self._plain_rows()])
        return frame.astype({columns.names[-3]: float, columns.names[-2]: bool})

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the table that the command's `--out` writes, and return its path.

        Args:
            path: A file that ends in .xlsx, .csv, .tsv, .jsonl or .parquet.
            overwrite: Replace the file if it exists. It may hold someone's corrections.
        """
        check_table(file := Path(path).expanduser(), len(self))
        if file.exists() and not overwrite:
            raise UsageError(f"{file} already exists. Name another file, or replace it with overwrite=True.")
        names = {name: None for row in self._plain_rows() for name in _input_cells(row)} or ["id", "text"]
        rows = ((_input_cells(row) | {MODEL: row.model}, row) for row in self._plain_rows())
        write_table(file, self._shape, rows, [*names, *[MODEL] * self._is_cascade])
        return file

    def __repr__(self) -> str:
        return f"<Batch of {BatchSummary.of(self._plain_rows(), self._is_cascade)}>"

    def _repr_html_(self) -> str:
        from workflows.batch.tables.report import batch_html

        return batch_html(self._plain_rows())

    @cached_property
    def _shape(self) -> Shape[T]:
        return shape_of(self._schema)

    def _compressed(self, row: BatchRow) -> bytes:
        compressor = zlib.compressobj(zdict=self._words)
        line = json.dumps(record_of(row), ensure_ascii=False).encode(errors="backslashreplace")
        return compressor.compress(line) + compressor.flush()

    def _plain_row(self, compressed: bytes) -> BatchRow:
        return BatchRow.model_validate(json.loads(zlib.decompressobj(zdict=self._words).decompress(compressed)))

    def _plain_rows(self) -> Iterator[BatchRow]:
        return map(self._plain_row, self._rows)

    def _row(self, position: int) -> BatchRow[T | None]:
        row = self._plain_row(self._rows[position])
        if self._index is not None:
            row.id = self._index[position]
        if row.error is not None or row.waiting:
            return row
        if self._classes is None:
            return with_typed_value(row, self._shape)
        return with_typed_value(row, shape_of(self._classes.get(row.value_class or "")))


def _input_cells(row: BatchRow) -> dict[str, Any]:
    """A file's text is not copied into the table. Its path is, and `learn` reads the file again."""
    if row.file is None:
        return {"id": row.id, "text": row.text}
    return {"id": row.id} | ({} if row.file == row.id else {"file": row.file})
