"""A learning report for the people who made the corrections: the new model beside the answers that they corrected."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, Field

from workflows.core.scores import Counts, by_field, judge
from workflows.learn.report import Change, Matching, Scores, Threshold

MAX_MISTAKES = 100
_TEXT_CHARACTERS = 2000


class MistakeResponse(BaseModel):
    text: str
    expected: Any
    found: Any
    wrong_fields: list[str]


class ExtractorReport(BaseModel):
    """`before` scores the answers that came to review, and `after` the new model, on texts that it had not seen."""

    method: str
    reason: str
    scored: int
    f1: Change
    fields: dict[str, Change]
    advice: str
    min_confidence: float | None = Field(description="The suggested threshold for review, if there is one.")
    threshold: Threshold | None = Field(default=None, description="What that threshold achieves, by whole rows.")
    matching: Matching | None = Field(default=None, description="The values that were found. Only a trainer gets it.")
    unlearnt: list[str] = Field(default=[], description="The fields for which no example had a value.")
    wrong: int = Field(description="How many of the scored texts have a mistake.")
    mistakes: list[MistakeResponse] | None = Field(description=f"The first {MAX_MISTAKES}. Only a trainer gets them.")


def report_of(scores: Scores, answers: Mapping[str, Any]) -> ExtractorReport:
    """`answers` has the value that each text had before it was reviewed. Booked values had none to compare with."""
    were_reviewed = all(one.text in answers for one in scores.scored)
    before = by_field(judge(answers[one.text], one.expected)[1] for one in scores.scored if were_reviewed)
    wrong = [one for one in scores.scored if one.wrong_fields]

    def changed(change: Change, counts: Counts) -> Change:
        return change.model_copy(update={"before": counts.figures()["f1"]})

    return ExtractorReport(
        method=scores.method,
        reason=scores.reason,
        scored=len(scores.scored),
        f1=changed(scores.f1, sum(before.values(), Counts())),
        fields={name: changed(change, before.get(name, Counts())) for name, change in scores.fields.items()},
        advice=scores.advice,
        min_confidence=scores.threshold.min_confidence if scores.threshold.is_suggested else None,
        threshold=scores.threshold,
        matching=scores.matching.model_copy(update={"unmatched": scores.matching.unmatched[:MAX_MISTAKES]}),
        unlearnt=scores.unlearnt,
        wrong=len(wrong),
        mistakes=[
            MistakeResponse.model_validate(dict(one) | {"text": one.text[:_TEXT_CHARACTERS]})
            for one in wrong[:MAX_MISTAKES]
        ],
    )
