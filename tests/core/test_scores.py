import random
from itertools import product

import pytest

from workflows.core.scores import Counts, auroc, judge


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
