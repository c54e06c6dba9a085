"""What a run's page says first: how the run ended, and what it made.

The agent and ask stand above draw, so their results are known here by the plain fields that the page shows.
"""

from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from workflows.core.records import ExtractionRecord
from workflows.core.trace import EventRecord, RunRecord
from workflows.draw.attempts import Try, tries_of
from workflows.draw.route import Route, route_of

M = TypeVar("M", bound=BaseModel)


class ToolCall(BaseModel):
    id: str
    name: str
    arguments: Any
    status: str
    risk: str | None = None
    reason: str = ""
    result: Any = None
    edits: dict[str, Any] = {}
    answered_by: str | None = None
    cached: bool = False


class Turn(BaseModel):
    text: str
    status: str
    calls: list[ToolCall]
    reason: str | None = None
    value: Any = None


class Quote(BaseModel):
    document: str
    text: str
    number: str = ""
    headings: list[str] = []
    page: int | None = None
    version: str | None = None
    effective: str | None = None


class Answer(BaseModel):
    question: str
    answered: bool
    text: str
    quotes: list[Quote]
    wording: str | None = None
    findings: list[str] = []
    unchecked: list[str] = []
    evidence: float = 0.0
    audit: list[dict[str, Any]] = []


@dataclass(frozen=True)
class Story:
    run: RunRecord
    route: Route
    models: list[str]
    tries: list[Try]
    calls: list[ToolCall]
    extraction: ExtractionRecord | None
    turn: Turn | None
    answer: Answer | None


def story_of(run: RunRecord) -> Story:
    models = list(dict.fromkeys(call.model for call in run.model_calls() if call.model))
    turn = _as(Turn, run.result)
    seen = filter(None, (call_in(event) for step in run.steps for event in step.outputs))
    calls = turn.calls if turn else list({call.id: call for call in seen}.values())
    is_extraction = isinstance(run.result, dict) and {"value", "sources", "confidence"} <= run.result.keys()
    extraction = _as(ExtractionRecord, run.result) if is_extraction else None
    return Story(run, route_of(run), models, tries_of(run), calls, extraction, turn, _as(Answer, run.result))


def call_in(event: EventRecord) -> ToolCall | None:
    return _as(ToolCall, event.data.get("call"))


def _as(model: type[M], data: Any) -> M | None:
    try:
        return model.model_validate(data)
    except ValidationError:
        return None
