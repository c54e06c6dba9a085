"""One result against its label: which values are right, and what kind of mistake each of the others is."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Any, Literal

from workflows.batch.tables.columns import Columns
from workflows.core import pointer
from workflows.core.records import ExtractionRecord
from workflows.core.scores import Counts, confidence_samples, judge, loosely, matches, pairs
from workflows.evaluate.cases import ExtractionCase
from workflows.values import read_date, read_number

MistakeKind = Literal[
    "spelling", "boundary", "wrong value", "wrong field", "wrong record", "extra", "missing", "failed"
]

_NUMBER = (Decimal, read_number)
_READERS: dict[str, tuple[Callable[[str], Any], Callable[[str], Any]]] = {
    "integer": _NUMBER,
    "number": _NUMBER,
    "decimal": _NUMBER,
    "date": (date.fromisoformat, read_date),
    "datetime": (datetime.fromisoformat, lambda text: []),
}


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
    result: ExtractionRecord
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


def score_case(
    case: ExtractionCase, result: ExtractionRecord, error: str | None, columns: Columns, loose: bool
) -> ScoredCase:
    """`result` holds plain data. A case with no valid result has missed all of its values."""
    value, expected = (comparable(data, columns, loose) for data in (result.value, case.expected))
    right, counts = judge(value, expected)
    mistakes = list(_mistakes(result, case.expected, matches(value, expected), columns, error is not None))
    samples = confidence_samples(value, expected, result.confidence)
    return ScoredCase(case.id, case.text, case.expected, result, error, right, counts, mistakes, samples)


def comparable(data: Any, columns: Columns, loose: bool, place: str = "") -> Any:
    """`data` with numbers and dates as values, so that "1.50" equals 1.5. The schema says which fields those are."""
    if isinstance(data, dict | list):
        items = {at: comparable(one, columns, loose, pointer.child(place, at)) for at, one in pointer.children(data)}
        return items if isinstance(data, dict) else list(items.values())
    if data is None or isinstance(data, bool):
        return data
    if (kind := columns.kind(place)) not in _READERS:
        return loosely(data) if loose and not columns.choices(place) else data  # "A+" is not the grade "A-".
    parse, read = _READERS[kind]
    with suppress(ValueError, ArithmeticError):
        if not isinstance(value := parse(str(data).strip()), Decimal) or value.is_finite():
            return value
    return readings[0] if len(readings := read(str(data))) == 1 else data


def _mistakes(
    result: ExtractionRecord, expected: Any, right: dict[str, str], columns: Columns, failed: bool
) -> Iterator[Mistake]:
    found = {place: (field, value) for place, (field, _, value) in pairs(result.value)}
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
        is_text = not is_choice and columns.kind(place) not in _READERS
        kind: MistakeKind = "extra" if theirs is None else _difference(value, theirs) if is_text else "wrong value"
        if kind in ("extra", "wrong value") and value in elsewhere and not is_choice:
            kind = "wrong record" if elsewhere[value] == field else "wrong field"
        yield Mistake(field, kind, place, value, theirs, result.confidence.get(place))
    for place, (field, value) in missed.items():
        confidence = None if place in found else result.confidence.get(place)
        yield Mistake(field, "failed" if failed else "missing", expected=value, confidence=confidence)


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
