"""Tables that Excel opens properly, in which text stays text."""

import csv
import datetime
import errno
import io
import json
import logging
import os
import re
import tempfile
import uuid
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python

from workflows.core.errors import UsageError

logger = logging.getLogger(__name__)

MAX_SHEET_ROWS = 1_048_576
MAX_CELL_CHARACTERS = 32_767
MAX_NOTES = 50_000
"""Notes stay in memory until the workbook is saved, and Excel slows down with many more."""
_EXACT_DIGITS = 15
_MAX_TITLE, _MAX_INLINE_CHOICES = 31, 255
_TEXT_FORMAT = "@"  # In a General cell, Excel turns a typed 007 into 7, and a 20-digit number into 2.4E+19.
_ESCAPED_SPACE = "_x0020_"
_HALF_AN_ESCAPE = re.compile(r"_x[0-9A-F]{0,4}\Z")
_TINT = "FFFFE699"
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+([.,][0-9]+)*")
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_NOT_IN_A_TITLE = re.compile(r"[\\/*?:\[\]'\x00-\x1f\ud800-\udfff]")


def delimited_line(cells: Iterable[Any], separator: str = ",") -> str:
    """One row of a CSV file. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    line = io.StringIO()
    csv.writer(line, delimiter=separator).writerow(map(_csv_cell, cells))
    return line.getvalue()


def unguarded(cell: str) -> str:
    """A CSV cell without the apostrophe that `delimited_line` may have put before it."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def cell_text(cell: Any) -> str:
    """A cell as text, whichever type a spreadsheet or pandas has given it."""
    if isinstance(cell := _flat(cell), str):
        return cell
    if cell is None or str(cell) in ("nan", "<NA>", "NaT"):
        return ""
    if isinstance(cell, datetime.date):
        return cell.isoformat().removesuffix("T00:00:00")
    if isinstance(cell, float):  # Digits past a spreadsheet's own are noise, as in a formula's 0.30000000000000004.
        cell = Decimal(f"{cell:.{_EXACT_DIGITS}g}")
    if isinstance(cell, Decimal):
        digits = f"{cell:f}"
        return digits.rstrip("0").removesuffix(".") if "." in digits and _is_exact(cell) else digits
    return str(cell)


def is_cut(cell: Any) -> bool:
    """Whether this is a text that was too long for its cell."""
    return isinstance(cell, str) and cell.endswith("…") and _is_too_long(_escaped(cell) + _ESCAPED_SPACE)


