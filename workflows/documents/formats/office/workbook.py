"""An XLSX, XLS or ODS workbook: one sheet as rows of cells, or all of them as a text."""

import datetime
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from openpyxl.utils import get_column_letter

from workflows.core.errors import InputError
from workflows.documents.document import Document, DocumentLine, TextLimit, document_of
from workflows.documents.formats.delimited import IsHeader, RawRow
from workflows.documents.formats.grid import GridCell, table_lines
from workflows.documents.formats.office.ods import ods_sheets
from workflows.documents.formats.office.sheet import Sheet, SheetCell, UnsavedFormula, shown, visible_rows
from workflows.documents.formats.office.xls import xls_sheets
from workflows.documents.formats.office.xlsx import xlsx_sheets
from workflows.documents.formats.pictures import Pictures

logger = logging.getLogger(__name__)

_SAMPLE_ROWS = 50
_UNSAVED = "a formula whose value was never saved. Open the workbook in a spreadsheet program, and save it."


def sheet_rows(path: Path, suffix: str, name: str | None, is_header: IsHeader, keep_hidden: bool) -> Iterator[RawRow]:
    """The sheet of that name, or else the first visible one that has the header."""
    with _sheets(path, suffix) as sheets:
        hidden, unsaved, text_column = list[int](), list[int](), None
        rows = visible_rows(_choose(path, sheets, name, is_header), hidden.append, keep_hidden=keep_hidden)
        for count, (number, cells, _) in enumerate(rows):
            values = {column: _value(cell) for column, cell in cells.items()}
            if text_column is None and count < _SAMPLE_ROWS:
                text_column = next((column for column, value in values.items() if is_header([value])), None)
            formulas = [column for column, cell in cells.items() if isinstance(cell.value, UnsavedFormula)]
            unsaved += [number] * bool(formulas)
            yield RawRow(number, values, f"has {_UNSAVED}" if text_column in formulas else None)
    if hidden:
        logger.warning("Passing over the rows of %s that are hidden or struck out: %s.", path, _listed(hidden))
    if unsaved:
        logger.warning("Each of these rows of %s (%s) has %s", path, _listed(unsaved), _UNSAVED)


def sheet_names(path: Path, suffix: str) -> list[str]:
    with _sheets(path, suffix) as sheets:
        return [sheet.name for sheet in sheets if sheet.visible]


def workbook_document(path: Path, suffix: str, limit: TextLimit, pictures: Pictures) -> Document:
    """Each visible sheet is a table, under the sheet's name if there are several."""
    tables = []
    uncalculated = []
    length = 0
    with _sheets(path, suffix, limit.check) as sheets:
        for sheet in (sheet for sheet in sheets if sheet.visible):
            cells = []
            for number, row, _ in visible_rows(sheet):
                for column, cell in row.items():
                    if cell.in_hidden_column:
                        continue
                    text = shown(cell)
                    length += len(text)
                    cells.append(GridCell(number, column, [DocumentLine(text)]))
                    if isinstance(cell.value, UnsavedFormula):
                        uncalculated.append(f"{sheet.name}!{get_column_letter(column + 1)}{number}")
                limit.check(length)
            pasted = [DocumentLine(text) for text in sheet.pictures(pictures) if text]
            if cells or pasted:
                tables.append((sheet.name, cells, pasted))
    lines: list[Iterable[DocumentLine]] = []
    for name, cells, pasted in tables:
        if len(tables) > 1:
            lines.append([DocumentLine(name, 1)])
        lines += [table_lines(cells), pasted]
    document = document_of(limit.counted(chain.from_iterable(lines)))
    if not uncalculated:
        return document
    return replace(document, unread_parts=(f"each of these cells ({_listed(uncalculated)}) has {_UNSAVED}",))


def _sheets(
    path: Path, suffix: str, check_length: Callable[[int], None] | None = None
) -> AbstractContextManager[list[Sheet]]:
    if suffix == ".ods":
        return ods_sheets(path, check_length)
    return xls_sheets(path) if suffix == ".xls" else xlsx_sheets(path)


def _choose(path: Path, sheets: list[Sheet], name: str | None, is_header: IsHeader) -> Sheet:
    if name is not None:
        for sheet in sheets:
            if sheet.name.casefold() == name.casefold():
                return sheet
        raise InputError(f'{path} has no sheet "{name}" (it has: {", ".join(sheet.name for sheet in sheets)}).')
    visible = [sheet for sheet in sheets if sheet.visible]
    filled = [(sheet, top) for sheet in visible if (top := list(islice(visible_rows(sheet), _SAMPLE_ROWS)))]
    tables = [sheet for sheet, top in filled if any(is_header(map(_value, row.cells.values())) for row in top)]
    if len(tables) > 1:
        others = ", ".join(sheet.name for sheet in tables[1:])
        logger.warning(
            'Reading only the sheet "%s" of %s, not %s. Name another with --sheet.', tables[0].name, path, others
        )
    return [*tables, *(sheet for sheet, _ in filled), *sheets][0]


def _value(cell: SheetCell) -> Any:
    if type(cell.value) is int and re.fullmatch(r"0[-0\\ ]*0", cell.number_format):
        return shown(cell)  # An id that is shown with leading zeros, or in groups.
    if isinstance(cell.value, datetime.timedelta):
        return shown(cell)
    return None if isinstance(cell.value, UnsavedFormula) else cell.value


def _listed(numbers: Sequence[int | str]) -> str:
    return ", ".join(map(str, numbers[:10])) + (f" and {len(numbers) - 10:,} more" if len(numbers) > 10 else "")
