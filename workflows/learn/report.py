"""What learning came to, as data and in words."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field

from workflows.core import pointer
from workflows.engine.learnt import Method
from workflows.extract.evidence.thresholds import OTHER_FIELDS
from workflows.extract.labels.matching import MatchKind
from workflows.learn.dataset import Dataset
from workflows.render.formatting import display_width

_UNMATCHED_SHOWN = 10
_CAVEATS = [(20, " That is too few to judge by."), (50, " With so few, the figures are rough.")]


class Change(BaseModel):
    """F1 on the held-back examples, which expect this many `values`. None where there is nothing to score."""

    values: int
    before: float | None
    after: float | None


class Threshold(BaseModel):
    """With this `min_confidence`, the share of rows that go to review, and that of the others that are wholly right.

    Unless it `is_suggested`, the examples support no threshold, and this one sends every row to review.
    """

    wanted: float
    min_confidence: float
    precision: float
    review_share: float
    is_suggested: bool = True
    least_precision: float = 0.0
    """The precision on new texts is at least this, with 90% confidence."""
    fields: dict[str, float] = {}
    """The fields that were given thresholds of their own."""

    @property
    def by_field_name(self) -> dict[str, float]:
        """As the learnt model's default."""
        return self.fields | {OTHER_FIELDS: self.min_confidence} if self.is_suggested else self.fields


class UnmatchedValue(BaseModel):
    """A value that was not learnt. `message` names its example, and says why."""

    where: str
    field: str
    value: Any
    kind: MatchKind
    message: str


class Matching(BaseModel):
    """How the examples' values stand in their texts."""

    counts: dict[str, dict[MatchKind, int]] = {}
    """For each field, how many of its values are of each kind."""
    unmatched: list[UnmatchedValue] = Field(default=[], repr=False)
    unlabelled: dict[str, int] = {}
    """For each field, how many examples say nothing about it."""
    left_out: list[str] = []
    """For each row whose file is missing or cannot be read, why."""

    @classmethod
    def of(cls, examples: Dataset, left_out: list[str]) -> Self:
        counts: dict[str, Counter[MatchKind]] = defaultdict(Counter)
        unmatched = []
        for example in examples:
            for match in example.matches:
                name = field_name(match.pointer)
                counts[name][match.kind] += 1
                if not match.is_found:
                    about = {"field": name, "value": match.value, "kind": match.kind}
                    where = example.where.rstrip(",") if example.document is None else str(example.id or example.where)
                    unmatched.append(UnmatchedValue(where=where, message=f"{where}: {match}.", **about))
        unlabelled = Counter(field_name(place) for example in examples for place in example.unlabelled)
        return cls(counts=dict(counts), unmatched=unmatched, unlabelled=unlabelled, left_out=left_out)

    def lines(self) -> list[str]:
        """Nothing, if every value is in its text as it was given."""
        total = sum(map(Counter, self.counts.values()), Counter[MatchKind]())
        lines = []
        if set(total) - {"exact"}:
            found = f"{total['exact']:,} exactly, {total['respelled']:,} respelled and {total['similar']:,} similar"
            lines.append(f"Of {total.total():,} values, the texts have {found}.")
        if self.unmatched:
            lines.append(
                f"The other {len(self.unmatched):,} are unknown: they are not learnt, and the rest of their rows is."
            )
            lines += [f"  {one.message}" for one in self.unmatched[:_UNMATCHED_SHOWN]]
        if len(self.unmatched) > _UNMATCHED_SHOWN:
            lines.append(f"  And {len(self.unmatched) - _UNMATCHED_SHOWN:,} more, which --json lists.")
        if self.unlabelled:
            fields = ", ".join(f"{name} ({count:,})" for name, count in self.unlabelled.items())
            lines.append(f"Some examples give nothing for a field, so it is neither learnt nor scored there: {fields}.")
        if self.left_out:
            lines.append(f"Rows that are left out because their files cannot be read: {len(self.left_out):,}.")
        return lines


def field_name(place: str) -> str:
    return ".".join(part for part in pointer.split(pointer.field_of(place)) if part != "*") or "value"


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
    row_accuracy: float | None = None
    """The share of the scored examples in which every field is right."""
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
    matching: Matching = Matching()
    unlearnt: list[str] = []
    """The fields for which no example had a value that could be learnt. They send every row to review."""
    scored: list[ScoredExample] = Field(default=[], repr=False)


def with_training(scores: Scores, examples: Dataset, **others: Any) -> Scores:
    labelled = sum(one.labelled_by is not None for one in examples)
    return scores.model_copy(update={"trained_on": len(examples), "model_labelled": labelled, **others})


class LearningReport(Scores):
    """The result of `learn`: the model's `folder` and its scores. It prints as a table, and works as `llm=`."""

    folder: Path

    def __fspath__(self) -> str:
        return str(self.folder)

    def __str__(self) -> str:
        is_lora = self.method == "lora"
        rows = [["field", "values", *(["F1 before", "F1 after"] if is_lora else ["F1"])]]
        for name, one in (*self.fields.items(), ("all fields", self.f1)):
            figures = [one.before, one.after] if is_lora else [one.after]
            rows.append([name, str(one.values), *("-" if figure is None else f"{figure:.2f}" for figure in figures)])
        width = max(display_width(row[0]) for row in rows)
        table = [
            row[0] + " " * (width - display_width(row[0])) + "".join(one.rjust(11) for one in row[1:]) for row in rows
        ]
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
        if self.method == "lora" and (self.f1.after or 0) <= (self.f1.before or 0):
            notes.append(
                "The adapter is no better than examples in the prompt. "
                "Use --examples instead, or train on more examples or a larger model."
            )
        if self.unlearnt:
            notes.append(
                f"Nothing could be learnt about {', '.join(self.unlearnt)}, which sends every row to review. "
                "For each, give values, take it out of the schema, or use --min-confidence FIELD=0."
            )
        notes += self.matching.lines()
        if self.row_accuracy is not None:
            notes.append(f"Every field is right in {self.row_accuracy:.0%} of the rows.")
        if self.threshold.is_suggested:
            return [*notes, f"{self.advice} That is now this model's default."]
        return [*notes, f"{self.advice} The model uses the general default for review."]
