"""A run's state between steps, as plain data. Defaults are factories, since Pydantic deep-copies any other."""

from typing import Any

from pydantic import BaseModel, Field

from workflows.core import pointer
from workflows.core.errors import FieldError
from workflows.core.quotes import Range
from workflows.core.records import Adjustment, Attempt, Conflict, Usage
from workflows.documents.document import Document

OMISSION = "\n…\n"
"""What the model is shown in the place of text that is left out."""


class Evidence(BaseModel):
    """What is known about one leaf of a reply, or about a list that an adjustment has changed."""

    value: Any = None
    confidence: float | None = None
    strained: bool = False
    """The model could not repeat its first answer here, so this one may only be what was left."""


class Part(BaseModel):
    """What the model reads at once. A short text is one part."""

    start: int
    end: int
    header: Range | None = None
    """The header of the table in which the part begins. It is shown first."""
    passages: list[Range] = Field(default_factory=list)
    """If there are any, only these stretches between `start` and `end` are shown."""
    fields: list[str] | None = None
    """If given, only these of the schema's fields are wanted from the part."""

    reply: str | None = None
    cut: bool = False
    overflowed: bool = False
    """It was cut at the token limit."""
    scores: dict[str, Evidence] = Field(default_factory=dict)
    """For each leaf of `reply`."""
    rules: list[str] = Field(default_factory=list)
    """The adjustments that may still be made to `reply`."""
    decoded: list[Adjustment] = Field(default_factory=list)
    """The adjustments that were made before `reply` was whole."""

    data: Any = None
    """The reply's JSON after all `adjustments`. `evidence` is for its leaves."""
    evidence: dict[str, Evidence] = Field(default_factory=dict)
    adjustments: list[Adjustment] = Field(default_factory=list)
    values: dict[str, Any] = Field(default_factory=dict)
    """What each quote in `data` reads as, by which parts are compared."""

    errors: list[FieldError] = Field(default_factory=list)
    """What is wrong with the reply. The next attempt asks again for the parts that have errors."""
    rejected: dict[str, list[Any]] = Field(default_factory=dict)
    earlier: list[str] = Field(default_factory=list)
    failed: list[Any] = Field(default_factory=list)
    """The `data` of each earlier reply that had any."""

    @property
    def ranges(self) -> list[Range]:
        return self.passages or [(self.start, self.end)]

    def shown(self, text: str) -> str:
        header = text[slice(*self.header)] if self.header else ""
        return header + OMISSION.join(text[start:end] for start, end in self.ranges)


class Origin(BaseModel):
    """Where a leaf of a merged value came from."""

    part: int
    pointer: str


class MendedReply(BaseModel):
    """What is known about a whole reply once its sums have mended it."""

    evidence: dict[str, Evidence]
    adjustments: list[Adjustment]


class UnbalancedResult(BaseModel):
    """A valid result whose sums fail, kept while the model is asked again."""

    record: dict[str, Any]
    attempt: int
    fields: list[str]
    """The pointers of what the model may change: the numbers and lists that stand in a sum."""


class Progress(BaseModel):
    parts: list[Part] = Field(default_factory=list)
    origins: dict[str, Origin] = Field(default_factory=dict)
    conflicts: list[Conflict] = Field(default_factory=list)
    merge_doubts: list[FieldError] = Field(default_factory=list)
    """The lists whose parts could not be joined with certainty."""
    mended: MendedReply | None = None
    unbalanced: UnbalancedResult | None = None
    failures: list[Attempt] = Field(default_factory=list)
    usage: Usage = Usage()
    model: str | None = None
    is_learnt: bool = False
    learnt_thresholds: dict[str, float] = Field(default_factory=dict)
    """The model's own default for `min_confidence`, if it is a learnt one."""
    second_thoughts: list[FieldError] = Field(default_factory=list)
    """The values of the last valid reply that a second reading found unlikely."""
    escalated_from: str | None = None
    """The first model, once the text has gone to the larger one."""
    doubtful: dict[str, Any] | None = None
    """The first model's result, if it was valid but not sure enough."""

    @property
    def whole(self) -> Part | None:
        """The only part, if the text is read at once. Its reply is then the result, with no merging."""
        return self.parts[0] if len(self.parts) == 1 and not self.parts[0].passages else None

    def evidence(self) -> dict[str, Evidence]:
        if self.mended:
            return self.mended.evidence
        if self.whole:
            return self.whole.evidence
        found = {place: self.parts[one.part].evidence.get(one.pointer) for place, one in self.origins.items()}
        return {place: one for place, one in found.items() if one is not None}

    def adjustments(self) -> list[Adjustment]:
        """Every part's, at their places in the merged value."""
        if self.mended:
            return self.mended.adjustments
        moved: dict[tuple[int, str], str] = {}
        for place, origin in self.origins.items():
            own = origin.pointer
            while own and place:
                moved.setdefault((origin.part, own), place)
                own, place = pointer.parent(own), pointer.parent(place)
        return [
            one.model_copy(update={"pointer": moved.get((index, one.pointer), one.pointer)})
            for index, part in enumerate(self.parts)
            for one in part.adjustments
        ]


class ExtractionState(BaseModel, extra="allow", ser_json_bytes="base64", val_json_bytes="base64"):
    """The state in the Context of a StructuredOutputWorkflow. A subclass may store keys of its own beside these."""

    attempts: int = 1
    """The number of the current attempt. The step `correct` checks it against `max_attempts`, and raises it."""
    options: dict[str, Any] = Field(default_factory=dict)
    """The keywords with which this run overrides the workflow's own."""
    document: Document | None = None
    """The input, if it has pages or parts that were not read."""
    progress: Progress = Field(default_factory=Progress)
    """The replies so far, and what is known about them."""
    seconds_worked: float = 0.0


def begin_run(state: ExtractionState, document: Document, options: dict[str, Any]) -> None:
    """Forget any earlier run of the same Context."""
    state.attempts = 1
    state.options = options
    state.document = document if document != Document(document.text, headings=document.headings) else None
    state.progress = Progress()
    state.seconds_worked = 0.0


def paged_document(state: ExtractionState, text: str) -> Document | None:
    """The input, unless a step has changed its text. The pages would then no longer fit."""
    return state.document if state.document is not None and state.document.text == text else None
