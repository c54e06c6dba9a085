import pytest

from workflows.batch.row import BatchRow
from workflows.core.scores import Counts
from workflows.learn.thresholds import JudgedRow, judged_row, review_curve, suggest_threshold

RIGHT, MISSING = Counts(1, 1, 1), Counts(0, 1, 0)


def rows(*groups):
    return [JudgedRow(confidence, is_right) for count, confidence, is_right in groups for _ in range(count)]


def test_the_curve_counts_a_failed_row_as_reviewed():
    curve = review_curve(rows((1, 0.9, True), (1, 0.2009, False), (1, 0.5, True), (1, None, False)))
    assert [(one.min_confidence, one.review_share, one.precision) for one in curve] == [
        (0.2, 0.25, 2 / 3),
        (0.5, 0.5, 1),
        (0.9, 0.75, 1),
    ]


def test_a_row_with_a_missing_value_is_wrong_unless_that_field_is_left_out():
    row = BatchRow(value=None, confidence={"/total": 0.9, "/items/0/note": 0.3})
    counts = {"total": RIGHT, "items.note": MISSING}
    assert judged_row(row, counts, {}) == (0.3, False)
    assert judged_row(row, counts, {"items": 0}) == (0.9, True)
    assert judged_row(row, counts, {"items.note": 0.2}) == (0.9, False)
    assert judged_row(row, counts, {"total": 0.95}) == (None, False)


@pytest.mark.parametrize(
    ("judged", "threshold", "words"),
    [
        (rows((2, 0.9, True)), None, "2 cases are too few"),
        (rows((24, 0.9, True), (1, 0.9, False)), None, "25 cases are too few"),
        (rows((60, 0.9, True)), 0.9, "100% of rows can be accepted unseen"),
        (rows((40, 0.9, True), (20, 0.6, True), (20, 0.3, False)), 0.6, "75% of rows can be accepted unseen"),
        (rows((20, 0.9, True), (20, 0.9, False), (20, 0.1, False)), None, "No threshold reaches a precision of 95%"),
        (rows((60, None, False)), None, "No threshold reaches"),
    ],
)
def test_a_threshold_is_suggested_only_with_enough_evidence(judged, threshold, words):
    suggestion = suggest_threshold(judged, 0.95)
    assert (suggestion.point and suggestion.point.min_confidence) == threshold
    assert words in str(suggestion)
