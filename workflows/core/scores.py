"""Scoring extracted values against expected ones. Plain functions of plain data."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any, TypeAlias

from workflows.core import pointer

Pair: TypeAlias = tuple[str, bool, Any]
"""A field, whether its value is a boolean (which Python would take for 0 or 1), and the value."""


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


def judge(value: Any, expected: Any) -> tuple[dict[str, bool], dict[str, Counts]]:
    """Whether the value at each pointer is right, and the counts by field. An expected value is matched once."""
    left = Counter(pair for _, pair in pairs(expected))
    verdicts: dict[str, bool] = {}
    counts = by_field({pair[0]: Counts(expected=times)} for pair, times in left.items())
    for place, pair in pairs(value):
        verdicts[place] = left[pair] > 0
        left[pair] -= 1
        counts[pair[0]] = counts.get(pair[0], Counts()) + Counts(found=1, right=int(verdicts[place]))
    return verdicts, counts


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
