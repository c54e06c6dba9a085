"""How far a figure could move with other cases of the same kind: 95% confidence intervals."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from workflows.core.scores import Counts, wilson_interval

Interval = tuple[float, float]

_RESAMPLES = 1000


def intervals_of(cases: Sequence[Counts]) -> dict[str, Interval]:
    """For precision, recall and F1, where each can be measured.

    Whole cases are resampled, since the values of one case are often right or wrong together. Resampling finds no
    doubt in three cases that are all right, so an interval is never narrower than Wilson's for the values.
    """
    total, (found, expected, right) = sum(cases, Counts()), _resampled(cases)
    intervals = {}
    if total.found:
        intervals["precision"] = _widened(right, found, wilson_interval(total.right, total.found))
    if total.expected:
        intervals["recall"] = _widened(right, expected, wilson_interval(total.right, total.expected))
    if union := total.found + total.expected - total.right:
        low, high = (2 * share / (1 + share) for share in wilson_interval(total.right, union))
        intervals["f1"] = _widened(2 * right, found + expected, (low, high))
    return intervals


def f1_change_interval(before: Sequence[Counts], after: Sequence[Counts]) -> Interval:
    """Both models are scored on the same resamples, which is far more exact than comparing their two intervals."""
    old, new = (
        2 * right / np.maximum(found + expected, 1) for found, expected, right in map(_resampled, (before, after))
    )
    low, high = np.percentile(new - old, [2.5, 97.5])
    return float(low), float(high)


def _resampled(cases: Sequence[Counts]) -> NDArray[np.int64]:
    """The totals found, expected and right. The same number of cases always gives the same resamples."""
    counts, dice = np.array([(one.found, one.expected, one.right) for one in cases]), np.random.default_rng(0)
    draws = (np.bincount(dice.integers(len(cases), size=len(cases)), minlength=len(cases)) for _ in range(_RESAMPLES))
    return np.array([times @ counts for times in draws]).T


def _widened(parts: NDArray[np.int64], wholes: NDArray[np.int64], least: Interval) -> Interval:
    low, high = np.percentile(parts[wholes > 0] / wholes[wholes > 0], [2.5, 97.5])
    return min(float(low), least[0]), max(float(high), least[1])
