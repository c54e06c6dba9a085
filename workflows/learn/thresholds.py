"""How many rows can be accepted unseen. A threshold is judged by whole rows: one is right only if every field is."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from workflows.batch.row import BatchRow
from workflows.core import pointer
from workflows.core.scores import Counts, wilson_interval
from workflows.extract.evidence.thresholds import OTHER_FIELDS, MinConfidence, by_field_name, threshold_for

_Z = 1.28  # One-sided, 90%.


class JudgedRow(NamedTuple):
    confidence: float | None
    """That of its least sure field. None if it failed, or goes to review whatever the threshold is."""
    is_right: bool


def single_fields(thresholds: MinConfidence | None) -> dict[str, float]:
    return {name: one for name, one in by_field_name(thresholds).items() if name != OTHER_FIELDS}


def judged_row(row: BatchRow, counts: Mapping[str, Counts], fields: Mapping[str, float]) -> JudgedRow:
    """`fields` have thresholds of their own. A threshold of 0 leaves one out of the verdict too."""
    wrong = [name for name, one in counts.items() if not one.found == one.expected == one.right]
    is_right = not any(threshold_for(fields, pointer.join(name.split(".")), default=1) for name in wrong)
    if row.error:
        return JudgedRow(None, is_right=False)
    if row.needs_review:
        return JudgedRow(None, is_right)
    known = {place: one for place, one in row.confidence.items() if one is not None}
    if any(one < threshold_for(fields, place) for place, one in known.items()):
        return JudgedRow(None, is_right)
    others = [one for place, one in known.items() if threshold_for(fields, place, default=-1) < 0]
    return JudgedRow(min(others, default=1.0 if known else 0.0), is_right)


@dataclass(frozen=True)
class OperatingPoint:
    """With this `min_confidence`, the share of rows that go to review, and the share of the others that are right."""

    min_confidence: float
    review_share: float
    precision: float
    least_precision: float
    """The precision on new texts is at least this, with 90% confidence."""
    cases: int
    """How many rows pass."""

    def __str__(self) -> str:
        return (
            f"--min-confidence {self.min_confidence:g}: {1 - self.review_share:.0%} of rows can be accepted unseen, "
            f"and {math.floor(self.precision * 100)}% of those are right in every field "
            f"(on new texts, at least {math.floor(self.least_precision * 100)}%)"
        )


def review_curve(rows: Sequence[JudgedRow]) -> list[OperatingPoint]:
    """A point for each threshold that makes a difference, the lowest first."""
    passing = [(math.floor(sure * 1000) / 1000, is_right) for sure, is_right in rows if sure is not None]
    points = []
    cases = right = 0
    for least, tied in groupby(sorted(passing, reverse=True), lambda row: row[0]):
        for _, is_right in tied:
            cases += 1
            right += is_right
        bound = wilson_interval(right, cases, _Z)[0]
        points.append(OperatingPoint(least, 1 - cases / len(rows), right / cases, bound, cases))
    return points[::-1]


@dataclass(frozen=True)
class ThresholdSuggestion:
    """The threshold for a `wanted` precision. Where `point` is None there is none, and `message` says why."""

    wanted: float
    point: OperatingPoint | None
    message: str
    too_few_cases: bool = False

    def __str__(self) -> str:
        return self.message


def suggest_threshold(rows: Sequence[JudgedRow], wanted: float) -> ThresholdSuggestion:
    """The lowest threshold that gives the `wanted` precision with a margin for chance, to hold on new texts."""
    curve = review_curve(rows)
    goal = f"a precision of {wanted * 100:g}%"
    if point := next((one for one in curve if one.least_precision >= wanted), None):
        return ThresholdSuggestion(wanted, point, f"For {goal}, use {point}.")
    best = max(curve, key=lambda one: one.least_precision, default=None)
    are_too_few = wilson_interval(len(rows), len(rows), _Z)[0] < wanted
    closest = f" The closest is {best}." if best and best.min_confidence and best.precision and not are_too_few else ""
    if are_too_few or (best is not None and best.precision >= wanted):
        cases = "1 case is" if len(rows) == 1 else f"{len(rows):,} cases are"
        message = f"{cases} too few to suggest a threshold for {goal}. Label more.{closest}"
        return ThresholdSuggestion(wanted, None, message, too_few_cases=True)
    return ThresholdSuggestion(wanted, None, f"No threshold reaches {goal}, so check every row.{closest}")
