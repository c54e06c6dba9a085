"""What a run's page says first: how the run ended, and what it made.

The agent and ask stand above this package, so their results are known here by the plain fields that the page shows.
"""

from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from workflows.core.records import ExtractionRecord
from workflows.core.trace import EventRecord, Trace
from workflows.render.attempts import AttemptView, attempts_of
from workflows.render.path import RunPath, path_of

M = TypeVar("M", bound=BaseModel)


class ToolCallView(BaseModel):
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


class TurnView(BaseModel):
    text: str
    status: str
    calls: list[ToolCallView]
    reason: str | None = None
    value: Any = None


class QuoteView(BaseModel):
    document: str
    text: str
    number: str = ""
    headings: list[str] = []
    page: int | None = None
    version: str | None = None
    effective: str | None = None


class AnswerView(BaseModel):
    question: str
    answered: bool
    text: str
    quotes: list[QuoteView]
    wording: str | None = None
    findings: list[str] = []
    unchecked: list[str] = []
    evidence: float = 0.0
    audit: list[dict[str, Any]] = []


@dataclass(frozen=True)
class RunView:
    run: Trace
    path: RunPath
    models: list[str]
    attempts: list[AttemptView]
    calls: list[ToolCallView]
    extraction: ExtractionRecord | None
    turn: TurnView | None
    answer: AnswerView | None


def run_view(run: Trace) -> RunView:
    models = list(dict.fromkeys(call.model for call in run.model_calls() if call.model))
    turn = _as(TurnView, run.result)
    seen = filter(None, (call_in(event) for step in run.steps for event in step.outputs))
    calls = turn.calls if turn else list({call.id: call for call in seen}.values())
    is_extraction = isinstance(run.result, dict) and {"value", "sources", "confidence"} <= run.result.keys()
    extraction = _as(ExtractionRecord, run.result) if is_extraction else None
    return RunView(run, path_of(run), models, attempts_of(run), calls, extraction, turn, _as(AnswerView, run.result))


def call_in(event: EventRecord) -> ToolCallView | None:
    return _as(ToolCallView, event.data.get("call"))


def _as(model: type[M], data: Any) -> M | None:
    try:
        return model.model_validate(data)
    except ValidationError:
        return None
