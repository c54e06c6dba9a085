"""Reading order: which parts of a page are columns, to be read one after the other.

A strip of white between two blocks of text may also part labels from their values, or the cells of a table.
So the text on its two sides decides.
"""

import math
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import groupby, pairwise
from statistics import median

from workflows.documents.formats.pdf.fragments import HAN, Fragment, Rule, is_number, rows_of
from workflows.documents.formats.pdf.rows import cells_of

Rows = list[list[Fragment]]

_MIN_GUTTER = 0.7
_MAX_BLANK = 3.0  # From one line to the next. A wider blank across the page ends the columns above it.
_MAX_LINE_PITCH = 1.7  # Of running text. A table's rows are further apart.
_MAX_ADDRESS_LINES = 8
_GUTTERS_TRIED = 6
_MAX_DEPTH = 4
_LABEL_AND_VALUE = re.compile(r"[^\W\d][.)）]? ?(:\s|：)\s*\S")


def blocks_of(fragments: list[Fragment], across: list[Rule], depth: int = 0) -> Iterator[Rows]:
    """The page's blocks in reading order. Each is read row by row. `across` are its horizontal lines."""
    rows = rows_of(fragments)
    for edge in _left_edges(rows) if depth < _MAX_DEPTH else ():
        bands = _bands(rows, edge, sorted(rule.at for rule in across if rule.start < edge - 20 and edge < rule.end))
        if any(is_split for is_split, _ in bands):
            for is_split, run in groupby(bands, key=lambda band: band[0]):
                parts = [part for _, band in run for part in band]
                for side in _sides(parts, edge) if is_split else [parts]:
                    yield from blocks_of(side, across, depth + 1)
            return
    yield rows


def _left_edges(rows: Rows) -> list[float]:
    """Where a second column may begin: the places at which several lines start, from the left."""
    margin = min((row[0].left + 4 * row[0].size for row in rows), default=0)
    starts = Counter(round(part.left) for row in rows for part in row if part.left > margin)
    edges = {edge for edge, count in starts.most_common(_GUTTERS_TRIED) if count > 1}
    tables = [row[0] for row in rows if row[0].table and row[0].left > margin]
    edges.update(round(table.left) for table in tables[:_GUTTERS_TRIED])
    return sorted(edge - 1 for edge in edges)


def _bands(rows: Rows, edge: float, dividers: list[float]) -> list[tuple[bool, list[Fragment]]]:
    """The page in bands from top to bottom, each with whether it is two columns that meet at `edge`."""
    bands: list[tuple[bool, list[Fragment]]] = []
    bottom = -math.inf
    for row in rows:
        is_open = not any(part.left < edge < part.right + _margin(part) - 1.5 for part in row)
        above = bands[-1][1][-1] if bands else None
        if above and bisect_left(dividers, bottom) < bisect_left(dividers, row[0].middle):
            bands.append((False, []))  # Columns do not go on past a line that is drawn across them both.
        if not above or bands[-1][0] != is_open or row[0].middle - bottom > _MAX_BLANK * above.size:
            bands.append((is_open, []))
        bands[-1][1].extend(row)
        bottom = max(bottom, row[-1].middle + row[-1].depth)
    judged: list[tuple[bool, list[Fragment]]] = []
    for is_open, band in bands:
        if not is_open:
            judged.append((False, band))
            continue
        left, right = map(_Side, _sides(band, edge))
        if left.parts and right.parts:
            is_tall = min(len(left.rows), len(right.rows)) > 1
            judged.append((left.is_tables or right.is_tables or (is_tall and _are_columns(left, right)), band))
        else:  # One column may go on below the end of the other.
            judged.append((bool(judged) and judged[-1][0] and (left.is_running or right.is_running), band))
    return judged


def _margin(part: Fragment) -> float:
    return 0 if part.table else _MIN_GUTTER * part.size


def _sides(parts: list[Fragment], edge: float) -> tuple[list[Fragment], list[Fragment]]:
    return [part for part in parts if part.left < edge], [part for part in parts if part.left >= edge]


