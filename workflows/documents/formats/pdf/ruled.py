"""Tables and forms that are drawn with lines.

Each word is in at most one box, and each box is either made part of a table or gives its words back to the page.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from workflows.documents.document import DocumentLine
from workflows.documents.formats.grid import GridCell, table_lines
from workflows.documents.formats.pdf.fragments import Fragment, Rule, is_number, merged, phrases, rows_of, unwrapped
from workflows.documents.formats.pdf.rows import block_lines, cells_of

_SNAP = 2.5  # Points. Lines that come so close are one line, or touch.
_MAX_RULES = 600  # In one direction. More make a drawing.
_MAX_WRAPPED_LINES = 12
_MAX_PITCH = 4.0  # Between the lines of one cell, in font sizes.
_MAX_COLUMNS_IN_A_BOX = 3


class _Area(NamedTuple):
    top: float
    bottom: float
    left: float
    right: float


_Band = dict[_Area, list[Fragment]]
"""Boxes that stand side by side, with their words."""


def joined_rules(rules: list[Rule]) -> list[Rule]:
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


def with_tables(words: list[Fragment], across: list[Rule], down: list[Rule]) -> list[Fragment]:
    """The page's phrases, with one fragment in the place of the words of each table."""
    tables: list[Fragment] = []
    page_width = max((word.right for word in words), default=0) - min((word.left for word in words), default=0)
    for grid in _grids(across, down):
        taken = set[Fragment]()
        if not grid.has_columns:
            continue
        top, bottom, _, _ = grid.frame
        for section in grid.sections([word for word in words if top < word.middle < bottom], tables):
            cells = {box: inside for band in section for box, inside in band.items()}
            if len({box.left for box in cells}) < 2:
                continue
            if len(section) == 1 and _is_header(cells, page_width):
                tables += [_heading(inside) for inside in cells.values()]
            else:
                tables.append(_table(cells))
            taken.update(word for inside in cells.values() for word in inside)
        if taken:
            words = [word for word in words if word not in taken]
    return phrases(words) + tables


class _Grid:
    """Lines that touch one another. The table's outer border need not be drawn."""

    def __init__(self, across: list[Rule], down: list[Rule]) -> None:
        top = min(rule.start for rule in down)
        bottom = max(rule.end for rule in down)
        self.frame = _Area(top, bottom, min(rule.start for rule in across), max(rule.end for rule in across))
        self.across = across
        self.down = down
        self.has_columns = any(self.frame.left + _SNAP < rule.at < self.frame.right - _SNAP for rule in down)
        self._closed: dict[_Area, _Area] = {}

    def sections(self, words: list[Fragment], tables: list[Fragment]) -> Iterator[list[_Band]]:
        """Runs of rows that share their columns. A form has many, and a page's frame may hold text between them."""
        section: list[_Band] = []
        edges = set[float]()
        for band in self._bands(words):
            is_text = _is_free_text(band, tables)
            own = self._edges(band)
            if is_text or not (own <= edges or edges <= own):
                yield section
                section = []
                edges = set()
            if not is_text:
                section.append(band)
                edges |= own
        yield section

    def _bands(self, words: list[Fragment]) -> list[_Band]:
        cells: defaultdict[_Area, list[Fragment]] = defaultdict(list)
        last = box = None
        for word in words:
            # Text that is too long for its cell runs on over the next one.
            if not (last and box and word.continues and word.order == last.order + 1 and _is_close(last, word)):
                box = self._box_of(word)
            if box:
                cells[box].append(word)
            last = word
        bands: list[_Band] = []
        bottom = -np.inf
        for box in sorted(cells):
            if self._is_divided(box):
                continue
            if box.top > bottom - _SNAP:
                bands.append({})
            bands[-1][box] = cells[box]
            bottom = max(bottom, box.bottom)
        return bands

    def _box_of(self, word: Fragment) -> _Area | None:
        """The smallest box around the word that is closed on every side. An underline closes nothing."""
        x = word.left + min(word.right - word.left, 1.5 * word.size) / 2
        y = word.middle
        if not (self.frame.top < y < self.frame.bottom and self.frame.left < x < self.frame.right):
            return None
        box = nearest = self._grown(_Area(y, y, x, x), slack=0)
        if nearest not in self._closed:
            while (grown := self._grown(box, _SNAP)) != box:
                box = grown
            self._closed[nearest] = box
        return self._closed[nearest]

    def _grown(self, box: _Area, slack: float) -> _Area:
        top, bottom = _around(self.across, box.top, box.bottom, box.left + slack, box.right - slack)
        left, right = _around(self.down, box.left, box.right, box.top + slack, box.bottom - slack)
        return _Area(
            max(top, min(self.frame.top, box.top)),
            min(bottom, max(self.frame.bottom, box.bottom)),
            max(left, min(self.frame.left, box.left)),
            min(right, max(self.frame.right, box.right)),
        )

    def _is_divided(self, box: _Area) -> bool:
        """Whether other boxes lie in it. Then it is only the space around them."""
        inside = self.down[bisect_right(self.down, (box.left + _SNAP,)) : bisect_left(self.down, (box.right - _SNAP,))]
        return any(min(rule.end, box.bottom) - max(rule.start, box.top) > 3 * _SNAP for rule in inside)

    def _edges(self, band: _Band) -> set[float]:
        middles = {(box.top + box.bottom) / 2 for box in band}
        return {rule.at for rule in self.down if any(rule.start < middle < rule.end for middle in middles)}


