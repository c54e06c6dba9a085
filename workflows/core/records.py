"""Plain records of results: what is printed, stored and drawn."""

from datetime import date
from typing import Any

from pydantic import BaseModel, Field

from workflows.core.errors import FieldError
from workflows.core.span import Span


class Usage(BaseModel, frozen=True):
    """Tokens spent. `cached_tokens` is the part of `prompt_tokens` that did not have to be computed."""

    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: getattr(self, name) + getattr(other, name) for name in Usage.model_fields})


class Attempt(BaseModel):
    """One reply that failed. `data` is the JSON that it held, if any."""

    number: int
    text: str
    errors: list[FieldError]
    data: Any = None


class Conflict(BaseModel):
    """A field for which parts of a long document gave different values."""

    pointer: str
    chosen: Any
    others: list[Any]


class Adjustment(BaseModel):
    """A place where a rule made the result differ from what the model chose.

    `old` is the value that the model chose, where it got as far as writing one, and `old_confidence` its probability.
    """

    pointer: str
    rule: str
    old: Any = None
    old_confidence: float | None = None


class ExtractionRecord(BaseModel):
    """An extraction as plain data. `sources` and `confidence` are keyed by JSON Pointer."""

    value: Any = None
    text: str = Field(default="", repr=False)
    sources: dict[str, Span] = {}
    confidence: dict[str, float | None] = {}
    unsourced: list[str] = []
    """The pointers of the numbers and dates that no words of the text read as."""
    read: list[tuple[int, int]] = []
    """The start and end of each stretch of the text that the model was shown."""
    unread: str = Field(default="", repr=False)
    """What of the file could not be read, such as a scanned page. It is a reason for review too."""
    attempts: int = 0
    was_fixed: bool = False
    faults: list[FieldError] = Field(default=[], repr=False)
    """What was wrong with the replies that were rejected before this one."""
    needs_review: bool = False
    review_reasons: list[FieldError] = []
    conflicts: list[Conflict] = []
    adjustments: list[Adjustment] = []
    usage: Usage = Usage()
    model: str | None = None
    """The model that gave the value."""
    escalated_from: str | None = None
    """The model that was asked first, if the text then went to the one in `escalate_to`."""
    run_id: str | None = None
    on: date | None = None
    """The date that relative dates were resolved against."""
    locale: str | None = None


def lowest_confidence(record: ExtractionRecord) -> float | None:
    return min((score for score in record.confidence.values() if score is not None), default=None)
