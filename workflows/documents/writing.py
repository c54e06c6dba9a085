"""Tables that Excel opens properly, in which text stays text."""

import csv
import datetime
import io
import logging
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from workflows.core.pointer import to_json

logger = logging.getLogger(__name__)

MAX_SHEET_ROWS = 1_048_576
MAX_CELL_CHARACTERS = 32_767
_EXACT_DIGITS = 15
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+([.,][0-9]+)*")
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def delimited_line(cells: Iterable[Any], separator: str = ",") -> str:
    """One row of a CSV file. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    line = io.StringIO()
    csv.writer(line, delimiter=separator).writerow(map(_csv_cell, cells))
    return line.getvalue()


def unguarded(cell: str) -> str:
    """A CSV cell without the apostrophe that `delimited_line` may have put before it."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def write_workbook(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """The file appears whole or not at all."""
    from openpyxl import Workbook
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    book = Workbook(write_only=True)
    sheet = book.create_sheet("Results")
    sheet.freeze_panes = "A2"
    for position in range(1, len(header) + 1):
        sheet.column_dimensions[get_column_letter(position)].width = 20
    titles = [_sheet_cell(sheet, name) for name in header]
    for title in titles:
        title.font = Font(bold=True)
    sheet.append(titles)
    last, cut = 1, 0
    for row in rows:
        values = [_flat(value) for value in row]
        cut += sum(isinstance(value, str) and _fitted(value) != value for value in values)
        sheet.append([_sheet_cell(sheet, value) for value in values])
        last += 1
    sheet.auto_filter.ref = f"A1:{get_column_letter(len(header))}{last}"
    partial = path.with_name(f".{path.name}.partial")
    try:
        book.save(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    if cut:
        logger.warning("%d cells of %s were cut at Excel's limit of 32,767 characters. CSV has no limit.", cut, path)


def _flat(value: Any) -> Any:
    return to_json(value) if isinstance(value, dict | list) else value


def _csv_cell(value: Any) -> Any:
    value = _flat(value)
    if isinstance(value, str) and _FORMULA.match(value) and not _NEGATIVE_NUMBER.fullmatch(value):
        return f"'{value}"
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date()  # A sheet does not tell a date from its midnight.
    return value


def _fitted(text: str) -> str:
    units = text.encode("utf-16-le", "surrogatepass")
    limit = 2 * MAX_CELL_CHARACTERS
    return text if len(units) <= limit else units[: limit - 2].decode("utf-16-le", "ignore") + "…"


def _sheet_cell(sheet: Any, value: Any) -> Any:
    from openpyxl.cell import WriteOnlyCell

    if isinstance(value, int) and abs(value) >= 10**_EXACT_DIGITS:
        value = str(value)  # Excel would turn its last digits into zeros.
    if not isinstance(value, str):
        return value
    cell = WriteOnlyCell(sheet, _NOT_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", _fitted(value)))
    cell.data_type = "s"  # openpyxl takes "=…" for a formula and "#N/A" for an error.
    return cell
