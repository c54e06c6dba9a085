"""The page tables of one pass, and how they are grouped and padded into a few attention calls."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Index = NDArray[np.int64]

_MIN_SHARED_PAGES = 128
_CHUNK_TOKENS = 128
_FETCH_TOKENS = 10  # Fetching a page costs as much as this many tokens attending to it.


@dataclass(slots=True)
class Segment:
    """A page table whose last `new` pages are computed in this pass."""

    pages: Index
    new: int


def new_pages(segments: list[Segment]) -> Index:
    return np.concatenate([one.pages[-one.new :] for one in segments])


def common_length(first: Index, second: Index) -> int:
    """How many pages two tables begin with alike. Paths in a tree never meet again, so every match counts."""
    length = min(len(first), len(second))
    return int(np.count_nonzero(first[:length] == second[:length]))


@dataclass(slots=True)
class Group:
    """Neighbouring segments that attend as one, so that the pages they share are read once."""

    start: int
    """The place of its first token in the pass."""
    members: list[tuple[Segment, int]]
    """Each with the number of pages that it shares with the one before it."""
    tokens: int
    pages: int


@dataclass(frozen=True)
class AttentionCosts:
    """What a group and a call cost however small they are. The unit is one token attending to one page."""

    group: int
    call: int
    max_pages: int
    """The most pages that one call copies, unless one group has more."""


def groups_of(segments: list[Segment], costs: AttentionCosts) -> list[Group]:
    """Join neighbours while attending to all their pages at once is cheaper than a group each."""
    groups: list[Group] = []
    start = 0
    for one in _chunks(segments):
        if not (groups and _join(groups[-1], one, costs)):
            groups.append(Group(start, [(one, 0)], one.new, len(one.pages)))
        start += one.new
    return groups


def _join(group: Group, segment: Segment, costs: AttentionCosts) -> bool:
    shared = common_length(group.members[-1][0].pages, segment.pages)
    tokens = group.tokens + segment.new
    pages = group.pages + len(segment.pages) - shared
    apart = _cost(group.tokens, group.pages) + _cost(segment.new, len(segment.pages)) + costs.group
    if tokens > _CHUNK_TOKENS or _cost(tokens, pages) > apart:
        return False
    group.members.append((segment, shared))
    group.tokens = tokens
    group.pages = pages
    return True


@dataclass(slots=True)
class SharedStart:
    """Cached pages with which many requests begin, such as a system prompt."""

    pages: Index
    tokens: Index
    """The places in the pass of the tokens that attend to them."""


def split_shared_starts(segments: list[Segment], costs: AttentionCosts) -> tuple[list[SharedStart], list[Segment]]:
    """The starts that are worth a call of their own, and the segments without them."""
    groups = Counter(_family(group.members[0][0]) for group in groups_of(segments, costs))
    families = defaultdict(list)
    for index, one in enumerate(segments):
        families[_family(one)].append(index)
    families.pop(None, None)
    owners = np.repeat(np.arange(len(segments)), [one.new for one in segments])
    starts = []
    rest = segments.copy()
    for family, members in families.items():
        pages = segments[members[0]].pages
        for index in members:
            pages = pages[: common_length(pages, segments[index].pages[: -segments[index].new])]
        if (groups[family] - 1) * _cost(0, len(pages)) > 2 * costs.call:  # It also has to be joined to the rest.
            starts.append(SharedStart(pages, np.flatnonzero(np.isin(owners, members))))
            for index in members:
                rest[index] = Segment(segments[index].pages[len(pages) :], segments[index].new)
    return starts, rest


def _family(segment: Segment) -> int | None:
    """Tables that have the same page at this depth begin alike."""
    if len(segment.pages) - segment.new < _MIN_SHARED_PAGES:
        return None
    return segment.pages.item(_MIN_SHARED_PAGES - 1)


def batches(groups: list[Group], costs: AttentionCosts) -> list[list[Group]]:
    """Groups of about one size share a call, for as long as their padding costs less than another call."""
    found: list[list[Group]] = []
    widest = 0
    for group in sorted(groups, key=lambda one: (-one.tokens, -one.pages)):
        if found:
            count = len(found[-1])
            tokens = found[-1][0].tokens
            pages = max(widest, group.pages)
            added = (count + 1) * _cost(tokens, pages) - count * _cost(tokens, widest)
            if added <= _cost(group.tokens, group.pages) + costs.call and (count + 1) * pages <= costs.max_pages:
                found[-1].append(group)
                widest = pages
                continue
        found.append([group])
        widest = group.pages
    return found


class PaddedGroups:
    """Groups side by side, each padded to the most tokens and pages among them.

    Padding repeats a real token or page, because a page that was never written may hold anything, even NaN.
    """

    def __init__(self, groups: list[Group]) -> None:
        count = len(groups)
        tokens = max(one.tokens for one in groups)
        pages = _rounded(max(one.pages for one in groups))
        self.size = (count, tokens, pages)
        self.rows = np.minimum(np.arange(tokens), [[one.tokens - 1] for one in groups])
        """Each token's number within its group."""
        self.tokens = (self.rows + np.array([[one.start] for one in groups])).ravel()
        """Each token's place in the pass."""
        self.pages = np.empty((count, pages), np.int64)
        self.seen_from = np.zeros((count, pages), np.int16)
        self.seen_until = np.zeros((count, pages), np.int16)
        """The tokens that attend to a page are always neighbours, so two numbers stand for its column of the mask."""
        for index, group in enumerate(groups):
            self._fill(index, group)

    def _fill(self, index: int, group: Group) -> None:
        pages = self.pages[index]
        seen_from = self.seen_from[index]
        seen_until = self.seen_until[index]
        seen_until[: group.pages] = group.tokens
        path: list[tuple[int, int, int]] = []  # The last member's columns: each run's start, end and position.
        row = column = 0
        for segment, shared in group.members:
            while path and path[-1][2] + path[-1][1] - path[-1][0] > shared:
                start, end, position = path.pop()
                kept = max(shared - position, 0)
                seen_until[start + kept : end] = row
                if kept:
                    path.append((start, start + kept, position))
            end = column + len(segment.pages) - shared
            pages[column:end] = segment.pages[shared:]
            seen_from[column : end - segment.new] = row
            seen_from[end - segment.new : end] = self.rows[index, row : row + segment.new]
            path.append((column, end, shared))
            row += segment.new
            column = end
        pages[column:] = pages[0]


def _rounded(pages: int) -> int:
    """oneDNN compiles a kernel for each new size, and CUDA's kernels want aligned rows."""
    step = max(32, 2 ** (pages.bit_length() - 5))
    return -(-pages // step) * step


def _chunks(segments: list[Segment]) -> Iterator[Segment]:
    """The kernel computes what its mask hides, so the early tokens of a long segment go without the later pages."""
    for segment in segments:
        length = len(segment.pages)
        for start in range(length - segment.new, length, _CHUNK_TOKENS):
            pages = segment.pages[: start + _CHUNK_TOKENS]
            yield Segment(pages, len(pages) - start)


def _cost(tokens: int, pages: int) -> int:
    return pages * (tokens + _FETCH_TOKENS)
