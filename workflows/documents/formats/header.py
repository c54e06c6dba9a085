"""Which of a table's first rows is its header, where no column's name gives it away."""

import re
from collections.abc import Sequence
from typing import Any

from workflows.documents.formats.delimited import RawRow

_LONGEST_NAME = 40
_FIGURE = re.compile(r"[A-Za-z]{0,4}[\s#$€£¥-]*\d[\d\s.,:/%年月日-]*")
_SENTENCE = re.compile(r".*[.!。！，]|.*，.*")


def filled(row: RawRow) -> dict[int, Any]:
    return {at: cell for at, cell in row.cells.items() if cell is not None and str(cell).strip()}


def guess_header(top: Sequence[RawRow]) -> RawRow | None:
    """None if the first row is a record already. In doubt it is taken for one, since that loses nothing."""
    wide = next((row for row in top if len(filled(row)) > 1), top[0])
    rows = top[top.index(wide) :]
    if _is_one_column_of_prose(top, wide):
        rows = top
    rows = _without_titles(rows)
    figures = _figure_columns(rows)
    first = rows[0]
    if not figures:
        return None if any(map(_is_prose, filled(first).values())) and _is_prose_below(rows) else first
    leading: list[RawRow] = []
    for row in rows:
        if figures & filled(row).keys() and all(_is_figure(filled(row)[at]) for at in figures & filled(row).keys()):
            break
        leading.append(row)
    if leading:
        # Of several rows of words above the figures, the header is the fullest, and of those the last.
        fullest: RawRow = max(reversed(leading), key=lambda row: len(filled(row)))
        return fullest
    return first if _names_years(first, figures) else None


def _is_one_column_of_prose(top: Sequence[RawRow], wide: RawRow) -> bool:
    """In a text file of one column, only the lines that have a comma are wide."""
    return len(filled(top[0])) == 1 and 2 * sum(max(row.cells) == max(wide.cells) for row in top) <= len(top)


def _without_titles(rows: Sequence[RawRow]) -> Sequence[RawRow]:
    """A title ends before the last column that most rows fill."""
    ends = sorted(max(filled(row), default=0) for row in rows)
    usual = ends[len(ends) // 2]
    for index, row in enumerate(rows):
        if max(filled(row), default=0) >= usual:
            return rows[index:] if index == 0 or _could_be_names(row) else rows
    return rows


def _figure_columns(rows: Sequence[RawRow]) -> set[int]:
    """The columns that hold only numbers, dates or ids in the lower half of these rows."""
    lower = [filled(row) for row in rows[max(len(rows) // 2, 1) :]]
    columns = {at for cells in lower for at in cells}
    return {at for at in columns if all(_is_figure(cells[at]) for cells in lower if at in cells)}


def _names_years(row: RawRow, figures: set[int]) -> bool:
    years = [cell for at, cell in filled(row).items() if at in figures and re.fullmatch(r"(19|20)\d\d", str(cell))]
    return len(years) == len(figures) > 1


def _could_be_names(row: RawRow) -> bool:
    return not any(_is_figure(cell) or _is_prose(cell) for cell in filled(row).values())


def _is_figure(cell: Any) -> bool:
    return not isinstance(cell, str) or (len(cell) <= _LONGEST_NAME and bool(_FIGURE.fullmatch(cell.strip())))


def _is_prose(cell: Any) -> bool:
    text = str(cell).strip()
    return len(text) > _LONGEST_NAME or (len(text) > 10 and bool(_SENTENCE.fullmatch(text)))


def _is_prose_below(rows: Sequence[RawRow]) -> bool:
    return any(_is_prose(cell) for row in rows[1:] for cell in filled(row).values())
