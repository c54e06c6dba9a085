"""The events of LearningWorkflow."""

from typing import Literal

from workflows.engine.adapter import Calibration
from workflows.events import Event
from workflows.learn.dataset import Dataset
from workflows.learn.report import Scores


class TextsReadEvent(Event):
    """Some texts have no labels, and a teacher is to give them theirs."""

    texts: list[str]
    labelled: Dataset


class ExamplesCheckedEvent(Event):
    """Every example fits the schema and its text."""

    examples: Dataset


class AdapterTrainedEvent(Event):
    """The adapter lies in a `draft` folder. It has not seen the examples that are `held_back`."""

    draft: str
    trained_on: Dataset
    held_back: Dataset


class AdapterEvaluatedEvent(Event):
    """The adapter has been scored beside its base model, and its confidence calibrated."""

    draft: str
    scores: Scores
    calibration: Calibration


class LearningProgressEvent(Event):
    """Streamed as the work goes on. Training counts steps; the other stages count texts."""

    stage: Literal["labelling", "training", "scoring"]
    done: int
    total: int
