"""What the held-back examples show: F1, a calibration, and a threshold for review."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from workflows.batch.row import BatchRow
from workflows.core import pointer
from workflows.core.scores import Counts, by_field, confidence_samples, judge
from workflows.engine.learnt import Calibration, log_odds
from workflows.extract.labels.field_columns import FieldColumns
from workflows.learn.comparison import compared
from workflows.learn.dataset import Dataset
from workflows.learn.options import CheckedOptions
from workflows.learn.report import Change, ScoredExample, Scores, Threshold
from workflows.learn.thresholds import ThresholdSuggestion, judged_row, single_fields, suggest_threshold
from workflows.shape.shape import Shape

_REGULARISATION = 1.0  # Towards no correction, which decides where the examples are too few to.
_LEAST_SLOPE = 0.05


def score(
    shape: Shape[Any],
    examples: Dataset,
    before: list[BatchRow] | None,
    after: list[BatchRow],
    options: CheckedOptions,
    unlearnt: Sequence[str] = (),
) -> tuple[Scores, Calibration]:
    """`after` holds the results of models that had not seen these examples. An `unlearnt` field is never trusted."""
    columns = FieldColumns(shape)
    pairs = list(zip(after, examples, strict=True))
    judged = []
    samples = []
    for row, example in pairs:
        value, expected = compared(row.value, example, columns)
        judged.append(judge(value, expected)[1])
        if not row.error:
            samples += _samples(value, expected, _labelled(row.confidence, example.unlabelled))
    earlier = zip(before or (), examples, strict=False)
    old = by_field(judge(*compared(row.value, example, columns))[1] for row, example in earlier)
    new = by_field(judged)
    calibration = fit_calibration(samples)
    fields = dict.fromkeys(unlearnt, 1.0) | single_fields(options.min_confidence)
    rows = [
        judged_row(_calibrated(one, calibration), counts, fields) for one, counts in zip(after, judged, strict=True)
    ]
    suggestion = suggest_threshold(rows, options.precision)
    scores = Scores(
        trained_on=0,
        held_back=len(examples),
        model_labelled=0,
        held_back_model_labelled=sum(one.labelled_by is not None for one in examples),
        f1=_change(sum(old.values(), Counts()), sum(new.values(), Counts())),
        fields={name: _change(old.get(name, Counts()), new.get(name, Counts())) for name in sorted({*old, *new})},
        row_accuracy=sum(not _wrong(counts) for counts in judged) / len(judged),
        threshold=_threshold(suggestion, fields),
        unlearnt=[name for name in unlearnt if fields[name]],
        advice=suggestion.message,
        scored=[
            ScoredExample(text=one.text, expected=one.expected, found=row.value, wrong_fields=_wrong(counts))
            for (row, one), counts in zip(pairs, judged, strict=True)
        ],
    )
    return scores, calibration


def _wrong(counts: dict[str, Counts]) -> list[str]:
    return [name for name, one in counts.items() if not one.found == one.expected == one.right]


def _labelled(confidence: dict[str, float | None], unlabelled: list[str]) -> dict[str, float | None]:
    return {at: one for at, one in confidence.items() if not pointer.within_any(pointer.field_of(at), unlabelled)}


def _calibrated(row: BatchRow, calibration: Calibration) -> BatchRow:
    known = {place: calibration(one) for place, one in row.confidence.items() if one is not None}
    return row.model_copy(update={"confidence": known})


def _threshold(suggestion: ThresholdSuggestion, fields: dict[str, float]) -> Threshold:
    figures = {"min_confidence": 1, "precision": 0, "review_share": 1, "is_suggested": False}
    if suggestion.point is not None:
        figures = asdict(suggestion.point)
    return Threshold.model_validate({"wanted": suggestion.wanted, "fields": fields, **figures})


def _change(old: Counts, new: Counts) -> Change:
    return Change(values=new.expected, before=old.figures()["f1"], after=new.figures()["f1"])


def _samples(value: Any, expected: Any, confidence: dict[str, float | None]) -> list[tuple[float, bool]]:
    """Each field's confidence, and whether it is right. An empty field is right where nothing was expected."""
    verdicts = judge(value, expected)[0]
    filled = [place for place, leaf in pointer.leaves(expected) if leaf not in (None, [], {})]
    empty = [at for at in confidence if at not in verdicts and not any(pointer.within(one, at) for one in filled)]
    right = [(sure, True) for place in empty if (sure := confidence[place]) is not None]
    return confidence_samples(value, expected, confidence) + right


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
