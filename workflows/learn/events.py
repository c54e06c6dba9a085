"""The events of LearningWorkflow."""

from typing import Literal

from workflows.engine.learnt import Calibration
from workflows.events import Event
from workflows.learn.dataset import Dataset
from workflows.learn.report import Scores
from workflows.llm.taggers.fields import Fields


class TextsReadEvent(Event):
    """Some texts have no labels, and a teacher is to give them theirs."""

    texts: list[str]
    labelled: Dataset


class ExamplesCheckedEvent(Event):
    """Every example fits the schema and its text."""

    examples: Dataset


class TaggerChosenEvent(Event):
    """Every field stands in the text or is a choice, so an encoder or a CRF can learn them."""

    examples: Dataset
    fields: Fields


class LoraChosenEvent(Event):
    """A language model is to be trained, for this `reason`."""

    examples: Dataset
    base: str
    reason: str


class AdapterTrainedEvent(Event):
    """The adapter lies in a `draft` folder. It has not seen the examples that are `held_back`."""

    base: str
    reason: str
    draft: str
    trained_on: Dataset
    held_back: Dataset


class AdapterEvaluatedEvent(Event):
    """The adapter has been scored beside its base model, and its confidence calibrated."""

    examples: Dataset
    base: str
    draft: str
    scores: Scores
    calibration: Calibration


class ModelTrainedEvent(Event):
    """The model in the `draft` folder has learnt from all the examples."""

    draft: str
    scores: Scores
    calibration: Calibration


class LearningProgressEvent(Event):
    """Streamed as the work goes on. Training counts steps, and the other stages texts. A stage may come twice."""

    stage: Literal["reading", "labelling", "training", "scoring"]
    done: int
    total: int


class ModelDownloadEvent(Event):
    """Streamed before a pretrained model that is not on this machine is downloaded."""

    model: str
    megabytes: int
