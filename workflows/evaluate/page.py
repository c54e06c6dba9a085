"""What the page of an evaluation shows: mistakes in their texts, confusion matrices, and the review curve."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from workflows.core import pointer
from workflows.core.scores import pairs
from workflows.core.span import Span
from workflows.evaluate.mistakes import ScoredCase
from workflows.extract.evidence.sources import places_of
from workflows.learn.thresholds import OperatingPoint
from workflows.render.marks import FieldView, TextSegment, source_segments
from workflows.shape.quoted import QuoteType, ValueSource

MAX_CASES, MAX_CHANGES, MAX_MISTAKES = 500, 100, 50
"""How many wrong cases, changed cases, and mistakes of one case a page shows."""
FOUND, EXPECTED = 0, 1
"""The `number` of a mark in the text: the model's value, or the label's."""
_MAX_POINTS = 100


def wrong_cases(cases: Sequence[ScoredCase]) -> list[ScoredCase]:
    """The surest mistakes first. Those pass any threshold, and some of them are mistakes of the label."""
    wrong = [case for case in cases if not case.is_right]
    return sorted(wrong, key=lambda case: -max((one.confidence or 0 for one in case.mistakes), default=0))


def mistake_counts(cases: Sequence[ScoredCase], by: str) -> dict[str, int]:
    """`by` is "kind" or "field". The commonest come first."""
    return dict(Counter(getattr(one, by) for case in cases for one in case.mistakes).most_common())


def segments(*versions: ScoredCase) -> Iterator[TextSegment]:
    """A case's text, with the wrong values and the missed ones of one or two models marked."""
    text, marks = versions[0].text, []
    source = ValueSource(text, None)
    for case in versions:
        for one in case.mistakes[:MAX_MISTAKES]:
            own = case.result.sources.get(one.pointer) if one.pointer is not None else None
            for number, span in ((FOUND, own), (EXPECTED, _span_of(one.expected, source, own.start if own else 0))):
                marks.append(FieldView(number, pointer.join([one.field]), "", True, None, span))
    return source_segments(text, marks)


def _span_of(value: Any, source: ValueSource, near: int) -> Span | None:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    places = places_of(value, QuoteType("number") if is_number else None, source)
    if not places and isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", value):
        places = places_of(value, QuoteType("date"), source)
    start, end = min(places, key=lambda place: abs(place[0] - near), default=(0, 0))
    return Span(start, end, source.text[start:end]) if places else None


@dataclass(frozen=True)
class Confusion:
    """How often each expected value of a field was answered with each value. None stands for no value."""

    field: str
    labels: list[str | None]
    counts: Counter[tuple[str | None, str | None]]

    def share(self, expected: str | None, found: str | None) -> float:
        return self.counts[expected, found] / (sum(self.counts[expected, one] for one in self.labels) or 1)


def confusions(cases: Sequence[ScoredCase], choices: Mapping[str, list[Any]]) -> list[Confusion]:
    counts: dict[str, Counter[tuple[str | None, str | None]]] = {name: Counter() for name in choices}
    for case in cases:
        cells = [(name, value, value) for at, (name, _, value) in pairs(case.result.value) if case.right[at]]
        for name, expected, found in [*cells, *((one.field, one.expected, one.value) for one in case.mistakes)]:
            if name in counts:
                counts[name][shown(expected), shown(found)] += 1
    matrices = []
    for name, cells_of in counts.items():
        seen = dict.fromkeys(label for cell in cells_of for label in cell)
        order = dict.fromkeys([*map(shown, choices[name]), *(one for one in seen if one is not None), None])
        matrices.append(Confusion(name, [label for label in order if label in seen], cells_of))
    return matrices


def shown(value: Any) -> str | None:
    return value if isinstance(value, str | None) else pointer.to_json(value)


def lowest_precision(curves: Sequence[Sequence[OperatingPoint]], wanted: float) -> float:
    """Where the chart's axis starts, so that its quarters are round numbers."""
    lowest = min([wanted, 0.99, *(point.precision for curve in curves for point in curve)])
    return math.floor(lowest * 5) / 5


def thinned(curve: Sequence[OperatingPoint]) -> Sequence[OperatingPoint]:
    return curve[:: math.ceil(len(curve) / _MAX_POINTS) or 1]