@contextmanager
def errors_naming(path: Path | None) -> Iterator[None]:
    """An open file's errors do not say which file it is. None stands for a temporary file."""
    try:
        yield
    except OSError as error:
        error.filename = str(path or tempfile.gettempdir())
        raise


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` only if the block ends well. Only its owner can read it."""
    draft = path.with_name(f".{uuid.uuid4().hex[:12]}.partial")
    try:
        with errors_naming(path):
            draft.touch(mode=0o600)
            yield draft
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class NotedCell(NamedTuple):
    value: Any
    note: str = ""
    is_tinted: bool = False


class WorkbookWriter:
    """Rows go to disk as they come, and its sheets can be filled side by side."""

    def __init__(self) -> None:
        from openpyxl import Workbook

        self.book = Workbook(write_only=True)
        self.sheets: list[SheetWriter] = []
        self.notes = self.cut_cells = 0

    def add_sheet(
        self, title: str, header: Sequence[str], *, hidden: bool = False, avoid: str = "", texts: Collection[int] = ()
    ) -> "SheetWriter":
        """The title is changed where Excel would refuse it, or where it is taken or is `avoid`.

        `texts` has the positions of the columns that hold text, also in empty cells and in rows that a person adds.
        """
        title = _NOT_IN_A_TITLE.sub("_", title).strip() or "_"
        taken = {name.casefold() for name in (*self.book.sheetnames, avoid, "History")}
        titles = [title[:_MAX_TITLE], *(f"{title[: _MAX_TITLE - 5]} {number}" for number in range(2, len(taken) + 2))]
        sheet = self.book.create_sheet(next(one for one in titles if one.casefold() not in taken))
        sheet.sheet_state = "hidden" if hidden else "visible"
        self.sheets.append(SheetWriter(self, sheet, header, texts))
        return self.sheets[-1]


class SheetWriter:
    def __init__(self, writer: WorkbookWriter, sheet: Any, header: Sequence[str], texts: Collection[int]) -> None:
        from openpyxl.styles import Font, PatternFill
        from openpyxl.utils import get_column_letter

        self.title: str = sheet.title
        self._writer, self._sheet, self._count = writer, sheet, 1
        self._letters = [get_column_letter(number) for number in range(1, len(header) + 1)]
        self._tint = PatternFill("solid", fgColor=_TINT)
        self._choices: dict[int, Sequence[Any]] = {}
        sheet.freeze_panes = "A2"
        self._texts = texts
        for position, letter in enumerate(self._letters):
            sheet.column_dimensions[letter].width = 20
            if position in texts:
                sheet.column_dimensions[letter].number_format = _TEXT_FORMAT
        titles = [self._cell(name) for name in header]
        for title in titles:
            title.font = Font(bold=True)
        sheet.append(titles)

    def append(self, row: Iterable[Any]) -> None:
        """Each cell is a value or a NotedCell."""
        if self._count == MAX_SHEET_ROWS:
            raise UsageError(f"A sheet cannot hold {MAX_SHEET_ROWS:,} rows. Write a .csv, .jsonl or .parquet file.")
        noted = [cell if isinstance(cell, NotedCell) else NotedCell(cell) for cell in row]
        self._sheet.append([self._cell(*cell, is_text=at in self._texts) for at, cell in enumerate(noted)])
        self._count += 1

    def offer_choices(self, position: int, choices: Sequence[Any]) -> None:
        """Give a column a drop-down list, also in the rows that a person may add."""
        self._choices[position] = choices

    def finish(self) -> None:
        from openpyxl.worksheet.datavalidation import DataValidation

        self._sheet.auto_filter.ref = f"A1:{self._letters[-1]}{self._count}"
        for position, choices in self._choices.items():
            letter = self._letters[position]
            rule = DataValidation("list", formula1=self._list_of(choices), allow_blank=True, showErrorMessage=True)
            rule.add(f"{letter}2:{letter}{MAX_SHEET_ROWS}")
            self._sheet.data_validations.append(rule)

    def _list_of(self, choices: Sequence[Any]) -> str:
        """Excel reads a choice that is written in the rule as if it were typed: it would turn "007" into 7."""
        inline = ",".join(map(cell_text, choices))
        are_words = all(isinstance(one, str) and re.fullmatch(r"[^\W\d][\w -]*", one) for one in choices)
        if are_words and len(inline) <= _MAX_INLINE_CHOICES:
            return f'"{inline}"'
        listing = self._writer.add_sheet("tenon choices", ["choices"], hidden=True)
        for choice in choices:
            listing.append([choice])
        return f"'{listing.title}'!$A$2:$A${len(choices) + 1}"

    def _cell(self, value: Any, note: str = "", is_tinted: bool = False, is_text: bool = False) -> Any:
        from openpyxl.cell import WriteOnlyCell
        from openpyxl.comments import Comment

        if isinstance(value := _sheet_value(value), str):
            if _is_too_long(_escaped(value)):
                self._writer.cut_cells += 1
                note = f"Cut: Excel cannot hold all {len(value):,} characters. A .csv or .jsonl file can.\n{note}"
                is_tinted = True
            cell = WriteOnlyCell(self._sheet, _fitted(value))
            cell.data_type = "s"  # openpyxl takes "=…" for a formula and "#N/A" for an error.
        else:
            cell = WriteOnlyCell(self._sheet, value)
        if isinstance(value, str) or (is_text and value is None):
            cell.number_format = _TEXT_FORMAT
        elif isinstance(value, Decimal):
            places = len(f"{value:f}".partition(".")[2])
            cell.number_format = f"#,##0.{'0' * places}".removesuffix(".")
        elif type(value) is int and abs(value) >= 10**11:
            cell.number_format = "0"  # Excel would show 1.23457E+11.
        if is_tinted:
            cell.fill = self._tint
        self._writer.notes += bool(note)
        if note and self._writer.notes <= MAX_NOTES:
            lines = sum(len(line.encode(errors="replace")) // 50 + 1 for line in note.splitlines())
            cell.comment = Comment(_fitted(note.strip()), "Tenon", height=min(20 * lines + 20, 600), width=360)
        return cell


@contextmanager
def new_workbook(path: Path) -> Iterator[WorkbookWriter]:
    """The workbook is saved when the block ends."""
    from lxml.etree import SerialisationError

    writer = WorkbookWriter()
    try:
        yield writer
        for sheet in list(writer.sheets):
            sheet.finish()
        saved = io.BytesIO()  # After a failed write, a ZipFile would try again when it is collected.
        writer.book.save(saved)
        path.write_bytes(saved.getbuffer())
    except BaseException as error:
        for unfinished in writer.book.worksheets:
            with suppress(Exception):  # Left open, it prints a traceback when it is collected.
                unfinished.close()
        # lxml writes the sheets, and reports a full disk as "IO_ENOSPC".
        if isinstance(error, SerialisationError) and (code := getattr(errno, str(error).removeprefix("IO_"), None)):
            raise OSError(code, os.strerror(code)) from error
        raise
    if writer.cut_cells:
        logger.warning("%d cells were cut at Excel's limit of 32,767 characters. CSV has no limit.", writer.cut_cells)
    if writer.notes > MAX_NOTES:
        logger.warning("Only the first %s notes were written. A .jsonl file holds every source.", f"{MAX_NOTES:,}")


def _flat(value: Any) -> Any:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=lambda one: to_jsonable_python(one, fallback=str))
    return value


def _csv_cell(value: Any) -> Any:
    value = _flat(value)
    if isinstance(value, str) and _FORMULA.match(value) and not _NEGATIVE_NUMBER.fullmatch(value):
        return f"'{value}"
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date()  # A sheet does not tell a date from its midnight.
    return value


def _sheet_value(value: Any) -> Any:
    """`value` itself where Excel can hold it exactly, and otherwise its text."""
    if isinstance(value, int | Decimal):
        fits = _is_exact(Decimal(value))
    elif isinstance(value, datetime.date | datetime.time):
        fits = getattr(value, "tzinfo", None) is None and getattr(value, "year", 1900) >= 1900
    else:
        fits = isinstance(value, float | datetime.timedelta | None)
    return value if fits else cell_text(value)


def _is_exact(number: Decimal) -> bool:
    """Excel turns the digits after the fifteenth into zeros."""
    return number.is_finite() and len(number.as_tuple().digits) <= _EXACT_DIGITS and abs(number.adjusted()) < 15


def _fitted(text: str) -> str:
    """The text as a cell holds it. It is measured after escaping, because openpyxl cuts that form with no mark."""
    escaped = _escaped(text)
    if not _is_too_long(escaped):
        return escaped
    start = escaped.encode("utf-16-le")[: 2 * (MAX_CELL_CHARACTERS - 1)].decode("utf-16-le", "ignore")
    return _HALF_AN_ESCAPE.sub("", start) + "…"


def _is_too_long(escaped: str) -> bool:
    return len(escaped.encode("utf-16-le")) > 2 * MAX_CELL_CHARACTERS


def _escaped(text: str) -> str:
    return _NOT_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
