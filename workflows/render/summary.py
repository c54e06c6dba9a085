"""What a run's page says first: how the run ended, and what it made.

The agent and ask stand above this package, so their results are known here by the plain fields that the page shows.
"""

from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from workflows.core.records import ExtractionRecord
from workflows.core.trace import InnerRun, ModelCall, StepRecord, Trace, TurnOutcome
from workflows.render.attempts import AttemptView, attempts_of, attempts_of_error
from workflows.render.commands import rerun_commands
from workflows.render.path import RunPath, path_of
from workflows.render.verdicts import ToolCallView, call_in

M = TypeVar("M", bound=BaseModel)


class TurnView(BaseModel):
    text: str
    status: Literal["done", "stopped", "failed"]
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
class InnerRunView:
    step: str
    run: InnerRun
    extraction: ExtractionRecord | None
    attempts: list[AttemptView]


@dataclass(frozen=True)
class RunView:
    run: Trace
    path: RunPath
    models: list[str]
    attempts: list[AttemptView]
    calls: list[ToolCallView]
    extraction: ExtractionRecord | None
    turn: TurnView | None
    outcome: TurnOutcome | None
    answer: AnswerView | None

    @property
    def commands(self) -> list[str | None]:
        return rerun_commands(self.run)

    @property
    def inner_runs(self) -> list[InnerRunView]:
        """A step that waited ran again from its top. Only its last execution's are shown."""
        latest: dict[object, StepRecord] = {}
        for index, step in enumerate(self.run.steps):
            latest[step.name, step.work_item or index] = step
        return [_inner_view(step, inner) for step in latest.values() for inner in step.inner_runs]

    @property
    def unused(self) -> list[ModelCall]:
        """The replies that an agent could not use."""
        return [call for call in self.run.model_calls() if call.fault]


def run_view(run: Trace) -> RunView:
    models = list(dict.fromkeys(call.model for call in run.model_calls() if call.model))
    turn = _as(TurnView, run.result)
    seen = filter(None, (call_in(event) for step in run.steps for event in step.outputs))
    calls = turn.calls if turn else list({call.id: call for call in seen}.values())
    if run.outcome and not turn:
        calls = [ToolCallView(**call) for call in run.outcome.calls]
    outcome = run.outcome or (_outcome_of(turn) if turn else None)
    extraction = _extraction_in(run.result)
    answer = _as(AnswerView, run.result)
    return RunView(run, path_of(run), models, attempts_of(run), calls, extraction, turn, outcome, answer)


def _extraction_in(result: Any) -> ExtractionRecord | None:
    is_extraction = isinstance(result, dict) and {"value", "sources", "confidence"} <= result.keys()
    return _as(ExtractionRecord, result) if is_extraction else None


def _inner_view(step: StepRecord, inner: InnerRun) -> InnerRunView:
    attempts = attempts_of_error(inner.error.attempts, inner.error.best) if inner.error else []
    return InnerRunView(step.name, inner, _extraction_in(inner.result), attempts)


def _outcome_of(turn: TurnView) -> TurnOutcome:
    """For a run that has none on record, such as one that returns the turn of an agent inside it."""
    verdict = "failed" if turn.reason == "tool_failed" else turn.reason
    calls = [call for call in turn.calls if call.status == verdict and call.cause not in ("repeat", "repeat_failed")]
    blamed = max(reversed(calls), key=lambda call: call.risk == "submit", default=None)
    return TurnOutcome(status=turn.status, reason=turn.reason, call=blamed.id if blamed else None)


def _as(model: type[M], data: Any) -> M | None:
    try:
        return model.model_validate(data)
    except ValidationError:
        return None
