"""XLSX sheets, a row at a time. openpyxl's streaming reader pads rows, and knows nothing of merged or hidden cells."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils import column_index_from_string
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel, from_ISO8601
from openpyxl.utils.escape import unescape

from workflows.documents.formats.office.package import Node, Package, R, is_on, local_name, office_package
from workflows.documents.formats.office.sheet import Sheet, SheetCell, SheetRow, UnsavedFormula, rich_text
from workflows.documents.formats.pictures import Pictures
from workflows.documents.formats.typography import Font, Script

MAX_UNPACKED_MEGABYTES = 2_000
_MAX_COLUMNS = 16_384
_MERGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})["']""")
_SCRIPTS: dict[str | None, Script] = {"superscript": "super", "subscript": "sub"}
# Chinese and Japanese Excel have built-in date and time formats of their own, which a file does not spell out.
_FORMATS = BUILTIN_FORMATS | dict.fromkeys([*range(27, 37), *range(50, 59)], "yyyy-mm-dd")
_FORMATS |= dict.fromkeys([32, 33, 34, 35, 55, 56], "h:mm:ss")

_Runs = str | list[tuple[str, Font | None]]


class CellStyle(NamedTuple):
    font: Font = Font()
    number_format: str = "General"

    def value_of(self, number: float, *, since_1904: bool) -> Any:
        """Excel stores a date as a number, and only its format tells them apart."""
        if kind := _time_kind(self.number_format):
            with suppress(OverflowError, ValueError):
                return from_excel(number, MAC_EPOCH if since_1904 else WINDOWS_EPOCH, timedelta=kind == "duration")
        return int(number) if number % 1 == 0 and abs(number) < 1e15 else number


@cache
def _time_kind(number_format: str) -> str | None:
    return None if not is_date_format(number_format) else "duration" if is_timedelta_format(number_format) else "date"


@contextmanager
def xlsx_sheets(path: Path) -> Iterator[list[Sheet]]:
    with office_package(path, "XLSX", MAX_UNPACKED_MEGABYTES) as package:
        book, links = package.xml(main := package.main_part()), package.links(main)
        reader = _XlsxReader(package, main, book)
        yield [
            Sheet(
                node.get("name"),
                node.get("state", "visible") == "visible",
                partial(reader.rows, link.part),
                partial(_picture_texts, package, link.part),
            )
            for node in book.iter("{*}sheet")
            if (link := links[node.get(f"{R}id")]).kind == "worksheet"
        ]


def _picture_texts(package: Package, sheet: str, pictures: Pictures) -> Iterator[str]:
    for drawing in package.linked(sheet, "drawing"):
        for part in package.linked(drawing, "image"):
            yield pictures.text_of(posixpath.basename(part), package.read(part))


class _XlsxReader:
    def __init__(self, package: Package, main: str, book: Node) -> None:
        self.package = package
        self.since_1904 = any(is_on(node.get("date1904")) for node in book.iter("{*}workbookPr"))
        self.is_uncalculated = any(is_on(node.get("fullCalcOnLoad")) for node in book.iter("{*}calcPr"))
        """A program that cannot calculate saves 0 for each formula, and asks Excel to do it."""
        self.strings: list[_Runs] = []
        parts = package.linked(main, "sharedStrings")
        self.unread_strings = (_runs(node) for part in parts for node in package.stream(part, "si"))
        styles = (style for part in package.linked(main, "styles") for style in _styles(package.xml(part)))
        self.styles = {str(number): style for number, style in enumerate(styles)}
        self.merges = cache(self._merges)

    def rows(self, part: str) -> Iterator[SheetRow]:
        merges, hidden, number = self.merges(part), bytearray(_MAX_COLUMNS), 0
        for node in self.package.stream(part, "col", "row"):
            if local_name(node) == "col":
                if is_on(node.get("hidden")):
                    first, last = int(node.get("min")) - 1, min(int(node.get("max")), _MAX_COLUMNS)
                    hidden[first:last] = b"\1" * (last - first)
                continue
            number, column, cells = int(node.get("r", number + 1)), -1, {}
            for cell in node.iterchildren("{*}c"):
                column = (
                    column_index_from_string(name.rstrip("0123456789")) - 1 if (name := cell.get("r")) else column + 1
                )
                style = self.styles.get(cell.get("s", "0"), CellStyle())
                if len(cell) and (value := self._value(cell, style)) != "":
                    height = merges.get((number, column), 1)
                    cells[column] = SheetCell(value, style.number_format, height, bool(hidden[column]))
            yield SheetRow(number, cells, is_on(node.get("hidden")))

    def _value(self, cell: Node, style: CellStyle) -> Any:
        kind, children = cell.get("t", "n"), {local_name(child): child for child in cell}
        text = (children["v"].text if "v" in children else None) or ""
        if "f" in children and self.is_uncalculated and text.strip() in ("", "0"):
            return UnsavedFormula(f"={children['f'].text or ''}")
        if "is" in children or (kind == "s" and text) or kind in ("str", "e"):
            runs = _runs(children["is"]) if "is" in children else self._string(int(text)) if kind == "s" else text
            pairs = [(runs, None)] if isinstance(runs, str) else runs
            return rich_text((unescape(piece), font or style.font) for piece, font in pairs if piece)
        if not text.strip():
            return UnsavedFormula(f"={children['f'].text or ''}") if "f" in children else ""
        if style.font.hidden:
            return None
        if kind in ("b", "d"):
            return is_on(text) if kind == "b" else from_ISO8601(text)
        return style.value_of(int(text) if text.lstrip("-").isdigit() else float(text), since_1904=self.since_1904)

    def _string(self, index: int) -> _Runs:
        """They are read as they are needed, so that a text that is too long is refused early."""
        if index >= len(self.strings):
            self.strings += islice(self.unread_strings, index + 1 - len(self.strings))
        return self.strings[index]

    def _merges(self, part: str) -> dict[tuple[int, int], int]:
        """The height of each merged cell, by its row and column. They are listed after the last row."""
        heights, block = {}, b""
        with self.package.open(part) as file:
            while more := file.read(1 << 20):
                block = block[-100:] + more
                for letters, top, bottom in _MERGE.findall(block):
                    heights[int(top), column_index_from_string(letters.decode()) - 1] = int(bottom) - int(top) + 1
        return heights


def _styles(root: Node) -> Iterator[CellStyle]:
    fonts = dict(enumerate(map(_font, root.iterfind("{*}fonts//{*}font"))))
    formats = {int(node.get("numFmtId")): node.get("formatCode") for node in root.iterfind("{*}numFmts/{*}numFmt")}
    for node in root.iterfind("{*}cellXfs/{*}xf"):
        number = int(node.get("numFmtId", 0))
        number_format = formats.get(number) or _FORMATS.get(number, "General")
        yield CellStyle(fonts.get(int(node.get("fontId", 0)), Font()), number_format)


def _font(node: Node) -> Font:
    values = {local_name(child): child.get("val", "on") for child in node}
    return Font(
        values.get("name") or values.get("rFont"), _SCRIPTS.get(values.get("vertAlign")), is_on(values.get("strike"))
    )


def _runs(node: Node) -> _Runs:
    """A run with no font of its own has the cell's. Phonetic guides are left out."""
    runs = [
        (run.findtext("{*}t") or "", next(map(_font, run.iterchildren("{*}rPr")), None))
        for run in node.iterchildren("{*}r")
    ]
    plain = node.findtext("{*}t") or ""
    return [(plain, None), *runs] if runs else plain
