"""OpenDocument sheets, as LibreOffice saves them."""

import datetime
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from workflows.core.errors import InputError
from workflows.documents.formats.office.package import Node, Package, is_on, local_name, office_package
from workflows.documents.formats.office.sheet import Sheet, SheetCell, SheetRow, UnsavedFormula, rich_text
from workflows.documents.formats.typography import Font

MAX_UNPACKED_MEGABYTES = 2_000
MAX_CELLS = 10_000_000
_MAX_COLUMNS = 16_384
_MAX_SPACES = 100
_OFFICE, _STYLE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "style", "table", "text")
)
_CHARACTERS = {"s": " ", "tab": "\t", "line-break": "\n"}
_DURATION = re.compile(r"PT(\d+)H(\d+)M([\d.]+)S")


@contextmanager
def ods_sheets(path: Path, check_length: Callable[[int], None] | None) -> Iterator[list[Sheet]]:
    """All sheets are in one part, which is read at once. So `check_length` is told here how much text is shown."""
    with office_package(path, "ODS", MAX_UNPACKED_MEGABYTES) as package:
        yield list(_OdsReader(path, check_length).sheets(package))


class _OdsReader:
    """A file writes a run of equal cells or rows once, with a count. Empty ones are counted and never made."""

    def __init__(self, path: Path, check_length: Callable[[int], None] | None) -> None:
        self.path = path
        self.check_length = check_length
        self.cell_count = 0
        self.length = 0
        self.styles: dict[str | None, dict[str, str]] = {}
        self.columns: list[tuple[bool, str | None]] = []
        """Whether each column of the sheet being read is hidden, and the style of its cells."""

    def sheets(self, package: Package) -> Iterator[Sheet]:
        for node in package.stream("styles.xml", "style") if "styles.xml" in package.parts else ():
            self._add_style(node)
        rows, number = list[SheetRow](), 1
        for node in package.stream("content.xml", "style", "table", "table-column", "table-row"):
            if node.tag == f"{_STYLE}style":
                self._add_style(node)
            elif node.tag == f"{_TABLE}table-column":
                column = _is_hidden(node), node.get(f"{_TABLE}default-cell-style-name")
                self.columns += [column] * min(_repeats(node, "columns"), _MAX_COLUMNS - len(self.columns))
            elif node.tag == f"{_TABLE}table-row":
                repeats = _repeats(node, "rows")
                if cells := self._cells(node, repeats):
                    self._count(node, cells, repeats)
                    rows += (SheetRow(number + offset, cells, _is_hidden(node)) for offset in range(repeats))
                number += repeats
            elif node.tag == f"{_TABLE}table":
                yield Sheet(node.get(f"{_TABLE}name", ""), self._is_shown(node), rows.copy)
                rows, number, self.columns = [], 1, []

    def _is_shown(self, table: Node) -> bool:
        return is_on(self.styles.get(table.get(f"{_TABLE}style-name"), {}).get("display", "true"))

    def _count(self, row: Node, cells: dict[int, SheetCell], copies: int) -> None:
        if self.check_length and not _is_hidden(row) and all(map(self._is_shown, row.iterancestors(f"{_TABLE}table"))):
            self.length += copies * sum(len(cell.text or "") for cell in cells.values() if not cell.in_hidden_column)
            self.check_length(self.length)

    def _add_style(self, node: Node) -> None:
        own = {name.rpartition("}")[2]: value for child in node for name, value in child.items()}
        self.styles[node.get(f"{_STYLE}name")] = self.styles.get(node.get(f"{_STYLE}parent-style-name"), {}) | own

    def _cells(self, row: Node, copies: int) -> dict[int, SheetCell]:
        cells, first = {}, 0
        for node in row:
            repeats = _repeats(node, "columns")
            if node.tag == f"{_TABLE}table-cell" and (cell := self._cell(node, first)).value != "":
                self.cell_count += repeats * copies
                if self.cell_count > MAX_CELLS:
                    raise InputError(f"{self.path} has more than the limit of {MAX_CELLS:,} filled cells.")
                for column in range(first, first + repeats):
                    cells[column] = cell._replace(in_hidden_column=self._column(column)[0])
            first += repeats
        return cells

    def _column(self, column: int) -> tuple[bool, str | None]:
        return self.columns[column] if column < len(self.columns) else (False, None)

    def _cell(self, node: Node, column: int) -> SheetCell:
        font = self._font(node.get(f"{_TABLE}style-name") or self._column(column)[1], Font())
        runs = [run for line in node.iterchildren(f"{_TEXT}p") for run in [("\n", Font()), *self._runs(line, font)]]
        text = rich_text(runs[1:])
        value = None if text is None else _value(node, text)
        return SheetCell(value, height=int(node.get(f"{_TABLE}number-rows-spanned", 1)), text=text or None)

    def _runs(self, parent: Node, font: Font) -> Iterator[tuple[str, Font]]:
        font = self._font(parent.get(f"{_TEXT}style-name"), font)
        if parent.text:
            yield parent.text, font
        for node in parent:
            if local_name(node) in _CHARACTERS:
                yield _CHARACTERS[local_name(node)] * min(int(node.get(f"{_TEXT}c", 1)), _MAX_SPACES), font
            elif local_name(node) != "annotation":
                yield from self._runs(node, font)
            if node.tail:
                yield node.tail, font

    def _font(self, style: str | None, font: Font) -> Font:
        properties = self.styles.get(style, {})
        if position := properties.get("text-position"):
            lowered, level = position.startswith(("sub", "-")), position.startswith("0")
            font = font._replace(script=None if level else "sub" if lowered else "super")
        if line := properties.get("text-line-through-style"):
            font = font._replace(hidden=is_on(line))
        return font._replace(name=properties.get("font-name", font.name))


def _value(node: Node, text: str) -> Any:
    kind = node.get(f"{_OFFICE}value-type")
    if kind in ("float", "percentage", "currency") and not re.fullmatch(r"0\d+", text):
        number = float(node.get(f"{_OFFICE}value"))
        return int(number) if number.is_integer() else number
    if kind == "date":
        return datetime.datetime.fromisoformat(node.get(f"{_OFFICE}date-value"))
    if kind == "time" and (parts := _DURATION.fullmatch(node.get(f"{_OFFICE}time-value"))):
        time = datetime.timedelta(hours=int(parts[1]), minutes=int(parts[2]), seconds=float(parts[3]))
        return time if time.days else (datetime.datetime.min + time).time()
    if kind == "boolean":
        return is_on(node.get(f"{_OFFICE}boolean-value"))
    if kind is None and node.find(f"{_TEXT}p") is None and (formula := node.get(f"{_TABLE}formula")):
        return UnsavedFormula(formula.removeprefix("of:"))
    return text or node.get(f"{_OFFICE}string-value", "")


def _repeats(node: Node, what: str) -> int:
    return max(int(node.get(f"{_TABLE}number-{what}-repeated", 1)), 1)


def _is_hidden(node: Node) -> bool:
    return node.get(f"{_TABLE}visibility") in ("collapse", "filter")
