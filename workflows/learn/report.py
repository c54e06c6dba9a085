"""What learning came to, as data and in words."""

import unicodedata
from pathlib import Path

from pydantic import BaseModel

_CAVEATS = [(10, ", which is too few to judge by."), (50, ", so the figures are rough.")]


class Change(BaseModel):
    """F1 on the held-back examples, which expect this many `values`. None where there is nothing to score."""

    values: int
    before: float | None
    after: float | None


class Threshold(BaseModel):
    """With this `min_confidence`, the share of rows that go to review, and the precision of the other rows' values."""

    wanted: float
    min_confidence: float
    precision: float
    review_share: float


class Scores(BaseModel):
    """`before` is the base model with the training examples in its prompt."""

    trained_on: int
    held_back: int
    model_labelled: int
    held_back_model_labelled: int
    f1: Change
    fields: dict[str, Change]
    threshold: Threshold


class LearningReport(Scores):
    """The result of `learn`: the adapter's `folder` and its scores. It prints as a table, and works as `llm=`."""

    folder: Path

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def is_better(self) -> bool:
        return (self.f1.after or 0) > (self.f1.before or 0)

    def __str__(self) -> str:
        rows = [("field", "values", "F1 before", "F1 after")]
        for name, one in (*self.fields.items(), ("all fields", self.f1)):
            rows.append((name, str(one.values), *_figures(one)))
        width = max(_width(row[0]) for row in rows)
        table = [row[0] + " " * (width - _width(row[0])) + "".join(one.rjust(11) for one in row[1:]) for row in rows]
        return "\n".join([*table, "", *self._notes(), f"Saved to {self.folder}."])

    def _notes(self) -> list[str]:
        notes = [
            f"Trained on {self.trained_on:,} examples and scored on {self.held_back:,} others"
            + next((words for count, words in _CAVEATS if self.held_back < count), "."),
            '"Before" is the base model with the same examples in its prompt.',
        ]
        if self.model_labelled:
            notes.append(f"{self.model_labelled:,} examples are model-labelled.")
        if self.held_back_model_labelled:
            notes.append(
                f"So are {self.held_back_model_labelled:,} of those scored on: "
                "there, F1 shows agreement with the teacher, not with the truth."
            )
        if not self.is_better:
            notes.append(
                "The adapter is no better than examples in the prompt. "
                "Use --examples instead, or train on more examples or a larger model."
            )
        return [*notes, self._advice()]

    def _advice(self) -> str:
        one = self.threshold
        effect = f"{one.review_share:.0%} of rows go to review, and {one.precision:.0%} of the others' values are right"
        if one.precision < one.wanted:
            best = (
                f" The best is --min-confidence {one.min_confidence:g}: {effect}."
                if one.min_confidence and one.precision
                else ""
            )
            return f"No threshold reaches a precision of {one.wanted:.0%}, so check every row.{best}"
        return f"For a precision of {one.wanted:.0%}, use --min-confidence {one.min_confidence:g}: {effect}."


def _figures(change: Change) -> tuple[str, str]:
    before, after = ("-" if one is None else f"{one:.2f}" for one in (change.before, change.after))
    return before, after


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
