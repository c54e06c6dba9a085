"""A batch's columns in Arrow, for Parquet files and for Ray. A result's type comes from the schema alone."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

from workflows.batch.tables.columns import Columns
from workflows.batch.tables.output import TableRow
from workflows.core import pointer
from workflows.documents.writing import cell_text

TEXT = pyarrow.string()
"""A column of this type holds any value, as its text or its JSON."""

_SCALARS = {
    "string": TEXT,
    "integer": pyarrow.int64(),
    "number": pyarrow.float64(),
    "boolean": pyarrow.bool_(),
    "date": pyarrow.date32(),
    "decimal": pyarrow.decimal128(38, 18),  # As in Spark.
}
_MAX_DEPTH = 3
_GROUP_ROWS = 1024
_ARROW_ERRORS = (pyarrow.ArrowException, OverflowError, UnicodeError, TypeError)


def result_types(columns: Columns) -> list[Any]:
    """The type of each column after the input's own."""
    fields = [_type_at(columns, place, 0) or TEXT for place in columns.places.values()]
    return [*fields, pyarrow.float64(), pyarrow.bool_(), TEXT]


def array_of(values: Sequence[Any], kind: Any) -> Any:
    """None if a value does not fit, as a whole number of 20 digits does not. With no `kind`, Arrow chooses one."""
    if kind == TEXT:
        texts = [None if one is None else cell_text(one).encode(errors="backslashreplace") for one in values]
        return pyarrow.array(texts, TEXT)
    try:
        array = pyarrow.array(values, kind)
    except _ARROW_ERRORS:
        return None
    # Arrow would drop a time zone, or invent one.
    return None if "timestamp" in str(array.type) and _zones(array.to_pylist()) != _zones(list(values)) else array


def write_parquet(path: Path, columns: Columns, rows: Iterable[TableRow]) -> None:
    """A column becomes text if any value does not fit its type. Until that is known, the rows wait in a file."""
    rows, count = iter(rows), 0
    with tempfile.TemporaryFile(dir=path.parent) as spool:
        while group := [columns.cells(row, given, typed=True) for given, row in islice(rows, _GROUP_ROWS)]:
            pickle.dump(list(zip(*group, strict=True)), spool)
            count += 1

        def groups() -> Iterator[list[Sequence[Any]]]:
            spool.seek(0)
            return (pickle.load(spool) for _ in range(count))

        types = [pyarrow.null()] * len(columns.inputs)
        for values in groups():
            types = list(map(_widened, values, types))
        types += result_types(columns)
        for values in groups():
            types = [TEXT if array_of(one, kind) is None else kind for one, kind in zip(values, types, strict=True)]
        schema = pyarrow.schema(zip(columns.names, types, strict=True))
        with pyarrow.parquet.ParquetWriter(path, schema) as writer:
            for values in groups():
                writer.write_table(pyarrow.table(list(map(array_of, values, types)), schema=schema))


def _type_at(columns: Columns, place: str, depth: int) -> Any:
    """None where the schema fixes no type. Arrow would give every such object the keys of all the others."""
    if (kind := columns.kind(place)) == "datetime":
        return pyarrow.timestamp("us", "UTC" if columns.has_zone(place) else None)
    if kind in _SCALARS or depth == _MAX_DEPTH:
        return _SCALARS.get(kind)
    parts = ["0"] if kind == "array" and not columns.is_tuple(place) else columns.fields_at(place)
    inner = {part: _type_at(columns, pointer.child(place, part), depth + 1) for part in parts}
    if not inner or None in inner.values():
        return None
    return pyarrow.list_(inner["0"]) if kind == "array" else pyarrow.struct(inner)


def _widened(values: Sequence[Any], kind: Any) -> Any:
    """The type of an input's column, which had `kind` before these values."""
    if kind == TEXT or any(isinstance(one, dict) for one in values) or (array := array_of(values, None)) is None:
        return TEXT
    try:
        both = [pyarrow.schema({"": one}) for one in (kind, array.type)]
        return pyarrow.unify_schemas(both, promote_options="permissive").types[0]
    except _ARROW_ERRORS:
        return TEXT


def _zones(values: list[Any]) -> dict[str, bool]:
    return {place: leaf.tzinfo is None for place, leaf in pointer.leaves(values) if isinstance(leaf, datetime)}