def _is_close(last: Fragment, word: Fragment) -> bool:
    return word.left - last.right < 0.45 * word.size


def _around(rules: list[Rule], first: float, last: float, start: float, end: float) -> tuple[float, float]:
    """The nearest of `rules` at or before `first` and at or after `last`, among those that reach from start to end."""
    before = (rules[at] for at in reversed(range(bisect_right(rules, (first, np.inf)))))
    after = (rules[at] for at in range(bisect_left(rules, (last,)), len(rules)))
    return (
        next((rule.at for rule in before if rule.start <= start and end <= rule.end), -np.inf),
        next((rule.at for rule in after if rule.start <= start and end <= rule.end), np.inf),
    )


def _grids(across: list[Rule], down: list[Rule]) -> list[_Grid]:
    """The smallest first, since a frame around the page may hold a table."""
    if not (1 < len(across) <= _MAX_RULES and 0 < len(down) <= _MAX_RULES):
        return []
    y, left, right = np.array(across).T[:, :, None]
    x, top, bottom = np.array(down).T[:, None, :]
    touches = (left - _SNAP <= x) & (x <= right + _SNAP) & (top - _SNAP <= y) & (y <= bottom + _SNAP)
    grids = []
    unseen = touches.any(axis=1)
    while unseen.any():
        rows = np.arange(len(across)) == unseen.argmax()
        while not np.array_equal(reached := touches[:, columns := touches[rows].any(axis=0)].any(axis=1), rows):
            rows = reached
        unseen &= ~rows
        if rows.sum() > 1:
            grids.append(
                _Grid([across[at] for at in np.flatnonzero(rows)], [down[at] for at in np.flatnonzero(columns)])
            )
    return sorted(grids, key=lambda grid: grid.frame.bottom - grid.frame.top)


def _is_free_text(band: _Band, tables: list[Fragment]) -> bool:
    """Whether the lines only frame this text, which has tables or columns of its own."""
    for box, words in band.items():
        if any(box.top < table.middle < box.bottom and box.left < table.left < box.right for table in tables):
            return True
        if len(words) > _MAX_COLUMNS_IN_A_BOX:
            counts = [len(cells_of(row)) for row in rows_of(phrases(words))]
            if max(counts) > _MAX_COLUMNS_IN_A_BOX and (len(counts) > 1 or len(band) < _MAX_COLUMNS_IN_A_BOX):
                return True
    return False


def _is_header(cells: _Band, page_width: float) -> bool:
    """Often only a table's header has lines. It must then be laid out together with the rows below it."""
    is_wide = max(box.right for box in cells) - min(box.left for box in cells) > 0.7 * page_width
    is_short = all(len(words) < 6 and not any(is_number(word.line.text) for word in words) for words in cells.values())
    return is_short and len(cells) > (2 if is_wide else 3) and len({(box.top, box.bottom) for box in cells}) == 1


