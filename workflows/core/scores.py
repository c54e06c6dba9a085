"""Scoring extracted values against expected ones. Plain functions of plain data."""

import heapq
import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any, TypeAlias

from workflows.core import pointer

Pair: TypeAlias = tuple[str, bool, Any]
"""A field, whether its value is a boolean (which Python would take for 0 or 1), and the value."""

_CANDIDATES = 12  # Of the expected items, for each item of a list. Matching takes cubic time without a limit.


@dataclass(frozen=True)
class Counts:
    """Values that were extracted, that were expected, and that were both."""

    found: int = 0
    expected: int = 0
    right: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.found + other.found, self.expected + other.expected, self.right + other.right)

    def figures(self) -> dict[str, float | None]:
        return {
            "precision": ratio(self.right, self.found),
            "recall": ratio(self.right, self.expected),
            "f1": ratio(2 * self.right, self.found + self.expected),
        }


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def pairs(data: Any, place: str = "", field: str = "") -> Iterator[tuple[str, Pair]]:
    """Each non-null value's pointer and pair. A field is its keys without list positions: `regions.city`."""
    if isinstance(data, dict | list):
        for part, item in pointer.children(data):
            inner = field if isinstance(part, int) else f"{field}.{part}" if field else part
            yield from pairs(item, pointer.child(place, part), inner)
    elif data is not None:
        yield place, (field or "value", isinstance(data, bool), data.strip() if isinstance(data, str) else data)


def loosely(data: Any) -> Any:
    """`data` with its strings stripped of letter case, spaces and punctuation."""
    if isinstance(data, dict):
        return {key: loosely(item) for key, item in data.items()}
    if isinstance(data, list):
        return [loosely(item) for item in data]
    return ("".join(filter(str.isalnum, data.casefold())) or data) if isinstance(data, str) else data


def matches(value: Any, expected: Any, *, by_item: bool = True) -> dict[str, str]:
    """The pointer of each right value, with the pointer of the expected value that it equals.

    The items of a list may come in any order. With `by_item`, a record is compared with only one expected record,
    so a value in the wrong record is wrong. Without it, only the field counts.
    """
    return dict((_matches_by_item if by_item else _matches_by_field)(value, expected, "", ""))


def _matches_by_field(value: Any, expected: Any, place: str, other: str) -> Iterator[tuple[str, str]]:
    left: dict[Pair, deque[str]] = defaultdict(deque)
    for at, pair in pairs(expected, other):
        left[pair].append(at)
    return ((at, left[pair].popleft()) for at, pair in pairs(value, place) if left[pair])


def _matches_by_item(value: Any, expected: Any, place: str, other: str) -> Iterator[tuple[str, str]]:
    parts: Iterable[tuple[Any, Any]]
    if isinstance(value, dict) and isinstance(expected, dict):
        parts = ((key, key) for key in value if key in expected)
    elif _has_records(value) and _has_records(expected):
        parts = _align(value, expected)
    else:
        yield from _matches_by_field(value, expected, place, other)
        return
    for ours, theirs in parts:
        yield from _matches_by_item(
            value[ours], expected[theirs], pointer.child(place, ours), pointer.child(other, theirs)
        )


def _has_records(data: Any) -> bool:
    return isinstance(data, list) and any(isinstance(item, dict | list) for item in data)


def _align(items: list[Any], expected: list[Any]) -> list[tuple[int, int]]:
    """Positions in the two lists, paired so that as many values as possible agree. In a tie, names count most."""
    ours, theirs = ([Counter(pair for _, pair in pairs(item)) for item in side] for side in (items, expected))
    equal: dict[frozenset[Any], deque[int]] = defaultdict(deque)
    for position, bag in enumerate(theirs):
        equal[frozenset(bag.items())].append(position)
    aligned = {at: same.popleft() for at, bag in enumerate(ours) if (same := equal[frozenset(bag.items())])}
    left = [position for same in equal.values() for position in same]

    def overlap(at: int, position: int) -> int:
        shared = (ours[at] & theirs[position]).items()
        return sum(times * (1000 + isinstance(pair[2], str)) for pair, times in shared)

    edges = [
        (at, ~position, weight)
        for at in range(len(ours))
        if at not in aligned
        for weight, _, position in heapq.nlargest(
            _CANDIDATES, ((overlap(at, one), -abs(at - one), one) for one in left)
        )
        if weight
    ]
    if edges:
        import networkx

        graph = networkx.Graph()
        graph.add_weighted_edges_from(edges)
        aligned |= {max(edge): ~min(edge) for edge in networkx.max_weight_matching(graph)}
    return sorted(aligned.items())


def judge(value: Any, expected: Any, *, by_item: bool = True) -> tuple[dict[str, bool], dict[str, Counts]]:
    """Whether the value at each pointer is right, and the counts by field. An expected value is matched once."""
    right = matches(value, expected, by_item=by_item)
    wanted = [{pair[0]: Counts(expected=1)} for _, pair in pairs(expected)]
    found = {place: {pair[0]: Counts(found=1, right=int(place in right))} for place, pair in pairs(value)}
    return {place: place in right for place in found}, by_field([*wanted, *found.values()])


def confidence_samples(
    value: Any, expected: Any, confidence: Mapping[str, float | None], *, by_item: bool = True
) -> list[tuple[float, bool]]:
    """The confidence of each extracted value with whether it is right, and of each missing one, which is wrong.

    A missing value has the confidence of the null in its place. A missing item has that of the end of its list.
    """
    verdicts, counts = judge(value, expected, by_item=by_item)
    samples = [(confidence.get(place), right) for place, right in verdicts.items()]
    places = [(".".join(key for key in pointer.split(place) if not key.isdecimal()), place) for place in confidence]
    for field, count in counts.items():
        if (missing := count.expected - count.found) > 0:
            own = [place for name, place in places if not name or f"{field}.".startswith(f"{name}.")]
            own = own or [place for name, place in places if name.partition(".")[0] == field.partition(".")[0]]
            empty = [place for place in own if place not in verdicts] or own[-1:]
            known = (one for place in empty if (one := confidence[place]) is not None)
            samples += [(min(known, default=None), False)] * missing
    return [(sure, right) for sure, right in samples if sure is not None]


def by_field(cases: Iterable[Mapping[str, Counts]]) -> dict[str, Counts]:
    total: dict[str, Counts] = {}
    for case in cases:
        for field, counts in case.items():
            total[field] = total.get(field, Counts()) + counts
    return total


def auroc(samples: Iterable[tuple[float, bool]]) -> float | None:
    """The chance that a right value has more confidence than a wrong one, a tie counting half."""
    rights = wrongs = 0
    wins = 0.0
    for _, tied in groupby(sorted(samples), lambda sample: sample[0]):
        here = Counter(right for _, right in tied)
        wins += here[True] * (wrongs + here[False] / 2)
        rights, wrongs = rights + here[True], wrongs + here[False]
    return ratio(wins, rights * wrongs)


def wilson_interval(right: int, total: int, z: float = 1.96) -> tuple[float, float]:
    """Where the true share probably lies, given `right` of `total`. The default `z` is for 95%."""
    centre, spread = right + z * z / 2, z * math.sqrt(right * (total - right) / total + z * z / 4)
    return max((centre - spread) / (total + z * z), 0.0), min((centre + spread) / (total + z * z), 1.0)
