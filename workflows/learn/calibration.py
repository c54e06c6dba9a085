"""What the held-back examples show: F1, a calibration, and a threshold for review."""

from typing import Any

import numpy as np

from workflows.batch.item import Record
from workflows.core import pointer
from workflows.core.scores import (
    Counts,
    ThresholdSuggestion,
    by_field,
    confidence_samples,
    judge,
    row_confidence,
    suggest_threshold,
)
from workflows.engine.learnt import Calibration, log_odds
from workflows.learn.dataset import Dataset
from workflows.learn.report import Change, ScoredExample, Scores, Threshold

_REGULARISATION = 1.0  # Towards no correction, which decides where the examples are too few to.
_LEAST_SLOPE = 0.05


def score(
    examples: Dataset, before: list[Record] | None, after: list[Record], precision: float
) -> tuple[Scores, Calibration]:
    """`after` holds the results of models that had not seen these examples."""
    pairs = list(zip(after, examples, strict=True))
    judged = [judge(record["value"], one.expected)[1] for record, one in pairs]
    old = by_field(judge(record["value"], one.expected)[1] for record, one in zip(before or (), examples, strict=False))
    new = by_field(judged)
    samples = [sample for record, one in pairs if not record["error"] for sample in _samples(record, one.expected)]
    calibration = fit_calibration(samples)
    weakest = [None if (sure := row_confidence(record)) is None else calibration(sure) for record in after]
    rows = [(sure, sum(counts.values(), Counts())) for sure, counts in zip(weakest, judged, strict=True)]
    suggestion = suggest_threshold(rows, precision)
    scores = Scores(
        trained_on=0,
        held_back=len(examples),
        model_labelled=0,
        held_back_model_labelled=sum(one.labelled_by is not None for one in examples),
        f1=_change(sum(old.values(), Counts()), sum(new.values(), Counts())),
        fields={name: _change(old.get(name, Counts()), new.get(name, Counts())) for name in sorted({*old, *new})},
        threshold=_threshold(suggestion),
        advice=suggestion.message,
        scored=[
            ScoredExample(text=one.text, expected=one.expected, found=record["value"], wrong_fields=_wrong(counts))
            for (record, one), counts in zip(pairs, judged, strict=True)
        ],
    )
    return scores, calibration


def _wrong(counts: dict[str, Counts]) -> list[str]:
    return [name for name, one in counts.items() if not one.found == one.expected == one.right]


def _threshold(suggestion: ThresholdSuggestion) -> Threshold:
    if (point := suggestion.point) is None:
        return Threshold(wanted=suggestion.wanted, min_confidence=1, precision=0, review_share=1, is_suggested=False)
    figures = {"min_confidence": point.min_confidence, "precision": point.precision, "review_share": point.review_share}
    return Threshold.model_validate({"wanted": suggestion.wanted, **figures})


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
