"""The page tables of one pass, and how they are grouped and padded into a few attention calls."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Index = NDArray[np.int64]

_MIN_SHARED_PAGES = 128
_CHUNK_TOKENS = 128
_FETCH_TOKENS = 10  # Fetching a page costs as much as this many tokens attending to it.
_MAX_BATCH_PAGES = 2048  # What one call copies should still be in the processor's cache when it is read.


@dataclass
class Segment:
    """A page table whose last `new` pages are computed in this pass."""

    pages: Index
    new: int


def new_pages(segments: list[Segment]) -> Index:
    return np.concatenate([one.pages[-one.new :] for one in segments])


def distances(segment: Segment, pages: Index, depth: Index) -> NDArray[np.int32]:
    """From each new token back to each of the sorted `pages`; negative where the token may not see it."""
    positions = np.full(len(pages), np.iinfo(np.int32).max, np.int32)  # Others' pages count as lying in the future.
    positions[np.searchsorted(pages, segment.pages)] = depth[segment.pages]
    return depth[segment.pages[-segment.new :]].astype(np.int32)[:, None] - positions


def common_start(segments: list[Segment]) -> int:
    """How many cached pages all the segments begin with, if they are enough to be worth a call of their own."""
    length = min(len(one.pages) - one.new for one in segments)
    starts = np.stack([one.pages[:length] for one in segments])
    length = int((starts == starts[0]).all(0).sum())  # Paths in a tree never meet again.
    if len(segments) == 1:  # Alone, a request gains only where its pages lie in a row and need no copying.
        length = int(np.argmin(np.append(starts[0] - np.arange(length) == starts[0, :1], False)))
    return length if length >= _MIN_SHARED_PAGES else 0


@dataclass
class Group:
    """Neighbouring segments that attend as one, so that the pages they share are read once."""

    start: int
    """The place of its first token in the pass."""
    members: list[Segment]
    pages: Index
    tokens: int


@dataclass(frozen=True)
class AttentionCosts:
    """What a group and a call cost however small they are. The unit is one token attending to one page."""

    group: int
    call: int


def batches(segments: list[Segment], costs: AttentionCosts) -> list[list[Group]]:
    """Groups of about one size share a call, for as long as their padding costs less than another call."""
    found: list[list[Group]] = []
    widest = 0
    for group in sorted(_groups(segments, costs.group), key=lambda one: (-one.tokens, -len(one.pages))):
        if found:
            count, tokens, pages = len(found[-1]), found[-1][0].tokens, max(widest, len(group.pages))
            added = (count + 1) * _cost(tokens, pages) - count * _cost(tokens, widest)
            if added <= _cost(group.tokens, len(group.pages)) + costs.call and (count + 1) * pages <= _MAX_BATCH_PAGES:
                found[-1].append(group)
                widest = pages
                continue
        found.append([group])
        widest = len(group.pages)
    return found


def _groups(segments: list[Segment], group_cost: int) -> list[Group]:
    """Join neighbours while attending to all their pages at once is cheaper than a group each."""
    groups: list[Group] = []
    start = 0
    for one in (chunk for segment in segments for chunk in _chunks(segment)):
        start += one.new
        if groups:
            last = groups[-1]
            both = np.union1d(last.pages, one.pages)
            apart = _cost(last.tokens, len(last.pages)) + _cost(one.new, len(one.pages)) + group_cost
            if _cost(last.tokens + one.new, len(both)) <= apart:
                groups[-1] = Group(last.start, [*last.members, one], both, last.tokens + one.new)
                continue
        groups.append(Group(start - one.new, [one], np.sort(one.pages), one.new))
    return groups


def _chunks(segment: Segment) -> Iterator[Segment]:
    """The kernel computes what its mask hides, so the early tokens of a long segment go without the later pages."""
    for start in range(len(segment.pages) - segment.new, len(segment.pages), _CHUNK_TOKENS):
        pages = segment.pages[: start + _CHUNK_TOKENS]
        yield Segment(pages, len(pages) - start)


def _cost(tokens: int, pages: int) -> int:
    return pages * (tokens + _FETCH_TOKENS)
