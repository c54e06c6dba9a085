"""A sheet of any kind of workbook. Rows hold only the cells that are filled, so a far-off cell costs nothing."""

import datetime
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any, NamedTuple

from workflows.documents.formats.typography import Font, as_seen

_FORMAT_PIECE = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<currency>[^]-]*)[^]]*\]|\[[^]]*\]|[_*].'
    r"|(?P<digits>[#0?][#0?,.]*|\.[#0?]+|General)|(?P<plain>.)"
)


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
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    if isinstance(value, datetime.date) or (cell.text is None and not isinstance(value, int | float)):
        return str(value)
    if cell.text is not None:
        return cell.text
    return str(value).upper() if isinstance(value, bool) else _formatted(value, cell.number_format)


def _formatted(value: float, number_format: str) -> str:
    sections = number_format.split(";")
    section = 2 if value == 0 and len(sections) > 2 else 1 if value < 0 and len(sections) > 1 else 0
    pieces = list(_FORMAT_PIECE.finditer(sections[section]))
    patterns = [piece["digits"] for piece in pieces if piece["digits"]]
    plain = [piece["plain"] for piece in pieces]
    # Fractions, exponents, conditions, and numbers shown in thousands are given in full.
    if len(patterns) > 1 or "@" in plain or re.search(r"\[[<>=]", number_format) or "".join(patterns).endswith(","):
        return f"{value:.15g}"
    digits = f"{abs(value) * (100 if '%' in plain else 1):.15g}"
    if patterns and patterns != ["General"]:
        whole, _, decimals = patterns[0].partition(".")
        rounded = Decimal(digits).quantize(Decimal(10) ** -len(decimals), ROUND_HALF_UP, Context(prec=999))
        integer, _, fraction = format(rounded, ",f" if "," in whole else "f").partition(".")
        fraction = fraction.rstrip("0").ljust(decimals.count("0"), "0")
        digits = integer.zfill(whole.count("0")) + (f".{fraction}" if fraction else "")
    text = "".join(digits if piece["digits"] else "".join(piece.groups("")) for piece in pieces).strip()
    # A format may mark a negative number by its colour alone.
    return f"-{text}" if value < 0 and patterns and not (section and re.search(r"[-(−]", text)) else text
