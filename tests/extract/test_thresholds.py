import argparse

import pytest

from workflows.cli.shared.flags import add_extraction_flags
from workflows.core.errors import UsageError
from workflows.extract.evidence.thresholds import checked_thresholds, threshold_for
from workflows.shape.kinds import shape_of

OUTLINE = shape_of("Invoice").outline


def test_the_longest_name_that_covers_a_value_gives_its_threshold():
    thresholds = {"*": 0.5, "items": 0.7, "items.amount": 0.9, "buyer": 0}
    places = ["/total", "/items", "/items/3/description", "/items/3/amount", "/buyer", ""]
    assert [threshold_for(thresholds, place) for place in places] == [0.5, 0.7, 0.7, 0.9, 0, 0.5]
    assert threshold_for({"buyer": 0}, "/total", default=0.4) == 0.4
    assert threshold_for(0.8, "/total", default=0.4) == 0.8


@pytest.mark.parametrize(
    ("thresholds", "words"),
    [(1.5, "between 0 and 1"), ({"total": "high"}, "between 0 and 1"), ({"items.amont": 0.9}, 'Is it "amount"')],
)
def test_a_threshold_that_cannot_be_meant_is_refused(thresholds, words):
    with pytest.raises(UsageError, match=words):
        checked_thresholds(thresholds, OUTLINE)


def test_the_flag_can_be_repeated_for_single_fields():
    parser = argparse.ArgumentParser()
    add_extraction_flags(parser)
    assert parser.parse_args(["--min-confidence", "0.8"]).min_confidence == 0.8
    args = parser.parse_args(["--min-confidence", "items.amount=0.9", "--min-confidence", "0.8"])
    assert checked_thresholds(args.min_confidence, OUTLINE) == {"items.amount": 0.9, "*": 0.8}
