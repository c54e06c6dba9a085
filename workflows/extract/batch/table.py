"""`write_table`: a batch's rows in a file of any format."""

from collections.abc import Iterable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from workflows.core import pointer
from workflows.core.errors import MissingExtraError, UsageError
from workflows.documents.writing import MAX_SHEET_ROWS, cell_text, written_whole
from workflows.extract.batch.columns import Columns
from workflows.extract.batch.output import TEXT_SUFFIXES, TableRow, TextFormat
from workflows.extract.batch.workbook import write_results
from workflows.shape.shape import Shape

SUFFIXES = {*TEXT_SUFFIXES, ".xlsx", ".parquet"}

_ARROW_TYPES = {"string": "string", "integer": "int64", "number": "double", "boolean": "bool", "date": "date32"}
_SCALARS = {*_ARROW_TYPES, "datetime", "decimal"}


def check_table(path: Path, rows: int = 0) -> None:
    """What can be refused before the work is done."""
    if (suffix := path.suffix.lower()) not in SUFFIXES:
        raise UsageError(f"The file to write must end in .xlsx, .csv, .tsv, .jsonl or .parquet, and {path} does not.")
    if suffix == ".parquet" and find_spec("pyarrow") is None:
        raise MissingExtraError("Writing Parquet", "parquet")
    if suffix == ".xlsx" and rows >= MAX_SHEET_ROWS:
        raise UsageError(f"A sheet cannot hold {rows:,} rows. Write a .csv, .jsonl or .parquet file.")


def write_table(path: Path, shape: Shape[Any], rows: Iterable[TableRow], input_columns: Iterable[str] = ()) -> None:
    """The suffix chooses the format. The file appears whole or not at all."""
    check_table(path)
    columns, suffix = Columns(shape, input_columns), path.suffix.lower()
    with written_whole(path) as draft:
        if suffix == ".xlsx":
            write_results(draft, columns, rows)
        elif suffix == ".parquet":
            _write_parquet(draft, columns, rows)
        else:
            text = TextFormat(suffix, columns)
            with draft.open("wb") as file:
                file.write(text.header())
                file.writelines(text.line(*row) for row in rows)


def _write_parquet(path: Path, columns: Columns, rows: Iterable[TableRow]) -> None:
    """A column has one type, which only all its values can settle, so the table is held in memory."""
    import pyarrow
    import pyarrow.parquet

    def array(values: list[Any], kind: str | None) -> Any:
        if kind is not None:
            with suppress(pyarrow.ArrowException, OverflowError, UnicodeError, TypeError):
                return pyarrow.array(values, _ARROW_TYPES.get(kind))
        texts = (None if one is None else cell_text(one).encode(errors="backslashreplace") for one in values)
        return pyarrow.array(texts, "string")

    table = [columns.row(record, cells, typed=True) for cells, record in rows]
    values = [[row[position] for row in table] for position in range(len(columns.names))]
    nested = (any(isinstance(one, dict) for one in column) for column in values[: len(columns.inputs)])
    kinds = [None if is_nested else "" for is_nested in nested]
    kinds += [columns.kind(place) if _has_fixed_type(columns, place) else None for place in columns.places.values()]
    kinds += ["number", "boolean", "string"]
    pyarrow.parquet.write_table(pyarrow.table(list(map(array, values, kinds)), names=columns.names), path)


def _has_fixed_type(columns: Columns, place: str, depth: int = 0) -> bool:
    """Any other value is written as JSON, since Arrow would give every object the keys of all the others."""
    if (kind := columns.kind(place)) in _SCALARS or depth == 3:
        return kind in _SCALARS
    inner: list[str] = ["0"] if kind == "array" else columns.fields_at(place)
    return bool(inner) and all(_has_fixed_type(columns, pointer.child(place, part), depth + 1) for part in inner)