class _Side:
    def __init__(self, parts: list[Fragment]) -> None:
        self.parts = parts

    @cached_property
    def rows(self) -> Rows:
        return rows_of(self.parts)

    @cached_property
    def orders(self) -> list[int]:
        return sorted(part.order for part in self.parts)

    @cached_property
    def cells(self) -> list[list[str]]:
        return [[cell.line.text for cell in cells_of(row)] for row in self.rows]

    def mostly(self, test: Callable[[list[str]], object]) -> bool:
        return _most(map(test, self.cells))

    @property
    def is_tables(self) -> bool:
        """Whether ruled tables take most of its height."""
        return sum(row[0].depth if row[0].table else -row[0].size for row in self.rows) > 0

    @property
    def has_one_cell(self) -> bool:
        return self.mostly(lambda row: len(row) == 1)

    def has_words(self, count: int) -> bool:
        return self.mostly(lambda row: all(_words(text) >= count and not is_number(text) for text in row))

    @property
    def is_form(self) -> bool:
        """Whether its rows begin with labels, each one different, and most go on with a value."""
        labels = {row[0] for row in self.cells if not any(map(str.isdigit, row[0]))}
        return len(labels) > max(3, 0.7 * len(self.rows)) and not self.has_one_cell

    @property
    def is_address(self) -> bool:
        """Unlike labels, its lines hold numbers and commas."""
        marked = sum(bool(re.search(r"[\d,，]", row[0])) for row in self.cells)
        return len(self.rows) <= _MAX_ADDRESS_LINES and marked >= len(self.rows) / 3 and self.has_words(2)

    @property
    def is_tight(self) -> bool:
        return median((b[0].middle - a[0].middle) / a[0].size for a, b in pairwise(self.rows)) < _MAX_LINE_PITCH

    @cached_property
    def is_running(self) -> bool:
        """Whether sentences run on from line to line."""
        texts = [" ".join(row) for row in self.cells]
        full = max(0.85 * max(map(len, texts), default=0), 10)
        runs_on = (
            len(above) >= full if HAN.search(above[-2:]) else text[:1].islower() and _words(above) >= 3
            for above, text in pairwise(texts)
        )
        return sum(runs_on) >= max(0.3 * len(texts), 1)


def _are_columns(left: _Side, right: _Side) -> bool:
    def ends_in_colon(row: list[str]) -> bool:
        return row[-1].endswith((":", "："))

    def both(test: Callable[[_Side], bool]) -> bool:
        return test(left) and test(right)

    if left.mostly(ends_in_colon):
        return False
    # "Bill to:" beside "Ship to:", or an address beside an invoice's numbers.
    if left.has_one_cell and (
        both(lambda side: ends_in_colon(side.cells[0]))
        or right.mostly(lambda row: len(row) == 1 and _LABEL_AND_VALUE.search(row[0]))
    ):
        return True
    if right.is_form and (left.is_form or left.is_address) and _are_unrelated(left, right):
        return True
    is_tight = both(lambda side: side.is_tight)
    # Most programs draw a table row by row, and columns one by one.
    if left.orders[len(left.orders) * 3 // 4] < right.orders[len(right.orders) // 4]:
        is_beside_prose = any(len(side.rows) > 7 and side.is_running for side in (left, right))
        is_wordy = both(lambda side: not side.mostly(lambda row: any(map(is_number, row))))
        if is_beside_prose and (is_wordy or not _are_level(left, right)):
            return True
        if is_wordy and right.is_tight and left.has_one_cell and _are_unrelated(left, right):
            return True
        if is_tight and (both(lambda side: side.has_words(3)) or both(lambda side: side.is_address)):
            return True
    is_prose = both(lambda side: side.is_running) or (is_tight and len(left.rows) > 5 and _are_full(left, right))
    return is_prose and both(lambda side: side.has_words(4))


def _are_level(*sides: _Side) -> bool:
    """Whether the lines of the shorter side each stand beside one of the other's, as the cells of rows do."""
    few, many = sorted(([row[0] for row in side.rows] for side in sides), key=len)
    heights = [part.middle for part in many]

    def is_level(part: Fragment) -> bool:
        at = bisect_left(heights, part.middle)
        return any(abs(height - part.middle) < 0.25 * part.size for height in heights[max(at - 1, 0) : at + 1])

    return sum(map(is_level, few)) > 0.7 * len(few)


def _are_unrelated(left: _Side, right: _Side) -> bool:
    """Whether their lines are out of step, and no row of numbers runs on from one to the other."""
    baselines = {round(part.baseline + shift) for part in left.parts for shift in (-0.3, 0.3)}
    for row, cells in zip(right.rows, right.cells, strict=True):
        if round(row[0].baseline) in baselines and sum(map(is_number, cells)) > max(1, len(cells) / 2):
            return False
    return not _are_level(left, right)


def _are_full(*sides: _Side) -> bool:
    """Whether both sides are equally wide and their lines fill them, as a table's cells seldom do."""
    widths = [[row[-1].right - row[0].left for row in side.rows] for side in sides]
    return all(median(side) > 0.8 * max(map(max, widths)) for side in widths)


def _words(text: str) -> float:
    return len(text.split()) + len(HAN.findall(text)) / 2.5


def _most(verdicts: Iterable[object]) -> bool:
    counts = Counter(map(bool, verdicts))
    return counts[True] > counts[False]
