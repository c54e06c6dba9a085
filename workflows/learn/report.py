"""What learning came to, as data and in words."""

import unicodedata
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field

from workflows.engine.learnt import Method
from workflows.learn.dataset import Dataset

_CAVEATS = [(20, " That is too few to judge by."), (50, " With so few, the figures are rough.")]


class Change(BaseModel):
    """F1 on the held-back examples, which expect this many `values`. None where there is nothing to score."""

    values: int
    before: float | None
    after: float | None


class Threshold(BaseModel):
    """With this `min_confidence`, the share of rows that go to review, and the precision of the other rows' values.

    Unless it `is_suggested`, the examples support no threshold, and this one sends every row to review.
    """

    wanted: float
    min_confidence: float
    precision: float
    review_share: float
    is_suggested: bool = True


class ScoredExample(BaseModel):
    """What a model that had not seen this example found in it."""

    text: str
    expected: Any
    found: Any
    wrong_fields: list[str]


class Scores(BaseModel):
    trained_on: int
    """The saved model has learnt from this many examples."""
    held_back: int
    """This many were scored, each by a model that was trained without it."""
    model_labelled: int
    held_back_model_labelled: int
    f1: Change
    """Only LoRA has a `before`: the base model with the training examples in its prompt."""
    fields: dict[str, Change]
    threshold: Threshold
    advice: str = ""
    """The threshold in words, or why there is none."""
    method: Method = "lora"
    base: str | None = None
    reason: str = ""
    """Why this method was used."""
    candidates: dict[str, float] = {}
    """The F1 of each method that was cross-validated."""
    folds: int = 1
    scored: list[ScoredExample] = Field(default=[], repr=False)

    def trained(self, examples: Dataset, **others: Any) -> Self:
        labelled = sum(one.labelled_by is not None for one in examples)
        return self.model_copy(update={"trained_on": len(examples), "model_labelled": labelled, **others})


class LearningReport(Scores):
    """The result of `learn`: the model's `folder` and its scores. It prints as a table, and works as `llm=`."""

    folder: Path

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def is_better(self) -> bool:
        return (self.f1.after or 0) > (self.f1.before or 0)

    def __str__(self) -> str:
        is_lora = self.method == "lora"
        rows = [["field", "values", *(["F1 before", "F1 after"] if is_lora else ["F1"])]]
        for name, one in (*self.fields.items(), ("all fields", self.f1)):
            figures = [one.before, one.after] if is_lora else [one.after]
            rows.append([name, str(one.values), *("-" if figure is None else f"{figure:.2f}" for figure in figures)])
        width = max(_width(row[0]) for row in rows)
        table = [row[0] + " " * (width - _width(row[0])) + "".join(one.rjust(11) for one in row[1:]) for row in rows]
        return "\n".join([*table, "", *filter(None, self._notes()), f"Saved to {self.folder}."])

    def _notes(self) -> list[str]:
        how = f"by {self.folds}-fold cross-validation" if self.folds > 1 else "that a first adapter had not seen"
        notes = [
            self.reason and f"The method is {self.method}{f' on {self.base}' if self.base else ''}: {self.reason}.",
            f"Trained on {self.trained_on:,} examples. Scored on {self.held_back:,} {how}."
            + next((words for count, words in _CAVEATS if self.held_back < count), ""),
        ]
        if self.method == "lora":
            notes.append('"Before" is the base model with the same examples in its prompt.')
        if self.model_labelled:
            notes.append(f"{self.model_labelled:,} examples are model-labelled.")
        if self.held_back_model_labelled:
            notes.append(
                f"So are {self.held_back_model_labelled:,} of those scored on: "
                "there, F1 shows agreement with the teacher, not with the truth."
            )
        if self.method == "lora" and not self.is_better:
            notes.append(
                "The adapter is no better than examples in the prompt. "
                "Use --examples instead, or train on more examples or a larger model."
            )
        return [*notes, self.advice]


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
