"""The words of a page, in any order → its lines in reading order. Tables that are drawn with lines are found here."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from workflows.documents.document import DocumentLine
from workflows.documents.formats.grid import GridCell, table_lines
from workflows.documents.formats.pdf.columns import blocks_of
from workflows.documents.formats.pdf.fragments import Fragment, Rule, is_number, merged, phrases, rows_of, unwrapped
from workflows.documents.formats.pdf.rows import block_lines

_SNAP = 2.5  # Points. Lines that come so close are one line, or touch.
_MAX_RULES = 600  # In one direction. More make a drawing.
_MAX_WRAPPED_LINES = 12


class _Box(NamedTuple):
    top: float
    bottom: float
    left: float
    right: float


def page_lines(words: list[Fragment], across: list[Rule], down: list[Rule]) -> list[DocumentLine]:
    """`across` and `down` are the horizontal and the vertical lines that are drawn on the page."""
    tables, across = [], _joined(across)
    for grid in _grids(across, _joined(down)):
        boxes = [grid.box_of(word) for word in words]
        cells: defaultdict[_Box, list[Fragment]] = defaultdict(list)
        for word, box in zip(words, boxes, strict=True):
            if box:
                cells[box].append(word)
        if len({box.left for box in cells}) > 1 and (lines := tuple(table_lines(_grid_cells(cells)))):
            first, (top, bottom, left, right) = next(iter(cells.values()))[0], grid.frame
            baseline = top + first.size
            tables.append(
                Fragment(lines[0], left, right, baseline, first.size, first.order, None, lines, bottom - baseline)
            )
            words = [word for word, box in zip(words, boxes, strict=True) if not box]
    return [line for block in blocks_of(phrases(words) + tables, across) for line in block_lines(block)]


def _joined(rules: list[Rule]) -> list[Rule]:
    """Programs draw a table's line in pieces, one for each cell."""
    levels: list[list[Rule]] = []
    for rule in sorted(rules):
        if not levels or rule.at - levels[-1][0].at > _SNAP:
            levels.append([])
        levels[-1].append(rule)
    whole: list[Rule] = []
    for level in levels:
        for _, start, end in sorted(level, key=lambda rule: rule.start):
            if whole and whole[-1].at == level[0].at and start <= whole[-1].end + _SNAP:
                whole[-1] = whole[-1]._replace(end=max(end, whole[-1].end))
            else:
                whole.append(Rule(level[0].at, start, end))
    return [rule for rule in whole if rule.end - rule.start > 3 * _SNAP]


class _Grid:
    """Lines that touch one another. The table's outer border need not be drawn."""

    def __init__(self, across: list[Rule], down: list[Rule]) -> None:
        self.across, self.down = across, down
        top, bottom = min(rule.start for rule in down), max(rule.end for rule in down)
        self.frame = _Box(top, bottom, min(rule.start for rule in across), max(rule.end for rule in across))

    def box_of(self, word: Fragment) -> _Box | None:
        x, y, (top, bottom, left, right) = (word.left + word.right) / 2, word.middle, self.frame
        if not (top < y < bottom and left < x < right):
            return None
        return _Box(*_around(self.across, y, x, top, bottom), *_around(self.down, x, y, left, right))


def _around(rules: list[Rule], at: float, along: float, first: float, last: float) -> tuple[float, float]:
    """The nearest of `rules` before `at` and after it, among those that reach `along`."""
    split = bisect_right(rules, (at,))
    before = (rule.at for rule in reversed(rules[:split]) if rule.start <= along <= rule.end)
    after = (rule.at for rule in rules[split:] if rule.start <= along <= rule.end)
    return next(before, first), next(after, last)


def _grids(across: list[Rule], down: list[Rule]) -> Iterator[_Grid]:
    """The smallest first, since a frame around the page may hold a table."""
    if not (1 < len(across) <= _MAX_RULES and 0 < len(down) <= _MAX_RULES):
        return iter(())
    (y, left, right), (x, top, bottom) = np.array(across).T[:, :, None], np.array(down).T[:, None, :]
    touches = (left - _SNAP <= x) & (x <= right + _SNAP) & (top - _SNAP <= y) & (y <= bottom + _SNAP)
    grids, unseen = [], touches.any(axis=1)
    while unseen.any():
        rows = np.arange(len(across)) == unseen.argmax()
        while not np.array_equal(reached := touches[:, columns := touches[rows].any(axis=0)].any(axis=1), rows):
            rows = reached
        unseen &= ~rows
        if rows.sum() > 1:
            grids.append(
                _Grid([across[at] for at in np.flatnonzero(rows)], [down[at] for at in np.flatnonzero(columns)])
            )
    return iter(sorted(grids, key=lambda grid: grid.frame.bottom - grid.frame.top))


def _grid_cells(cells: dict[_Box, list[Fragment]]) -> Iterator[GridCell]:
    bands: defaultdict[tuple[float, float], dict[_Box, list[list[Fragment]]]] = defaultdict(dict)
    for box, words in cells.items():
        bands[box.top, box.bottom][box] = rows_of(phrases(words))
    contents: dict[_Box, list[DocumentLine]] = {}
    for (top, _), band in bands.items():
        if _holds_several_rows(band):
            boxes = {part: box for box, rows in band.items() for row in rows for part in row}
            for number, row in enumerate(rows_of(list(boxes))):
                for box in dict.fromkeys(boxes[part] for part in row):
                    at = row[0].middle if number else top
                    contents[box._replace(top=at, bottom=at)] = [merged([p for p in row if boxes[p] == box]).line]
        else:
            for box, rows in band.items():
                lines = list(block_lines(rows))
                is_wrapped = len(band) > 1 and len(lines) <= _MAX_WRAPPED_LINES
                contents[box] = [unwrapped(lines)] if is_wrapped and not any(line.cells for line in lines) else lines
    tops, lefts = sorted({box.top for box in contents}), sorted({box.left for box in contents})
    for box, lines in contents.items():
        first = bisect_left(tops, box.top)
        yield GridCell(first, bisect_left(lefts, box.left), lines, max(bisect_left(tops, box.bottom) - first, 1))


def _holds_several_rows(band: dict[_Box, list[list[Fragment]]]) -> bool:
    """An invoice often draws no line between its items. Then cells hold several numbers, or lines that end early."""
    tall = {box: [merged(row) for row in rows] for box, rows in band.items() if len(rows) > 1}
    if len(tall) < 2:
        return False
    if any(sum(is_number(line.line.text) for line in lines) > max(1, len(lines) / 2) for lines in tall.values()):
        return True

    def ends_early(box: _Box, line: Fragment, below: Fragment) -> bool:
        next_word = (below.right - below.left) * len(below.line.text.split()[0]) / len(below.line.text)
        return line.right - line.left + next_word + 2 * line.size < box.right - box.left

    counts = [len(lines) for box, lines in tall.items() if all(ends_early(box, *pair) for pair in pairwise(lines))]
    return len(set(counts)) < len(counts)
