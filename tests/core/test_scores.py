import random
from itertools import permutations, product

import pytest

from workflows.core.scores import (
    Counts,
    auroc,
    judge,
    loosely,
    matches,
    review_curve,
    suggest_threshold,
    wilson_interval,
)


def test_pairs_are_counted_one_by_one():
    verdicts, counts = judge(
        {"tags": ["a ", "a", "b"], "city": None, "open": 1, "size": 2.0, "code": "7"},
        {"tags": ["c", " a"], "city": "Oslo", "open": True, "size": 2, "code": 7, "note": None},
    )
    assert [place for place, right in verdicts.items() if right] == ["/tags/0", "/size"]
    assert counts == {
        "tags": Counts(found=3, expected=2, right=1),
        "city": Counts(expected=1),
        "open": Counts(1, 1, 0),
        "size": Counts(1, 1, 1),
        "code": Counts(1, 1, 0),
    }
    assert counts["tags"].figures() == {"precision": 1 / 3, "recall": 0.5, "f1": 0.4}
    assert counts["city"].figures() == {"precision": None, "recall": 0, "f1": 0}


def test_nested_values_match_in_any_order():
    regions = [{"city": "成都", "tags": []}, {"city": "岳阳", "tags": ["家"]}]
    assert judge({"regions": regions[::-1]}, {"regions": regions})[1] == {
        "regions.city": Counts(2, 2, 2),
        "regions.tags": Counts(1, 1, 1),
    }
    assert judge(["a"], ["a"]) == ({"/0": True}, {"value": Counts(1, 1, 1)})


def test_auroc_is_the_share_of_pairs_in_order():
    dice = random.Random(0)
    samples = [(dice.randrange(5) / 4, dice.random() < 0.6) for _ in range(60)]
    wins = [(a > b) + (a == b) / 2 for (a, right), (b, other) in product(samples, samples) if right and not other]
    assert auroc(samples) == pytest.approx(sum(wins) / len(wins))
    assert auroc([(0.9, True), (0.1, True)]) is None


def test_a_value_in_the_wrong_record_is_wrong():
    expected = [{"name": "bolt", "count": 1}, {"name": "nut", "count": 2}]
    swapped = [{"name": "nut", "count": 1}, {"name": "bolt", "count": 2}]
    assert matches(swapped, expected) == {"/0/name": "/1/name", "/1/name": "/0/name"}
    assert judge(swapped, expected)[1] == {"name": Counts(2, 2, 2), "count": Counts(2, 2, 0)}
    assert all(judge(swapped, expected, by_item=False)[0].values())


def test_records_are_paired_for_the_most_right_values():
    dice = random.Random(0)
    for _ in range(40):
        value, expected = ([{key: dice.randrange(3) for key in "abcd"} for _ in range(4)] for _ in range(2))
        best = max(
            sum(one[key] == other[key] for one, other in zip(value, order, strict=True) for key in one)
            for order in permutations(expected)
        )
        assert len(matches(value, expected)) == best


def test_a_long_list_whose_items_all_look_alike_is_paired_whole():
    value, expected = ([{"unit": "kg", "n": start + at} for at in range(60)] for start in (0, 100))
    assert judge(value, expected)[1]["unit"].right == 60


def test_loosely_ignores_case_spaces_and_punctuation():
    assert loosely({"a": ["Acme, Inc.", "华为（中国）", "+", 1.5]}) == {"a": ["acmeinc", "华为中国", "+", 1.5]}


def test_the_wilson_interval_is_the_textbook_one():
    assert wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)


RIGHT, WRONG = Counts(2, 2, 2), Counts(2, 2, 0)


def test_the_curve_counts_a_failed_row_as_reviewed():
    curve = review_curve([(0.9, RIGHT), (0.2009, WRONG), (0.5, RIGHT), (None, WRONG)])
    assert [(one.min_confidence, one.review_share, one.precision) for one in curve] == [
        (0, 0.25, 2 / 3),
        (0.5, 0.5, 1),
        (0.9, 0.75, 1),
    ]


@pytest.mark.parametrize(
    ("rows", "threshold", "words"),
    [
        ([(0.9, RIGHT)] * 2, None, "2 cases are too few"),
        ([(0.9, Counts(50, 50, 50))] * 5, None, "5 cases are too few"),
        ([(0.9, RIGHT)] * 24 + [(0.9, WRONG)], None, "25 cases are too few"),
        ([(0.9, RIGHT)] * 30, 0, "use --min-confidence 0: 0% of rows"),
        ([(0.9, RIGHT)] * 20 + [(0.6, RIGHT)] * 10 + [(0.3, WRONG)] * 10, 0.6, "25% of rows go to review"),
        ([(0.9, RIGHT), (0.9, WRONG), (0.1, WRONG)] * 20, None, "No threshold reaches a precision of 95%"),
        ([(None, WRONG)] * 30, None, "No threshold reaches"),
    ],
)
def test_a_threshold_is_suggested_only_with_enough_evidence(rows, threshold, words):
    suggestion = suggest_threshold(rows, 0.95)
    assert (suggestion.point and suggestion.point.min_confidence) == threshold
    assert words in str(suggestion)
