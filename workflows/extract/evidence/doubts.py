"""Which fields are too unsure to pass: the user's thresholds, else a learnt model's own, else the default."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, TypeAlias

from workflows.core.errors import FieldError
from workflows.extract.evidence.thresholds import (
    OTHER_FIELDS,
    MinConfidence,
    by_field_name,
    checked_thresholds,
    threshold_for,
)
from workflows.llm.backend import ModelInfo
from workflows.shape.outline import Outline

log = logging.getLogger(__name__)

DEFAULT_THRESHOLD = 0.5
"""A value passes if it is likelier than all the others together."""

ThresholdOption: TypeAlias = MinConfidence | Literal["auto"] | None
"""The option `min_confidence`. "auto" is the default, and None is the same as 0."""


def checked_option(option: Any, outline: Outline) -> ThresholdOption:
    """Raises UsageError for one that cannot be meant."""
    return "auto" if option == "auto" else checked_thresholds(option, outline)


@dataclass(frozen=True)
class Thresholds:
    option: ThresholdOption
    learnt: Mapping[str, float]
    """A learnt model's own, by field name."""

    def at(self, place: str) -> float:
        default = threshold_for(self.learnt, place, DEFAULT_THRESHOLD)
        return threshold_for(_given(self.option), place, default)

    def is_default(self, place: str) -> bool:
        """Whether the user has named no threshold for this field."""
        return threshold_for(_given(self.option), place, default=-1) < 0

    def unsure(self, confidence: Mapping[str, float | None]) -> list[FieldError]:
        """An unknown confidence counts only against a threshold that the user has named."""
        reasons = [
            FieldError(place, f"confidence {_rounded_down(sure):.2f} is under {threshold:g}")
            for place, sure in confidence.items()
            if sure is not None and sure < (threshold := self.at(place))
        ]
        unknown = (place for place, sure in confidence.items() if sure is None)
        if any(threshold_for(_given(self.option), place) > 0 for place in unknown):
            reasons.append(FieldError("", "the model gave no probabilities, so the confidence is unknown"))
        return reasons


def learnt_thresholds(model: ModelInfo, option: ThresholdOption) -> dict[str, float]:
    """A learnt model's own. If the general default has to stand in for them, the log says so."""
    own = dict(model.min_confidence)
    if model.learnt_folder and OTHER_FIELDS not in own | _given(option):
        _say_once_that_it_has_none(model.learnt_folder)
    return own


def _given(option: ThresholdOption) -> dict[str, float]:
    if option == "auto":
        return {}
    return by_field_name(0.0 if option is None else option)


@lru_cache
def _say_once_that_it_has_none(folder: str) -> None:
    log.warning(
        "%s has no threshold of its own, so results with a confidence under %g go to review.",
        Path(folder).name,
        DEFAULT_THRESHOLD,
    )


def _rounded_down(confidence: float) -> float:
    """So that 0.499 is not said to be "0.50, under 0.5"."""
    return int(confidence * 100 + 1e-9) / 100
