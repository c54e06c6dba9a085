"""A long text as overlapping parts, cut at its natural boundaries."""

import re
from collections.abc import Callable

from workflows.extract.state import Part

MAX_WHOLE_TOKENS = 8000
"""A longer text is split even where it would fit: attention's cost grows with the square, and recall falls."""
PART_TOKENS = 2000
_OVERLAP = 0.1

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


def split(text: str, limit: int, count: Callable[[str], int]) -> list[Part]:
    """Parts of at most `limit` tokens each. Neighbours share a little, so that no sentence is seen only in halves."""
    if len(text) <= 20 * MAX_WHOLE_TOKENS and count(text) <= min(limit, MAX_WHOLE_TOKENS):
        return [Part(start=0, end=len(text))]
    limit = min(limit, PART_TOKENS)
    parts, start = [], 0
    while True:
        size = _longest(text, start, limit, count)
        end = len(text) if start + size >= len(text) else _boundary(text, start + size // 2, start + size, last=True)
        if text[start:end].strip():
            parts.append(Part(start=start, end=end))
        if end == len(text):
            return parts
        start = max(_boundary(text, end - int((end - start) * _OVERLAP), end, last=False), start + 1)


def _longest(text: str, start: int, limit: int, count: Callable[[str], int]) -> int:
    size = min(8 * limit, len(text) - start)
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
