"""A table inside a document, as one line for each row with " | " between its cells."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from workflows.core.errors import InputError
from workflows.documents.document import DocumentLine, joined

SEPARATOR = " | "
_MAX_LINES_IN_A_CELL = 20
_MAX_GROWTH = 200  # Of a table's text, by its empty and merged cells.
_FREE_CHARACTERS = 2_000_000


@dataclass(slots=True)
class GridCell:
    """A merged cell stands at its top left corner. `height` is the number of rows that it covers."""

    row: int
    column: int
    lines: list[DocumentLine]
    height: int = 1


def table_lines(cells: Iterable[GridCell]) -> Iterator[DocumentLine]:
    """A cell is repeated in every row that it covers. Rows and columns that hold nothing are left out."""
    rows: defaultdict[int, dict[int, GridCell]] = defaultdict(dict)
    columns, budget = set[int](), _FREE_CHARACTERS
    for cell in cells:
        cell.lines = [line for line in cell.lines if line.text.strip()]
        rival = rows[cell.row].get(cell.column)
        if rival and rival.lines != cell.lines:  # Cells that overlap share one place.
            cell.lines = rival.lines + cell.lines
        rows[cell.row][cell.column] = cell
        if cell.lines:
            columns.add(cell.column)
            budget += _MAX_GROWTH * sum(len(line.text) for line in cell.lines)
    order, merged, begun = sorted(columns), dict[int, GridCell](), False
    for number, own in sorted(rows.items()):
        if not (filled := [cell for _, cell in sorted(own.items()) if cell.lines]):
            continue
        row = {column: cell for column, cell in merged.items() if cell.row + cell.height > number} | own
        merged = {column: cell for column, cell in row.items() if cell.height > 1 and cell.lines}
        is_title = len(row) == 1 and (not begun or filled[0].column == order[0])
        if is_title or len(order) == 1 or any(map(_is_layout, filled)):
            yield from (line for cell in filled for line in cell.lines)
            continue
        line = row_line([_flattened(row[column]) if column in row else DocumentLine("") for column in order])
        if (budget := budget - len(line.text)) < 0:
            raise InputError(f"A table's empty and merged cells make it over {_MAX_GROWTH} times as long as its text.")
        yield line._replace(starts_table=not begun)
        begun = True


def row_line(cells: list[DocumentLine]) -> DocumentLine:
    return joined(SEPARATOR, cells)._replace(cells=tuple(cell.text for cell in cells))


def _is_layout(cell: GridCell) -> bool:
    """Pages and mails are often laid out by a table, whose cells hold whole sections and other tables."""
    return len(cell.lines) > _MAX_LINES_IN_A_CELL or any(line.cells for line in cell.lines)


def _flattened(cell: GridCell) -> DocumentLine:
    line = joined(" ", cell.lines)
    text = line.text.replace("\n", " ")
    return line._replace(text=text if line.boxes else text.strip())
