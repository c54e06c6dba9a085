"""A sheet of any kind of workbook. Rows hold only the cells that are filled, so a far-off cell costs nothing."""

import datetime
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from workflows.documents.formats.office.number_formats import duration_text, moment_text, number_text
from workflows.documents.formats.pictures import Pictures
from workflows.documents.formats.typography import Font, as_seen


class UnsavedFormula(str):
    """A formula whose value is not in the file, because a program wrote it and no spreadsheet has opened it."""


class SheetCell(NamedTuple):
    value: Any
    """None if the cell is struck out."""
    number_format: str = "General"
    height: int = 1
    """The number of rows that it covers."""
    in_hidden_column: bool = False
    text: str | None = None
    """As it is shown, where the file says so."""


class SheetRow(NamedTuple):
    number: int
    cells: dict[int, SheetCell]
    """By column, from 0."""
    hidden: bool


@dataclass(frozen=True)
class Sheet:
    name: str
    visible: bool
    rows: Callable[[], Iterable[SheetRow]]
    pictures: Callable[[Pictures], Iterable[str]] = lambda pictures: ()
    """The texts of the pictures that are pasted into it."""


def rich_text(runs: Iterable[tuple[str, Font]]) -> str | None:
    """None if all of it is struck out."""
    runs = list(runs)
    text = "".join(as_seen(text, font) for text, font in runs).replace("\r\n", "\n")
    return None if not text.strip() and any(font.hidden for _, font in runs) else text


def visible_rows(
    sheet: Sheet, on_hidden: Callable[[int], None] = lambda number: None, *, keep_hidden: bool = False
) -> Iterator[SheetRow]:
    """The rows that show something of their own, each with the merged cells that cover it from above."""
    merged: dict[int, tuple[int, SheetCell]] = {}
    for number, cells, hidden in sheet.rows():
        merged = {column: (last, cell) for column, (last, cell) in merged.items() if last >= number}
        own = {column: cell for column, cell in cells.items() if column not in merged}
        seen = {column: cell for column, cell in own.items() if cell.value is not None}
        if seen and (keep_hidden or not hidden):
            yield SheetRow(number, {column: cell for column, (_, cell) in merged.items()} | seen, False)
        elif own:
            on_hidden(number)
        merged |= {column: (number + cell.height - 1, cell) for column, cell in seen.items() if cell.height > 1}


def shown(cell: SheetCell) -> str:
    """A number keeps its decimals, percent sign and currency. A date is written as 2025-03-01: it has one reading."""
    value = cell.value
    if isinstance(value, UnsavedFormula):
        return "(not calculated)"
    if isinstance(value, datetime.datetime):
        return moment_text(value, cell.number_format)
    if cell.text is not None:
        return cell.text
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.timedelta):
        return duration_text(value, cell.number_format)
    if isinstance(value, datetime.time):
        return moment_text(value, cell.number_format)
    if isinstance(value, int | float):
        return number_text(value, cell.number_format)
    return str(value)
