"""What requests and answers hold. These make the OpenAPI description."""

import re
from datetime import date, datetime
from typing import Annotated, Any, Literal, NotRequired

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
)
from typing_extensions import TypedDict

from workflows.agent.turn import Status, Verdict
from workflows.ask.question import MAX_QUESTION_CHARACTERS
from workflows.core.records import Adjustment, Usage
from workflows.core.span import Rectangle
from workflows.serve.settings import (
    MAX_EXAMPLES,
    MAX_JOB_TEXTS,
    MAX_TEXT_CHARACTERS,
    MAX_UPLOAD_BYTES,
    MAX_UPLOAD_FILES,
)

ID = r"^[A-Za-z0-9_-]{1,128}$"
NAME = r"^\w([\w -]{0,62}\w)?$"
"""Of a saved schema or an extractor. It has no colon or comma, and so is not mistaken for a field list."""
Text = Annotated[str, Field(min_length=1, max_length=MAX_TEXT_CHARACTERS)]
Probability = Annotated[StrictFloat, Field(ge=0, le=1)]
RowId = StrictInt | Annotated[str, Field(max_length=200)]


def _iso_date(day: Any) -> Any:
    """Pydantic alone would take a number for a time stamp."""
    if not (isinstance(day, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", day)):
        raise ValueError('write a date as "2025-03-31"')
    return day


Day = Annotated[date, BeforeValidator(_iso_date)]


class Body(BaseModel, extra="forbid"):
    pass


class ExampleBody(Body):
    text: Text
    expected: Any


class ExtractionOptionsBody(Body):
    """The options that a client may set. The model, the prompts and the limits are the operator's."""

    schema_: str | dict[str, Any] | None = Field(
        default=None,
        alias="schema",
        description="A JSON Schema, a field list, or a saved or ready-made name. By default, the server's own schema.",
        examples=["name:verbatim, city:verbatim, age:int"],
    )
    extractor: str | None = Field(
        default=None, pattern=NAME, description="A learnt model, which brings its own schema.", examples=[None]
    )
    instructions: str | None = Field(default=None, max_length=10_000)
    examples: list[ExampleBody] | None = Field(default=None, max_length=MAX_EXAMPLES, examples=[None])
    min_confidence: Probability | dict[str, Probability] | None = Field(
        default=None,
        description="A result with a field under this goes to review. An object gives thresholds by field name. "
        "The default is 0.5 or a learnt model's own, and 0 turns it off.",
        examples=[None],
    )
    on: Day | None = Field(default=None, description='The date that "next Wednesday" is counted from.')
    locale: str | None = Field(
        default=None, max_length=35, description="How the text writes numbers and dates.", examples=["en-GB"]
    )
    passages: StrictBool | None = Field(default=None, description="Read only each field's likely passages at first.")

    @field_validator("min_confidence", mode="wrap")
    @classmethod
    def _one_error(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        """Pydantic would give an error for each member of the union, under that member's type."""
        try:
            return validate(value)
        except ValidationError:
            raise ValueError("it must be a number from 0 to 1, or an object of such numbers") from None

    def options(self) -> dict[str, Any]:
        """Those that were given, as plain keywords of the workflow."""
        given = self.model_dump(mode="json", by_alias=True, include=set(ExtractionOptionsBody.model_fields))
        return {name: value for name, value in given.items() if value is not None}


class ExtractBody(ExtractionOptionsBody):
    text: Text = Field(examples=["Ada is 36 and lives in London."])


class JobTextBody(Body):
    id: RowId
    text: Annotated[str, Field(max_length=MAX_TEXT_CHARACTERS)]


class JobBody(ExtractionOptionsBody):
    texts: list[Annotated[str, Field(max_length=MAX_TEXT_CHARACTERS)] | JobTextBody] = Field(
        min_length=1, max_length=MAX_JOB_TEXTS, description="A bare text's id is its number, from 1."
    )


class AskBody(Body):
    question: str = Field(min_length=1, max_length=MAX_QUESTION_CHARACTERS)
    on: Day | None = Field(default=None, description="The day whose policies count. By default, today.")


class ChatBody(Body):
    message: Text
    conversation: str | None = Field(default=None, pattern=ID, description="By default a new one, named in `start`.")


class DecisionBody(Body):
    approved: StrictBool
    edits: dict[str, Any] = Field(default={}, description="Arguments to change in the call that is approved.")
    reason: str = Field(default="", max_length=2000)


class ErrorResponse(BaseModel):
    error: str


class HealthResponse(BaseModel):
    status: Literal["ready", "loading", "unavailable", "draining"]


class CallerResponse(BaseModel):
    user: str
    roles: list[str]
    signed_in: bool
    model: str | None
    schemas: list[str] = Field(description="The ready-made schemas' names.")
    default_schema: str
    has_index: bool
    max_upload_bytes: int = MAX_UPLOAD_BYTES
    max_upload_files: int = MAX_UPLOAD_FILES


class SpanResponse(TypedDict):
    start: int
    end: int
    text: str
    page: NotRequired[int]
    rectangles: NotRequired[list[Rectangle]]


class RecordResponse(BaseModel):
    """An extraction. `sources` and `confidence` are keyed by JSON Pointer; offsets count Unicode characters."""

    id: int | str
    value: Any
    sources: dict[str, SpanResponse]
    confidence: dict[str, float | None]
    attempts: int
    was_fixed: bool
    needs_review: bool
    error: str | None
    model: str | None
    run_id: str | None
    adjustments: list[Adjustment] = Field(default=[], description="Where a rule changed what the model chose.")
    unsourced: list[str] = Field(default=[], description="The numbers and dates that no words of the text read as.")
    read: list[tuple[int, int]] = Field(default=[], description="The stretches of the text that the model was shown.")
    escalated_from: str | None = Field(default=None, description="The smaller model that answered first, if any.")
    overruled: list[str] = Field(default=[], description="The quoted values that a reviewer gave against the text.")
    waiting: list[str] = Field(default=[], description="If the run waits for a person, the review items that ask them.")
    review_status: str | None = Field(default=None, description="Set if `value` is what a reviewer settled on.")


class ToolCallResponse(BaseModel):
    id: str
    name: str
    arguments: Any = {}
    status: Verdict = "pending"
    cause: str | None = None
    reason: str = ""
    result: Any = None
    approval_id: str | None = None
    risk: str | None = None
    answered_by: str | None = None
    approval_reason: str = Field(default="", description="What the approver wrote when they approved it.")
    edits: dict[str, Any] = Field(default={}, description="The arguments that the approver changed.")
    replaced: dict[str, Any] = Field(default={}, description="What those arguments were before.")
    fallback_for: str | None = None


class TurnResponse(BaseModel):
    id: str
    conversation: str | None
    text: str
    status: Status
    reason: str | None
    calls: list[ToolCallResponse]
    value: Any
    usage: Usage
    model: str | None
    run_id: str | None


class ApprovalResponse(BaseModel):
    id: str
    name: str
    arguments: dict[str, Any]
    parameters: dict[str, Any] = Field(description="The JSON Schema of the arguments.")
    user: str
    approvers: list[str] = Field(description="The roles that may decide. With none, only `user` may.")
    self_approval: bool = Field(description="False if `user` may not decide, whatever their roles.")
    expires_at: datetime


class ExchangeResponse(BaseModel):
    id: str
    message: str
    answer: str
    reply: str = Field(description="The model's own words: `answer` without the lines that Tenon adds.")
    status: Status
    reason: str | None = Field(description="The turn's or, for an error, its kind: `model`, `timeout` or `hung_up`.")
    calls: list[ToolCallResponse]
    approvals: list[ApprovalResponse] = Field(description="Those of the calls that wait.")
    started_at: float | None
    run_id: str = Field(description="The last run that worked on the turn.")


class ConversationResponse(BaseModel):
    id: str
    title: str = Field(description="The beginning of the first message.")
    turns: int
    updated_at: float
    tool: str | None = Field(description="Of the calls that needed approval: one that waits, was not done, or is last.")
    status: Verdict | Status = Field(description="That call's or, without one, the last turn's.")


class DecisionResponse(BaseModel):
    id: str
    approved: bool
    decided_by: str | None = None
    status: Verdict | None = Field(description="The call's, or null if its turn is still going on.")
    cause: str | None = Field(default=None, description="Why the call is not done, as one word.")
    reason: str = Field(default="", description="The same, for people.")
    turn: TurnResponse | None = Field(description="Only for the user whose turn it is.")