def _heading(words: list[Fragment]) -> Fragment:
    lines = [merged(row) for row in rows_of(phrases(words))]
    return replace(
        lines[-1],
        line=unwrapped([line.line for line in lines]),
        left=min(line.left for line in lines),
        right=max(line.right for line in lines),
        is_cell=True,
    )


def _table(cells: _Band) -> Fragment:
    lines = tuple(table_lines(_grid_cells(cells)))
    first = next(iter(cells.values()))[0]
    baseline = min(box.top for box in cells) + first.size
    left = min(box.left for box in cells)
    right = max(box.right for box in cells)
    depth = max(box.bottom for box in cells) - baseline
    return Fragment(lines[0], left, right, baseline, first.size, first.order, table=lines, depth=depth)


def _grid_cells(cells: _Band) -> Iterator[GridCell]:
    levels: defaultdict[tuple[float, float], dict[_Area, list[list[Fragment]]]] = defaultdict(dict)
    for box, words in cells.items():
        levels[box.top, box.bottom][box] = rows_of(phrases(words))
    contents: list[tuple[_Area, list[DocumentLine]]] = []
    for level in levels.values():
        if _holds_several_rows(level):
            contents += _items(level)
            continue
        for box, rows in level.items():
            lines = list(block_lines(rows))
            is_wrapped = len(level) > 1 and len(lines) <= _MAX_WRAPPED_LINES
            if len(rows) <= 2 or (is_wrapped and not any(line.cells for line in lines)):
                lines = [unwrapped([merged(row).line for row in rows])]
            contents.append((box, lines))
    tops = sorted({box.top for box, _ in contents})
    lefts = sorted({box.left for box, _ in contents})
    for box, lines in contents:
        first = bisect_left(tops, box.top)
        yield GridCell(first, bisect_left(lefts, box.left), lines, max(bisect_left(tops, box.bottom) - first, 1))


def _items(level: dict[_Area, list[list[Fragment]]]) -> Iterator[tuple[_Area, list[DocumentLine]]]:
    """The cells of rows that have no line between them. A row of a few words and no number ends the one above it."""
    boxes = {part: box for box, rows in level.items() for row in rows for part in row}
    everything = [part for rows in level.values() for row in rows for part in row]
    items: list[tuple[float, dict[_Area, list[DocumentLine]]]] = []
    for row in rows_of(everything):
        parts: defaultdict[_Area, list[Fragment]] = defaultdict(list)
        for part in row:
            parts[boxes[part]].append(part)
        lines = {box: merged(inside).line for box, inside in parts.items()}
        is_short = bool(items) and 2 * len(lines) <= len(items[-1][1]) and lines.keys() <= items[-1][1].keys()
        if not is_short or any(is_number(line.text) for line in lines.values()):
            items.append((row[0].middle if items else next(iter(level)).top, defaultdict(list)))
        for box, line in lines.items():
            items[-1][1][box].append(line)
    for top, cells in items:
        for box, wrapped in cells.items():
            yield box._replace(top=top, bottom=top), [unwrapped(wrapped)]


def _holds_several_rows(level: dict[_Area, list[list[Fragment]]]) -> bool:
    """An invoice often draws no line between its items. Then cells hold several numbers, or lines that end early."""
    tall = {box: [merged(row) for row in rows] for box, rows in level.items() if len(rows) > 1}
    if len(tall) < 2 or any(rows[0][0].is_cell for rows in level.values()):  # An upright label names one block.
        return False
    if any(sum(is_number(line.line.text) for line in lines) > max(1, len(lines) / 2) for lines in tall.values()):
        return True
    if sum(any(b.middle - a.middle > _MAX_PITCH * a.size for a, b in pairwise(lines)) for lines in tall.values()) > 2:
        return True

    def ends_early(box: _Area, line: Fragment, below: Fragment) -> bool:
        next_word = (below.right - below.left) * len(below.line.text.split()[0]) / len(below.line.text)
        return line.right - line.left + next_word + 2 * line.size < box.right - box.left

    # Two lines are a label and its value, and two boxes are two addresses.
    lists = [lines for box, lines in tall.items() if all(ends_early(box, *pair) for pair in pairwise(lines))]
    counts = [len(lines) for lines in lists if len(lines) > 2]
    return any(counts.count(count) > 2 for count in counts)
