"""What the held-back examples show: F1 before and after, a calibration, and a threshold for review."""

import math
from typing import Any

import numpy as np

from workflows.core import pointer
from workflows.core.scores import Counts, by_field, confidence_samples, judge
from workflows.engine.adapter import Calibration, log_odds
from workflows.extract.batch.item import Record
from workflows.learn.dataset import Dataset
from workflows.learn.report import Change, Scores, Threshold

_REGULARISATION = 1.0  # Towards no correction, which decides where the examples are too few to.
_LEAST_SLOPE = 0.05


def score_held_back(
    examples: Dataset, before: list[Record], after: list[Record], trained_on: Dataset, precision: float
) -> tuple[Scores, Calibration]:
    old, new = (
        by_field(judge(record["value"], one.expected)[1] for record, one in zip(records, examples, strict=True))
        for records in (before, after)
    )
    answered = [(record, one.expected) for record, one in zip(after, examples, strict=True) if not record["error"]]
    calibration = fit_calibration([sample for record, expected in answered for sample in _samples(record, expected)])
    scores = Scores(
        trained_on=len(trained_on),
        held_back=len(examples),
        model_labelled=sum(one.labelled_by is not None for one in (*trained_on, *examples)),
        held_back_model_labelled=sum(one.labelled_by is not None for one in examples),
        f1=_change(sum(old.values(), Counts()), sum(new.values(), Counts())),
        fields={name: _change(old.get(name, Counts()), new.get(name, Counts())) for name in sorted({*old, *new})},
        threshold=threshold_for([_row(*pair, calibration) for pair in answered], len(examples), precision),
    )
    return scores, calibration


def _change(old: Counts, new: Counts) -> Change:
    return Change(values=new.expected, before=old.figures()["f1"], after=new.figures()["f1"])


def _samples(record: Record, expected: Any) -> list[tuple[float, bool]]:
    """Each field's confidence, and whether it is right. An empty field is right where nothing was expected."""
    verdicts, confidence = judge(record["value"], expected)[0], record["confidence"]
    filled = [place for place, leaf in pointer.leaves(expected) if leaf not in (None, [], {})]
    empty = [at for at in confidence if at not in verdicts and not any(pointer.within(one, at) for one in filled)]
    right = [(confidence[place], True) for place in empty if confidence[place] is not None]
    return confidence_samples(record["value"], expected, confidence) + right


def fit_calibration(samples: list[tuple[float, bool]]) -> Calibration:
    """Platt's method: logistic regression on the log-odds, by Newton's steps, halved until they help."""
    inputs = np.array([[log_odds(confidence), 1.0] for confidence, _ in samples]).reshape(-1, 2)
    right, start = np.array([float(is_right) for _, is_right in samples]), np.array([1.0, 0.0])

    def loss(line: Any) -> float:
        odds = inputs @ line
        return float((np.logaddexp(0, odds) - right * odds).sum() + _REGULARISATION * ((line - start) ** 2).sum() / 2)

    line = start
    for _ in range(50):
        chances = (1 + np.tanh(inputs @ line / 2)) / 2
        curve = inputs.T * (chances * (1 - chances)) @ inputs + _REGULARISATION * np.eye(2)
        step = np.linalg.solve(curve, inputs.T @ (chances - right) + _REGULARISATION * (line - start))
        line = min((line - step / 2**halvings for halvings in range(12)), key=loss)
    return Calibration(slope=round(max(float(line[0]), _LEAST_SLOPE), 4), offset=round(float(line[1]), 4))


def _row(record: Record, expected: Any, calibration: Calibration) -> tuple[float, Counts]:
    weakest = min((one for one in record["confidence"].values() if one is not None), default=0.0)
    counts = sum(judge(record["value"], expected)[1].values(), Counts())
    return -1.0 if record["needs_review"] else calibration(weakest), counts


def threshold_for(rows: list[tuple[float, Counts]], total: int, wanted: float) -> Threshold:
    """The lowest that is precise enough, or else the most precise. Each row has its weakest confidence."""
    options = []
    for least in sorted({0.0, *(math.floor(weakest * 1000) / 1000 for weakest, _ in rows if weakest >= 0)}):
        passed = [counts for weakest, counts in rows if weakest >= least]
        if (precision := sum(passed, Counts()).figures()["precision"]) is not None:
            share = 1 - len(passed) / total
            options.append(Threshold(wanted=wanted, min_confidence=least, precision=precision, review_share=share))
    nothing = Threshold(wanted=wanted, min_confidence=1.0, precision=0.0, review_share=1.0)
    return max(options, key=lambda one: min(one.precision, wanted), default=nothing)
