"""The rows of one block as lines of text. Rows of several cells make a table, though no lines are drawn."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, pairwise

from workflows.documents.document import DocumentLine
from workflows.documents.formats.grid import row_line
from workflows.documents.formats.pdf.fragments import Fragment, is_number, merged, unwrapped

_MIN_CELL_GAP = 1.0
_MIN_WIDE_GAP = 4.0  # Wider than a tab leaves.
_MAX_ROW_PITCH = 4.0
_MAX_WRAP_PITCH = 1.6
_LIST_MARK = re.compile(r"[^\w\s]|[(（\[]\w{1,4}[)）\]]|\w{1,3}[.)、]|\d+(\.\d){1,4}\.?|第.{1,8}[编章节条]")


def block_lines(rows: list[list[Fragment]]) -> Iterator[DocumentLine]:
    for is_table, group in groupby(rows, key=lambda row: bool(row[0].table)):
        if is_table:
            yield from (line for (table,) in group for line in table.table)
            continue
        run: list[list[Fragment]] = []
        for cells in _with_centred_cells([cells_of(row) for row in group]):
            if run and not _goes_on(run, cells):
                yield from _run_lines(run)
                run = []
            run.append(cells)
        yield from _run_lines(run)


def cells_of(row: list[Fragment]) -> list[Fragment]:
    """A wide gap ends a cell, unless it follows a label's colon, a list's number or a box to tick."""
    groups = [[row[0]]]
    for last, part in pairwise(row):
        gap, text = (part.left - last.right) / max(last.size, part.size), last.line.text
        is_label = text.endswith((":", "：")) and not part.line.text.endswith((":", "："))
        is_mark = last is row[0] and gap < _MIN_WIDE_GAP and _LIST_MARK.fullmatch(text) and len(row) < 4
        if part.is_cell or (gap >= _MIN_CELL_GAP and not (is_label or is_mark or (text in "☐☑☒" and gap < 2))):
            groups.append([])
        groups[-1].append(part)
    return list(map(merged, groups))


def _with_centred_cells(rows: list[list[Fragment]]) -> Iterator[list[Fragment]]:
    """A cell of two lines stands half a line above and half a line below the row's other cells."""
    at = 0
    while at < len(rows):
        above, row, below = [*rows[at : at + 3], [], []][:3]
        is_centred = row and len(above) == len(below) and _pitch(above, below) < _MAX_WRAP_PITCH
        is_centred = is_centred and all(map(_may_wrap, above, below))
        if is_centred and all(_overlap(a, b) < 0 for a in above + below for b in row):
            joined = (replace(_stacked(a, b), baseline=row[0].baseline) for a, b in zip(above, below, strict=True))
            yield sorted([*joined, *row], key=lambda cell: cell.left)
            at += 3
        else:
            yield above
            at += 1


def _may_wrap(above: Fragment, below: Fragment) -> bool:
    """Two numbers belong to two rows."""
    return _overlap(above, below) > 0 and not (is_number(above.line.text) and is_number(below.line.text))


def _goes_on(run: list[list[Fragment]], cells: list[Fragment]) -> bool:
    """A row of one cell goes on a table only as the next line of one of its cells."""
    full = next((row for row in run[:-8:-1] if len(row) > 1), None)
    if full is None:
        return False
    if len(cells) > 1:
        return _pitch(run[-1], cells) < _MAX_ROW_PITCH * (2 if len(cells) == len(full) > 2 else 1)
    return _pitch(run[-1], cells) < _MAX_ROW_PITCH / 2 and sum(_overlap(cells[0], cell) > 0 for cell in full) == 1


def _run_lines(run: list[list[Fragment]]) -> Iterator[DocumentLine]:
    columns = max(run, key=len, default=[])
    first = next((at for at, row in enumerate(run) if 2 * len(row) > len(columns)), 0)  # Titles stand above it.
    first = first if _is_table([row for row in run if len(row) > 1]) else len(run)
    yield from (merged(row).line for row in run[:first])
    table: list[dict[int, Fragment]] = []
    pitches = {at: _pitch(run[at - 1], run[at]) for at in range(first + 1, len(run))}
    short = {
        at for at in pitches if len(run[at]) <= len(columns) / 2 and not any(is_number(c.line.text) for c in run[at])
    }
    row_pitch = min((pitch for at, pitch in pitches.items() if at not in short), default=0)
    for at in range(first, len(run)):
        placed = _placed(run[at], columns)
        if at in short and pitches[at] < min(0.9 * row_pitch, _MAX_WRAP_PITCH):  # The next line of the same cells.
            for column, cell in placed.items():
                table[-1][column] = _stacked(table[-1][column], cell) if column in table[-1] else cell
        else:
            table.append(placed)
    for number, cells in enumerate(table):
        if len(cells) == 1:
            yield from (cell.line for cell in cells.values())
        else:
            line = row_line([cells[at].line if at in cells else DocumentLine("") for at in range(len(columns))])
            yield line._replace(starts_table=not number)


def _is_table(rows: list[list[Fragment]]) -> bool:
    """Justified text and spaced-out titles have gaps too, but narrow ones that do not line up."""
    has_wide_gap = [any(b.left - a.right > _MIN_WIDE_GAP * a.size for a, b in pairwise(row)) for row in rows]
    if not (long := [row for row in rows if len(row) > 2]):
        return len(rows) > 1 and all(has_wide_gap)
    pairs = (zip(above, below, strict=True) for above, below in pairwise(long) if len(above) == len(below))
    return any(has_wide_gap) or any(all(_overlap(a, b) > 0 for a, b in cells) for cells in pairs)


def _placed(row: list[Fragment], columns: list[Fragment]) -> dict[int, Fragment]:
    """Each cell under the column that is nearest to it, keeping their order."""
    placed, end = {}, len(columns)
    for number, cell in reversed(list(enumerate(row))):
        end = (
            number if len(row) == len(columns) else max(range(number, end), key=lambda at: _overlap(cell, columns[at]))
        )
        placed[end] = cell
    return placed


def _stacked(above: Fragment, below: Fragment) -> Fragment:
    return replace(above, line=unwrapped([above.line, below.line]))


def _overlap(a: Fragment, b: Fragment) -> float:
    """Negative if they are apart."""
    return min(a.right, b.right) - max(a.left, b.left)


def _pitch(above: list[Fragment], below: list[Fragment]) -> float:
    return (below[0].middle - above[0].middle) / max(above[0].size, below[0].size)
