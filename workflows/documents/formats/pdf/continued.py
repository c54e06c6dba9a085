"""A table that goes on over a page keeps its columns, though some of them may be empty there."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from workflows.documents.document import BOX_BYTES, DocumentLine, extent_of
from workflows.documents.formats.grid import SEPARATOR, row_line
from workflows.documents.formats.pdf.fragments import is_number

_MIN_COLUMNS = 3
_SLACK = 0.01  # Of the page's width.


class _Cell(NamedTuple):
    line: DocumentLine
    left: float
    right: float


_Columns = list[tuple[float, float]]


def with_continued_tables(pages: list[list[DocumentLine]]) -> Iterator[list[DocumentLine]]:
    columns: _Columns = []
    for page in pages:
        lines = list(page)
        tables = list(_tables(lines))
        for table in tables[:2] if columns else ():  # The page's own header may be a table too.
            if rows := _in_columns(lines[table], columns):
                lines[table] = rows
                if table is tables[-1]:
                    tables = []
                break
        else:
            columns = []
        if tables:
            columns = _columns_of(lines[tables[-1]])
        yield lines


def _tables(lines: list[DocumentLine]) -> Iterator[slice]:
    starts = [at for at, line in enumerate(lines) if line.starts_table]
    for start, end in pairwise([*starts, len(lines)]):
        if len(lines[start].cells) >= _MIN_COLUMNS - 1:
            yield slice(start, end)


def _cells(row: DocumentLine) -> Iterator[tuple[int, _Cell]]:
    start = 0
    for column, text in enumerate(row.cells):
        boxes = row.boxes[start * BOX_BYTES : (start + len(text)) * BOX_BYTES]
        if extent := extent_of(boxes):
            yield column, _Cell(DocumentLine(text, boxes=boxes), *extent)
        start += len(text) + len(SEPARATOR)


def _columns_of(table: list[DocumentLine]) -> _Columns:
    """Where each column's text stands. A cell that reaches into the next column is left out."""
    columns: dict[int, tuple[float, float]] = {}
    for row in table:
        for at, cell in _cells(row):
            left, right = columns.get(at, (cell.left, cell.right))
            is_clear = all(cell.right < a or b < cell.left for other, (a, b) in columns.items() if other != at)
            if is_clear:
                columns[at] = (min(left, cell.left), max(right, cell.right))
    if len(columns) < max(len(table[0].cells), _MIN_COLUMNS):
        return []
    return [columns[at] for at in sorted(columns)]


def _in_columns(table: list[DocumentLine], columns: _Columns) -> list[DocumentLine] | None:
    """None if it is another table: one with a header of its own, or whose cells stand elsewhere."""
    first = [cell for cell in table[0].cells if cell]
    if not (any(map(is_number, first)) and len(columns) / 2 < len(first) <= len(columns)):
        return None
    rows = []
    for row in table:
        cells = [DocumentLine("")] * len(columns)
        for _, cell in _cells(row):
            under = [at for at, (a, b) in enumerate(columns) if cell.left < b + _SLACK and a - _SLACK < cell.right]
            under.sort(key=lambda at: max(cell.left, columns[at][0]) - min(cell.right, columns[at][1]))
            if not under or cells[under[0]].text:
                return None
            cells[under[0]] = cell.line
        if sum(bool(cell.text) for cell in cells) < sum(map(bool, row.cells)):
            return None
        rows.append(row_line(cells) if row.cells else row)
    return rows
