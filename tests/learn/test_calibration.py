import random

import pytest

from workflows.batch.row import BatchRow
from workflows.engine.learnt import Calibration
from workflows.learn.calibration import fit_calibration, score
from workflows.learn.dataset import TrainingExample
from workflows.learn.options import CheckedOptions
from workflows.learn.report import LearningReport
from workflows.shape.kinds import shape_of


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


def scored(sure_and_right, before=None):
    examples = [TrainingExample(text="t", expected={"城市": "a"}, reply=None) for _ in sure_and_right]
    records = [
        BatchRow(value={"城市": "a" if right else "b"}, confidence={"/城市": sure}) for sure, right in sure_and_right
    ]
    scores, calibration = score(
        shape_of("城市"), examples, records if before else None, records, CheckedOptions(precision=0.9)
    )
    return LearningReport(folder="x", **dict(scores)), calibration


def test_the_threshold_is_in_calibrated_confidence():
    report, calibration = scored([(0.99, True)] * 60 + [(0.9, False)] * 20)
    assert calibration(0.9) < report.threshold.min_confidence <= calibration(0.99)
    assert report.threshold.is_suggested and report.threshold.review_share == 0.25
    assert [one.wrong_fields for one in report.scored] == [[]] * 60 + [["城市"]] * 20


def test_no_threshold_is_advised_from_two_cases():
    report, _ = scored([(0.99, True)] * 2, before=True)
    assert not report.threshold.is_suggested and "--min-confidence" not in str(report)
    assert "too few to suggest a threshold" in str(report) and "no better than examples in the prompt" in str(report)
