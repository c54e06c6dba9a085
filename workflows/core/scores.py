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


def confidence_samples(value: Any, expected: Any, confidence: Mapping[str, float | None]) -> list[tuple[float, bool]]:
    """The confidence of each extracted value with whether it is right, and of each missing one, which is wrong.

    A missing value has the confidence of the null in its place. A missing item has that of the end of its list.
    """
    verdicts, counts = judge(value, expected)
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
