"""A long text as overlapping parts, cut at its natural boundaries."""

import re
from bisect import bisect_right
from collections.abc import Callable

from workflows.extract.state import Part

_OVERLAP = 0.1
_LINE = re.compile(r"[^\n]*\n|[^\n]+")

# Best first. Each match ends where a part may begin.
_BOUNDARIES = [
    re.compile(pattern)
    for pattern in (
        r"\n(?=#{1,6} |第[零〇一二三四五六七八九十百千\d]+[章节条])|\f",
        r"\n[ \t\r]*\n",
        r"\n",
        r"[。！？；][”’」』）]?|[.!?][\"')]?\s",
        r"[，、]|[,;:]\s",
        r"\s",
    )
]


def split(text: str, limit: int, count: Callable[[str], int], overlaps: bool = True) -> list[Part]:
    """Parts of at most `limit` tokens each. Neighbours share a little, so that no sentence is seen only in halves."""
    return split_range(text, 0, len(text), limit, count, overlaps)


def split_range(
    text: str, start: int, stop: int, limit: int, count: Callable[[str], int], overlaps: bool
) -> list[Part]:
    parts, tables = [], _tables(text, stop)
    while True:
        table = tables[at - 1] if (at := bisect_right(tables, start, key=lambda one: one[1])) else None
        header = table[:2] if table and start < table[2] and 4 * count(text[table[0] : table[1]]) <= limit else None
        size = _longest(text, start, stop, limit - (count(text[slice(*header)]) if header else 0), count)
        end = stop if start + size >= stop else _boundary(text, start + size // 2, start + size, last=True)
        if text[start:end].strip():
            parts.append(Part(start=start, end=end, header=header))
        if end == stop:
            return parts
        shared = int((end - start) * _OVERLAP) if overlaps else 0
        start = max(_boundary(text, end - shared, end, last=False), start + 1)


def _tables(text: str, stop: int) -> list[tuple[int, int, int]]:
    """The start and the end of each table's header, and the end of its last row. Cells are parted by | or by tabs.

    A line without cells, such as a subheading or a page's footer, does not end a table. A blank line does.
    """
    tables: list[tuple[int, int, int]] = []
    cells = 0
    for line in _LINE.finditer(text, 0, stop):
        count = line[0].count("|") - line[0].count("\\|") or line[0].lstrip().count("\t")
        if count and count == cells:
            is_rule = tables[-1][1] == line.start() and not line[0].strip("|-: \r\n")
            tables[-1] = tables[-1][0], line.end() if is_rule else tables[-1][1], line.end()
        elif count:
            tables.append((line.start(), line.end(), line.end()))
        cells = count or (cells if line[0].strip() else 0)
    return tables


def _longest(text: str, start: int, stop: int, limit: int, count: Callable[[str], int]) -> int:
    size = min(8 * limit, stop - start)
    while size > 1 and (tokens := count(text[start : start + size])) > limit:
        size = max(min(size * limit // tokens, size - 1), 1)
    return size


def _boundary(text: str, low: int, high: int, last: bool) -> int:
    """The last or first boundary of the best kind between two offsets; where there is none, the farthest offset."""
    for kind in _BOUNDARIES:
        if found := [
            match.end() for match in kind.finditer(text, low, high) if text[match.end() : high].strip() or last
        ]:
            return found[-1 if last else 0]
    return high if last else low
