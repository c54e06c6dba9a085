"""A workbook shows a list of records twice: as JSON in one cell, and on a sheet. An edit in either place counts."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from workflows.batch.tables.columns import Columns
from workflows.batch.tables.workbook import FORMAT_VERSION, HIDDEN, ITEM, ROW, cell_digest
from workflows.core.errors import InputError, UsageError
from workflows.documents.tables import Row, find_column, read_rows
from workflows.documents.writing import cell_text, is_cut
from workflows.extract.labels.row_label import RecordCells

log = logging.getLogger(__name__)

Digests = list[list[int]]
"""For each record of a list, the digest of each of its cells."""


class RecordSheets:
    """Raises InputError for a row of such a sheet that belongs to no result."""

    def __init__(self, path: Path, columns: Columns) -> None:
        self._path, self._columns = path, columns
        self._key, self._titles = ROW, dict[str, str]()
        self._written: dict[tuple[str, str], Digests] = defaultdict(list)
        self._found: dict[tuple[str, str], list[Row]] = defaultdict(list)
        try:
            about, *records = (json.loads(row.get(HIDDEN)) for row in self._rows(HIDDEN, HIDDEN))
        except (InputError, ValueError, TypeError):
            log.warning('%s has lost its hidden sheet "%s", so only its first sheet is read.', path, HIDDEN)
            return
        if about["version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer Tenon. Upgrade Tenon.")
        self._key = about["key"]
        for record in records:
            self._written[record["field"], str(record["row"])].append(record["digests"])
        for field, title in about["sheets"].items():
            if field in columns.places:
                self._read_sheet(field, title)

    def merged(self, row: Row, where: str) -> Row:
        """`row`, with its sheet's records in place of each list whose sheet was edited."""
        cells, key = dict(row.cells), cell_text(row.get(self._key)).strip()
        for field in self._titles if key else ():
            if column := self._columns.column_of(field, cells):
                cells[column] = self._merged_list(field, key, cells[column], where)
        return replace(row, cells=cells)

    def _rows(self, title: str, column: str) -> Iterator[Row]:
        return read_rows(self._path, column=column, sheet=title, keep_hidden=True)

    def _read_sheet(self, field: str, title: str) -> None:
        try:
            rows = list(self._rows(title, ROW))
        except InputError as error:
            raise InputError(f"{error} It held the records of {field}: put it back, under that name.") from None
        self._titles[field] = title
        for name in [ROW, *self._fields(field)] if rows else ():
            if find_column(rows[0].cells, name) is None:
                raise InputError(f'The sheet "{title}" of {self._path} has lost its column "{name}". Put it back.')
        for row in rows:
            if not (key := cell_text(row.get(ROW)).strip()).isdecimal():
                raise InputError(
                    f'{self._path}, sheet "{title}", line {row.line}, has no number in {ROW}. '
                    "Give it that of the result that it belongs to, or delete the line."
                )
            self._found[field, key].append(row)

    def _fields(self, field: str) -> list[str]:
        return self._columns.item_fields(self._columns.places[field])

    def _merged_list(self, field: str, key: str, cell: Any, where: str) -> Any:
        written, rows = self._written[field, key], _in_order(self._found[field, key])
        on_sheet = RecordCells({name: row.get(name) for name in self._fields(field)} for row in rows)
        if is_cut(cell):
            return on_sheet
        in_cell = self._records_in(cell, field)
        if in_cell is None or _digests(on_sheet) in (written, _digests(in_cell)):
            return cell
        if _digests(in_cell) == written:
            return on_sheet
        both = f'{where} has {field} changed both in its cell and on the sheet "{self._titles[field]}"'
        is_moved = any(new != old and new in written for new, old in zip(_digests(in_cell), written, strict=False))
        numbers = [cell_text(row.get(ITEM)) for row in rows]
        if is_moved or len(in_cell) != len(written) or numbers != [str(n + 1) for n in range(len(written))]:
            raise UsageError(f"{both}, and the two disagree. Make them the same, or undo one.")
        for row, ours, theirs, digests in zip(rows, on_sheet, in_cell, written, strict=True):
            for name, old in zip(list(ours), digests, strict=False):
                if cell_digest(ours[name]) == old:
                    ours[name] = theirs[name]
                elif cell_digest(theirs[name]) not in (old, cell_digest(ours[name])):
                    raise UsageError(
                        f'{both}, and the two disagree: {name} is "{cell_text(theirs[name])}" in the cell, but '
                        f'"{cell_text(ours[name])}" on line {row.line} of the sheet. Make them the same.'
                    )
        return on_sheet

    def _records_in(self, cell: Any, field: str) -> RecordCells | None:
        """None where the cell holds no list of records, which validation then reports."""
        with suppress(ValueError, TypeError, AttributeError, RecursionError):
            items = self._columns.typed(json.loads(cell_text(cell).strip() or "[]"), self._columns.places[field])
            return RecordCells({name: (item or {}).get(name) for name in self._fields(field)} for item in items or ())
        return None


def _in_order(rows: list[Row]) -> list[Row]:
    """Sorting a sheet changes nothing. A row that was added, and so has no number, follows the one above it."""
    numbers = [0]
    for row in rows:
        number = cell_text(row.get(ITEM)).strip()
        numbers.append(int(number) if number.isdecimal() else numbers[-1])
    return [row for _, row in sorted(zip(numbers[1:], rows, strict=True), key=lambda pair: pair[0])]


def _digests(records: RecordCells) -> Digests:
    return [[cell_digest(cell) for cell in record.values()] for record in records]
