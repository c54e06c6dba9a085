import random
from itertools import permutations, product

import pytest

from workflows.core.scores import (
    Counts,
    auroc,
    judge,
    loosely,
    matches,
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
