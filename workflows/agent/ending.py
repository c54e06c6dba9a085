"""How a turn ends: its status and its last words, both worked out from what ran."""

from collections.abc import Sequence

from workflows.agent.conversation.transcript import last_fallback
from workflows.agent.events import Ending
from workflows.agent.guards.claims import admits_failure
from workflows.agent.guards.figures import unsourced_figures
from workflows.agent.guards.requests import left_undone
from workflows.agent.state import TurnEnding, TurnState
from workflows.agent.tools.tool import Tool
from workflows.agent.turn import Action, Status, has_run, is_effect
from workflows.core.errors import ModelError, ModelLoadError, TooLongError
from workflows.core.prompts import Prompts
from workflows.core.trace import RunStatus, TurnOutcome
from workflows.errors import WorkflowTimeoutError

_MOST_FIGURES = 20
_WITHOUT_TEXT = {"id", "name", "risk", "status", "cause", "tries", "cached", "fallback_for"}


class HungUpError(ModelError):
    """The model was stopped, because nobody waits for its reply any more."""


ERROR_KINDS: dict[str, tuple[type[Exception], ...]] = {
    "hung_up": (HungUpError,),
    "timeout": (WorkflowTimeoutError,),
    "model": (ModelError, ModelLoadError, TooLongError),
}


def error_kind(error: BaseException) -> str | None:
    return next((kind for kind, types in ERROR_KINDS.items() if isinstance(error, types)), None)


def status_of(state: TurnState, ending: Ending) -> tuple[Status, str | None]:
    undone = _undone(state)
    if any(call.status == "unknown" for call in undone):
        return "failed", "unknown"
    if ending in ("error", "no_output"):
        return "failed", ending
    if ending != "answered":
        return "stopped", ending
    if any(call.status == "failed" for call in undone):
        return "failed", "tool_failed"
    return ("stopped", undone[-1].status) if undone else ("done", None)


def outcome_of(state: TurnState, ending: TurnEnding) -> TurnOutcome:
    """What the record of the run keeps, whether or not it keeps text."""
    statuses: dict[str | None, RunStatus] = {"waiting": "paused", "hung_up": "cancelled"}
    verdict = "failed" if ending.reason == "tool_failed" else ending.reason
    blamed = [call.id for call in _undone(state) if call.status == verdict]
    calls = [
        call.model_dump(include=_WITHOUT_TEXT)
        | {"edits": dict.fromkeys(call.edits)}
        | ({"name": "?"} if call.cause == "no_such_tool" else {})  # The model's own words.
        for call in state.calls
    ]
    status = statuses.get(ending.reason, ending.status)
    return TurnOutcome(status=status, reason=ending.reason, call=blamed[-1] if blamed else None, calls=calls)


def report(state: TurnState, ending: Ending, detail: str, prompts: Prompts) -> str:
    """What the user must be told beyond the model's own answer. It is empty where that answer is enough."""
    undone = _undone(state)
    submitted = any(call.risk == "submit" and call.status in ("done", "unknown") for call in state.calls)
    if not state.answer:
        calls = [call for call in state.calls if call.status == "done" or call in undone]
    else:
        # No list of phrases catches every way to say "done", so the facts follow. A blocked call, which the user
        # never saw, is left out if the answer admits that nothing was done.
        admitted = admits_failure(state.answer) and not submitted
        unseen = [call for call in undone if admitted and call.status == "blocked" and not call.approval_id]
        calls = [call for call in undone if is_effect(call) and call not in unseen]
        calls += [call for call in state.rounds[-1].calls if call not in calls]
    values = {"ending": ending, "detail": detail, "steps": state.steps, "calls": calls, "submitted": submitted}
    return prompts.render("agent_report", state.language, **values).strip()


def remarks(state: TurnState, tools: Sequence[Tool], instructions: str, prompts: Prompts) -> str:
    """What follows an answer that could mislead: it has figures that nobody gave, or what was asked was never tried."""
    if not state.answer:
        return ""
    is_reported = any(is_effect(call) for call in _undone(state))
    undone = [] if is_reported else left_undone(state, tools)
    values = {
        "figures": unsourced_figures(state, tools, instructions)[:_MOST_FIGURES],
        "undone": [tool.name for tool in undone],
        "has_acted": any(is_effect(call) and has_run(call) for call in state.calls),
    }
    return prompts.render("agent_remarks", state.language, **values).strip()


def _undone(state: TurnState) -> list[Action]:
    """What was left undone and matters: submits that did not happen, and faults that nothing made up for."""
    calls, undone = state.calls, []
    for index, call in enumerate(calls):
        matters = call.risk == "submit" or (has_run(call) and call.cause != "declined")
        if call.status == "done" or call.cause in ("repeat", "repeat_failed") or not matters:
            continue
        tried_again = call.status == "blocked" or not is_effect(call)
        made_up = tried_again and any(one.name == call.name and one.status == "done" for one in calls[index + 1 :])
        if call.status == "unknown" or not (made_up or last_fallback(call, calls).status == "done"):
            undone.append(call)
    return undone
