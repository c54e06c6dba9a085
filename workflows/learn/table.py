"""A row of the table that extraction writes, perhaps corrected in a spreadsheet, back into a value."""

import datetime
import json
import re
import unicodedata
from contextlib import suppress
from typing import Any

from workflows.core import pointer
from workflows.core.errors import UsageError
from workflows.documents.tables import Row, find_column
from workflows.documents.writing import unguarded
from workflows.extract.batch.columns import Columns
from workflows.shape.outline import Node, required_of, types_of, values_of
from workflows.shape.shape import Shape

_TRUTH = {"true": True, "yes": True, "1": True, "是": True, "false": False, "no": False, "0": False, "否": False}
_YEAR_FIRST = re.compile("([0-9]{4})[/.年-]([0-9]{1,2})[/.月-]([0-9]{1,2})日?")  # As a Chinese Excel saves a date.
_SEPARATOR = re.compile("[,;，；、]")


class FieldColumns:
    """The label in a row: one `expected` cell, or a cell for each field."""

    def __init__(self, shape: Shape[Any], row: Row, text_column: str) -> None:
        self._outline, self._row = shape.outline, row
        self._fields = Columns(shape).fields
        names = [name for name in row.cells if name != text_column]
        self._whole = find_column(names, "expected") if "expected" not in self._fields else None
        self._columns = {
            name: column
            for name in self._fields or ["value"]
            if (column := find_column(names, f"tenon_{name}") or find_column(names, name))
        }
        # A table of plain texts may well have a column with the name of one field.
        self.has_label = self._whole is not None or len(self._columns) == len(self._fields or ["value"])
        labels = [self._whole] if self._whole else self._columns.values()
        self.is_blank = not any(self.text_in(row.cells[column]).strip() for column in labels)

    @staticmethod
    def text_in(cell: Any) -> str:
        """A spreadsheet makes numbers and dates of what was text, and pandas has its own kinds of nothing."""
        if isinstance(cell, str):
            return unguarded(cell)
        if cell is None or str(cell) in ("nan", "<NA>", "NaT"):
            return ""
        if isinstance(cell, datetime.datetime):
            return cell.isoformat().removesuffix("T00:00:00")
        return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)

    def value(self, where: str, text: str) -> Any:
        if self._whole is not None:
            cell = self._row.cells[self._whole]
            return self._read(cell, "", where, text) if isinstance(cell, str) else cell
        if not self.has_label:
            lacking = next(name for name in self._fields or ["value"] if name not in self._columns)
            raise UsageError(
                f'{where} has no "expected", and no column for the field "{lacking}". Plain texts need a teacher.'
            )
        if not self._fields:
            return self._read(self._row.cells[self._columns["value"]], "", where, text)
        value = {}
        required = {name for branch in self._outline.at("") for name in required_of(branch)}
        for name, column in self._columns.items():
            place = pointer.child("", name)
            cell = self._read(self._row.cells[column], place, where, text)
            if cell is not None or name in required or any(map(self._outline.allows_null, self._outline.at(place))):
                value[name] = cell
        return value

    def _read(self, cell: Any, place: str, where: str, text: str) -> Any:
        """The cell as the field's kind of value. One that is not stays as it is, for validation to refuse."""
        if isinstance(cell, dict | list):
            return cell
        branches, written = self._outline.at(place), self.text_in(cell).strip()
        kinds = {kind for branch in branches for kind in types_of(branch)}
        if not written:
            return None if "null" in kinds else [] if "array" in kinds else "" if _may_be_empty(branches) else None
        named = [value for branch in branches for value in values_of(branch) or () if isinstance(value, str)]
        if alike := [value for value in named if value.casefold() == written.casefold()]:
            return written if written in alike else alike[0]
        if (day := _YEAR_FIRST.fullmatch(written)) and any(branch.get("format") == "date" for branch in branches):
            return f"{day[1]}-{day[2]:0>2}-{day[3]:0>2}"
        if "boolean" in kinds and written.lower() in _TRUTH and not (written.isdigit() and "integer" in kinds):
            return _TRUTH[written.lower()]
        if not kinds or kinds - {"string", "null"}:
            with suppress(ValueError, RecursionError):
                data = json.loads(written if written[0] in "[{" else unicodedata.normalize("NFKC", written))
                if isinstance(data, dict | list) or not kinds or kinds & {"integer", "number"}:
                    return data
        if "array" not in kinds or "string" in kinds:
            return written
        items = [line.strip() for line in written.splitlines() if line.strip()]
        if written.startswith("[") or any(_SEPARATOR.search(item) and item not in text for item in items):
            raise UsageError(f'{where} has no clear list in {place[1:] or "its value"}. Write one as ["a", "b"].')
        return [self._read(item, f"{place}/0", where, text) for item in items]


def _may_be_empty(branches: list[Node]) -> bool:
    return any(branch.get("default") == "" for branch in branches)
