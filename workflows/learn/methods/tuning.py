"""Each field's few decoding settings, from what the folds predicted for the examples that they had not seen."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from workflows.core import pointer
from workflows.learn.methods.fields import values_at
from workflows.learn.methods.heads import LabelledSample
from workflows.llm.taggers.candidates import key_of, occurrences, weighing
from workflows.llm.taggers.decoding import chances
from workflows.llm.taggers.fields import ChoiceField, Fields, TaggedField
from workflows.llm.taggers.heads import Prediction

Predicted = Sequence[tuple[LabelledSample, Prediction]]

_LOG_ODDS, _LOG_ODDS_SPREAD = [step / 2 for step in range(-10, 11)], 1.5
_WEIGHTS, _WEIGHT_SPREAD = [0.0, 0.25, 0.5, 0.75, 1.0, 1.5], 0.35
_EDGE = 0.01  # A wrong label must not decide a setting.


def tuned(fields: Fields, predicted: Predicted) -> Fields:
    """Each setting is the likeliest, with a prior that keeps it near its default where examples are few."""
    tagged = [one.model_copy(update={"odds": _odds(at, one, predicted)}) for at, one in enumerate(fields.tagged)]
    choices = [one.model_copy(update={"mix": _mix(at, one, predicted)}) for at, one in enumerate(fields.choices)]
    return fields.model_copy(update={"tagged": tagged, "choices": choices})


def _odds(index: int, field: TaggedField, predicted: Predicted) -> float:
    cases = [
        (
            occurrences(example.sample.words, prediction.candidates, index, field),
            {key_of(one, field) for one in values_at(example.expected, field.place)},
        )
        for example, prediction in predicted
        if not pointer.within_any(field.place, example.unlabelled)
    ]

    def loss(log_odds: float) -> float:
        total = (log_odds / _LOG_ODDS_SPREAD) ** 2 / 2
        for found, right in cases:
            best = {one.key: one.probability for one in reversed(weighing(field)(found, math.exp(log_odds)))}
            total -= sum(math.log(_EDGE + (sure if key in right else 1 - sure)) for key, sure in best.items())
        return total

    return round(math.exp(min(_LOG_ODDS, key=loss)), 4)


def _mix(index: int, field: ChoiceField, predicted: Predicted) -> tuple[float, float]:
    logits = np.stack([prediction.logits[index] for _, prediction in predicted])
    right = np.array([example.choice(field) for example, _ in predicted])

    def loss(mix: tuple[float, float]) -> float:
        own = chances(logits, mix)[np.arange(len(right)), right][right >= 0]
        return float(-np.log(_EDGE + own).sum()) + sum((one - 0.5) ** 2 for one in mix) / _WEIGHT_SPREAD**2 / 2

    return min(((first, second) for first, second in product(_WEIGHTS, repeat=2) if first or second), key=loss)
