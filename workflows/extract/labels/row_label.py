"""A table's row as a value: one that extraction wrote and a person corrected, or what was booked for a file."""

import datetime
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from workflows.core import pointer
from workflows.core.errors import UsageError
from workflows.documents.tables import Row, find_column
from workflows.documents.writing import cell_text, unguarded
from workflows.extract.labels.field_columns import FieldColumns
from workflows.shape.outline import Node, required_of, types_of, values_of
from workflows.shape.shape import Shape
from workflows.values import Conventions, read_date, read_number

_TRUTH = {"true": True, "yes": True, "1": True, "是": True, "false": False, "no": False, "0": False, "否": False}
_SEPARATOR = re.compile("[,;，；、]")
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?")


class RecordCells(list[dict[str, Any]]):
    """A list of records whose fields are still a sheet's cells."""


def text_in(cell: Any) -> str:
    return unguarded(cell_text(cell))


def unknown_fields(row: Row) -> list[str]:
    """The JSON Pointers in a line's "unknown": fields that its "expected" says nothing about."""
    listed = row.get("unknown") if find_column(row.cells, "expected") else None
    return [str(place) for place in listed] if isinstance(listed, list) else []


class RowLabel:
    """The label in a row: one `expected` cell, or a cell for each field.

    A row that was booked for a file comes with its table's `conventions`, and need not have every field.
    """

    def __init__(
        self,
        shape: Shape[Any],
        columns: FieldColumns,
        row: Row,
        text_column: str | None,
        where: str,
        conventions: Conventions | None = None,
    ) -> None:
        self._outline = shape.outline
        self._columns = columns
        self._where = where
        self._is_booked = conventions is not None
        self._conventions = conventions or Conventions()
        names = [name for name in row.cells if name != text_column]
        whole = find_column(names, "expected") if "expected" not in columns.fields else None
        found = {name: columns.column_of(name, names) for name in columns.places}
        self._cells = {name: row.cells[column] for name, column in found.items() if column}
        self._whole = [] if whole is None else [row.cells[whole]]
        # A table of plain texts may well have a column with the name of one field.
        self.exists = whole is not None or all(found.values()) or (self._is_booked and bool(self._cells))
        self.lacking = [] if self._whole else [columns.places[name] for name in found if not found[name]]
        """The pointers of the fields that have no column."""
        self.is_blank = not any(text_in(cell).strip() for cell in self._whole or self._cells.values())

    def value(self, text: str) -> Any:
        for cell in self._whole:
            return self._read(cell, "", text) if isinstance(cell, str) else cell
        if not self.exists:
            lacking = next(name for name in self._columns.places if name not in self._cells)
            advice = "Name each column as its field." if self._is_booked else "Plain texts need a teacher."
            raise UsageError(f'{self._where} has no "expected", and no column for the field "{lacking}". {advice}')
        if self._columns.fields:
            return self._object(self._cells, "", text)
        return self._read(self._cells["value"], "", text)

    def _object(self, cells: Mapping[str, Any], place: str, text: str) -> dict[str, Any]:
        value = {}
        required = {name for branch in self._outline.at(place) for name in required_of(branch)}
        for name, cell in cells.items():
            inner = pointer.child(place, name)
            read = self._read(cell, inner, text)
            if read is not None or name in required or any(map(self._outline.allows_null, self._outline.at(inner))):
                value[name] = read
        return value

    def _read(self, cell: Any, place: str, text: str) -> Any:
        """The cell as the field's kind of value. One that is not stays as it is, for validation to refuse."""
        if isinstance(cell, RecordCells):
            return [self._object(cells, f"{place}/0", text) for cells in cell]
        if isinstance(cell, dict | list):
            return cell
        branches, written, kind = self._outline.at(place), text_in(cell).strip(), self._columns.kind(place)
        kinds = {kind for branch in branches for kind in types_of(branch)}
        if not written:
            return None if "null" in kinds else [] if "array" in kinds else "" if _may_be_empty(branches) else None
        named = [value for branch in branches for value in values_of(branch) or () if isinstance(value, str)]
        if alike := [value for value in named if value.casefold() == written.casefold()]:
            return written if written in alike else alike[0]
        if kind == "datetime" and isinstance(cell, datetime.datetime):
            return cell.isoformat()
        if kind == "date":
            return self._only(read_date(written, self._conventions), written, place)
        if kind in ("integer", "number", "decimal"):
            return self._number(written, kind, place)
        if "boolean" in kinds and written.lower() in _TRUTH and not (written.isdigit() and "integer" in kinds):
            return _TRUTH[written.lower()]
        if not kinds or kinds - {"string", "null"}:
            with suppress(ValueError, RecursionError):
                data = json.loads(written)
                if isinstance(data, dict | list) or not kinds or kinds & {"integer", "number"}:
                    return data
        if "array" not in kinds or "string" in kinds:
            return written
        items = [line.strip() for line in written.splitlines() if line.strip()]
        if written.startswith("[") or any(_SEPARATOR.search(item) and item not in text for item in items):
            raise UsageError(f'{self._where} has no clear list in {place[1:] or "its value"}. Write one as ["a", "b"].')
        return [self._read(item, f"{place}/0", text) for item in items]

    def _number(self, written: str, kind: str, place: str) -> Any:
        """A point is a decimal point, as extraction writes it, wherever the field can hold a fraction."""
        if not _PLAIN_NUMBER.fullmatch(written) or (kind == "integer" and not written.lstrip("-").isdecimal()):
            readings = [one for one in read_number(written, self._conventions) if kind != "integer" or one == int(one)]
            if not (readings or _PLAIN_NUMBER.fullmatch(written)):
                return written
            written = self._only([int(one) if kind == "integer" else one for one in readings], written, place)
        if kind == "decimal" or not _PLAIN_NUMBER.fullmatch(written):
            return written
        return json.loads(written)

    def _only(self, readings: Any, written: str, place: str) -> str:
        if len(readings) > 1 and self._is_booked:
            return written  # The file may settle it.
        if len(readings) > 1:
            raise UsageError(
                f'{self._where} has "{written}" in {pointer.split(place)[-1] if place else "its value"}, which can be '
                f"{' or '.join(map(str, readings))}. Write the one that you mean."
            )
        return str(readings[0]) if readings else written


def _may_be_empty(branches: list[Node]) -> bool:
    return any(branch.get("default") == "" for branch in branches)
