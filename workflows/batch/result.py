"""What `extract_many` returns."""

import json
import os
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

from workflows.batch.item import Record
from workflows.batch.row import BatchRow, row_of
from workflows.batch.summary import BatchSummary
from workflows.batch.tables.columns import MODEL, Columns
from workflows.batch.tables.writing import check_table, write_table
from workflows.core.errors import MissingExtraError, UsageError
from workflows.extract.result import Extraction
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
        records: Iterable[Record],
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
        self._rows = [self._compressed(record) for record in records]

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

    def records(self) -> Iterator[Record]:
        """Give each row as plain data."""
        return map(self._record, range(len(self)))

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
        rows = [columns.row(record, typed=typed) for record in self.records()]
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
            frame.insert(0, columns.unused(MODEL), [record["model"] for record in self.records()])
        return frame.astype({columns.names[-3]: float, columns.names[-2]: bool})

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the table that the command's `--out` writes, and return its path.

        Args:
            path: A file that ends in .xlsx, .csv, .tsv, .jsonl or .parquet.
            overwrite: Replace the file if it exists. It may hold someone's corrections.
        """
        check_table(file := Path(path).expanduser(), len(self))
        if not file.parent.is_dir():
            raise UsageError(f"Cannot write {file}: there is no folder {file.parent}.")
        if file.exists() and not overwrite:
            raise UsageError(f"{file} already exists. Name another file, or replace it with overwrite=True.")
        names = {name: None for record in self.records() for name in _input_cells(record)} or ["id", "text"]
        rows = ((_input_cells(record) | {MODEL: record["model"]}, record) for record in self.records())
        write_table(file, self._shape, rows, [*names, *[MODEL] * self._is_cascade])
        return file

    def __repr__(self) -> str:
        return f"<Batch of {BatchSummary.of(self.records(), self._is_cascade)}>"

    def _repr_html_(self) -> str:
        from workflows.draw.notebook import batch_html

        return batch_html(self.records())

    @cached_property
    def _shape(self) -> Shape[T]:
        return shape_of(self._schema)

    def _compressed(self, record: Record) -> bytes:
        compressor = zlib.compressobj(zdict=self._words)
        line = json.dumps(record, ensure_ascii=False).encode(errors="backslashreplace")
        return compressor.compress(line) + compressor.flush()

    def _record(self, row: int) -> Record:
        record: Record = json.loads(zlib.decompressobj(zdict=self._words).decompress(self._rows[row]))
        return record

    def _row(self, row: int) -> BatchRow[T | None]:
        record = self._record(row)
        if self._index is not None:
            record["id"] = self._index[row]
        if self._classes is None:
            return row_of(record, self._shape)
        return row_of(record, shape_of(self._classes.get(record.get("value_class", ""))))


def _input_cells(record: Record) -> dict[str, Any]:
    """A file's text is not copied into the table. Its path is, and `learn` reads the file again."""
    if (file := record.get("file")) is None:
        return {"id": record["id"], "text": record["text"]}
    return {"id": record["id"]} | ({} if file == record["id"] else {"file": file})
