import random

import pytest

from workflows.core.scores import Counts
from workflows.engine.adapter import Calibration
from workflows.learn.calibration import fit_calibration, threshold_for
from workflows.learn.report import Change, LearningReport


def test_calibration_recovers_the_chance_of_being_right():
    chance, truth = random.Random(0), Calibration(slope=0.4, offset=-1.0)
    claimed = [1 - 10 ** -chance.uniform(0.1, 5) for _ in range(4000)]
    line = fit_calibration([(one, chance.random() < truth(one)) for one in claimed])
    assert [line(one) for one in (0.5, 0.9, 0.999)] == pytest.approx(
        [truth(one) for one in (0.5, 0.9, 0.999)], abs=0.04
    )


@pytest.mark.parametrize("samples", [[], [(1.0, True)] * 9, [(1.0, False)] * 9, [(0.0, True), (1.0, False)] * 9])
def test_calibration_keeps_the_order_whatever_it_is_shown(samples):
    line = fit_calibration(samples)
    assert 0 <= line(0.0) <= line(0.4) < line(0.6) <= line(1.0) <= 1


ROWS = [(0.2, Counts(2, 2, 0)), (0.5, Counts(2, 2, 1)), (0.7, Counts(2, 2, 2)), (0.9, Counts(4, 4, 4))]


@pytest.mark.parametrize(("wanted", "least", "share"), [(0.7, 0, 0.2), (0.8, 0.5, 0.4), (0.95, 0.7, 0.6)])
def test_the_threshold_is_the_lowest_that_is_precise_enough(wanted, least, share):
    found = threshold_for(ROWS, 5, wanted)  # The fifth row failed.
    assert (found.min_confidence, found.review_share) == pytest.approx((least, share))


def test_a_report_says_so_when_nothing_was_gained():
    same = Change(values=4, before=0.5, after=0.5)
    counts = {"trained_on": 10, "held_back": 2, "model_labelled": 0, "held_back_model_labelled": 0}
    report = LearningReport(
        folder="x", f1=same, fields={"城市": same}, threshold=threshold_for(ROWS[:2], 2, 0.9), **counts
    )
    assert "no better than examples in the prompt" in str(report)
    assert "No threshold reaches a precision of 90%" in str(report)
