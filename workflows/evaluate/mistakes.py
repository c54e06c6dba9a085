"""One result against its label: which values are right, and what kind of mistake each of the others is."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from workflows.batch.row import BatchRow
from workflows.batch.tables.columns import Columns
from workflows.core import pointer
from workflows.core.scores import Counts, confidence_samples, judge, loosely, matches, pairs
from workflows.evaluate.cases import ExtractionCase
from workflows.learn.comparison import READERS, comparable, without_fields

MistakeKind = Literal[
    "spelling", "boundary", "wrong value", "wrong field", "wrong record", "extra", "missing", "failed"
]


@dataclass(frozen=True)
class Mistake:
    """A wrong value, an expected value that was missed, or both where the one stands in the other's place."""

    field: str
    kind: MistakeKind
    pointer: str | None = None
    value: Any = None
    expected: Any = None
    confidence: float | None = None


@dataclass(frozen=True)
class ScoredCase:
    """A case with its result. `right` says by pointer which values are right, and `counts` are by field."""

    id: Any
    text: str
    expected: Any
    result: BatchRow
    error: str | None
    right: dict[str, bool]
    counts: dict[str, Counts]
    mistakes: list[Mistake]
    samples: list[tuple[float, bool]]

    @property
    def total(self) -> Counts:
        return sum(self.counts.values(), Counts())

    @property
    def is_right(self) -> bool:
        return self.error is None and not self.mistakes


def score_case(case: ExtractionCase, result: BatchRow, columns: Columns, loose: bool) -> ScoredCase:
    """A case with no valid result has missed all of its values."""
    loose = loose or case.document is not None
    found = without_fields(result.value, case.unlabelled)
    value = comparable(found, columns, loose)
    expected = comparable(case.expected, columns, loose)
    right, counts = judge(value, expected)
    mistakes = list(
        _mistakes(found, result.confidence, case.expected, matches(value, expected), columns, result.error is not None)
    )
    samples = confidence_samples(value, expected, result.confidence)
    return ScoredCase(case.id, case.text, case.expected, result, result.error, right, counts, mistakes, samples)


def _mistakes(
    given: Any,
    confidence: Mapping[str, float | None],
    expected: Any,
    right: dict[str, str],
    columns: Columns,
    failed: bool,
) -> Iterator[Mistake]:
    found = {place: (field, leaf) for place, (field, _, leaf) in pairs(given)}
    wanted = {place: (field, value) for place, (field, _, value) in pairs(expected)}
    matched = set(right.values())
    missed = {place: one for place, one in wanted.items() if place not in matched}
    elsewhere = {value: field for field, value in missed.values()}
    records = {pointer.parent(ours): pointer.parent(theirs) for ours, theirs in right.items()}
    for place, (field, value) in found.items():
        if place in right:
            continue
        other = _counterpart(place, field, value, records, missed)
        theirs = None if other is None else missed.pop(other)[1]
        is_choice = isinstance(value, bool) or columns.choices(place)
        is_text = not is_choice and columns.kind(place) not in READERS
        kind: MistakeKind = "extra" if theirs is None else _difference(value, theirs) if is_text else "wrong value"
        if kind in ("extra", "wrong value") and value in elsewhere and not is_choice:
            kind = "wrong record" if elsewhere[value] == field else "wrong field"
        yield Mistake(field, kind, place, value, theirs, confidence.get(place))
    for place, (field, value) in missed.items():
        sure = None if place in found else confidence.get(place)
        yield Mistake(field, "failed" if failed else "missing", expected=value, confidence=sure)


def _counterpart(
    place: str, field: str, value: Any, records: dict[str, str], missed: dict[str, tuple[str, Any]]
) -> str | None:
    """The missed value that a wrong one stands for: that of the same record, else a similar one, else the only one."""
    parent, _, key = place.rpartition("/")
    if parent in records and not key.isdecimal():
        return same if (same := f"{records[parent]}/{key}") in missed else None
    own = [at for at, (name, _) in missed.items() if name == field]
    similar = (at for at in own if _difference(value, missed[at][1]) != "wrong value")
    return next(similar, own[0] if len(own) == 1 else None)


def _difference(value: Any, expected: Any) -> MistakeKind:
    if not (isinstance(value, str) and isinstance(expected, str) and value and expected):
        return "wrong value"
    ours, theirs = loosely(value), loosely(expected)
    return "spelling" if ours == theirs else "boundary" if ours in theirs or theirs in ours else "wrong value"
