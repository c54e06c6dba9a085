"""What became of a step, a tool call or a reply, in a few plain words."""

from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ValidationError

from workflows.core.trace import EventRecord, ReplyFault, StepRecord
from workflows.render.attempts import rejection
from workflows.render.words import joined, phrase

Tone = Literal["high", "mid", "low", "wait", "unknown"]

_STATUSES: dict[str, tuple[Tone, str]] = {
    "done": ("high", "Done"),
    "failed": ("low", "Failed"),
    "blocked": ("low", "Blocked"),
    "unknown": ("low", "In doubt"),
    "refused": ("mid", "Refused"),
    "expired": ("mid", "Expired"),
    "waiting": ("wait", "Waiting"),
    "pending": ("unknown", "Not run"),
    "running": ("unknown", "Running"),
    "cancelled": ("unknown", "Cancelled"),
}
_CAUSES = {
    "no_such_tool": "There is no such tool.",
    "forbidden": "The user may not use this tool.",
    "invalid": "The arguments are not valid.",
    "not_allowed": "A value is not allowed.",
    "not_said": "Nobody gave one of its values.",
    "ambiguous": "A value can be read in more than one way.",
    "repeat": "It repeats an earlier call.",
    "repeat_failed": "It repeats a call that did not succeed.",
    "already_requested": "The same call was already sent for approval.",
    "in_doubt": "The same call may already have taken effect.",
    "changed": "The approval does not cover this call.",
    "guard": "A guard blocked it.",
    "declined": "The tool declined it.",
    "unavailable": "The tool was unavailable.",
    "timeout": "The tool timed out.",
    "crash": "The tool raised an error.",
    "bad_result": "The tool's result was not valid.",
    "interrupted": "Its process ended while it ran.",
    "expired": "Nobody approved it in time.",
    "error": "The agent or its store failed.",
}
_FAULTS = {
    "invalid": "Unparseable call",
    "false_claim": "Claim withheld",
    "cut": "Cut off",
    "empty": "Empty reply",
    "forged": "Forged tool result",
    "too_many": "Too many calls",
    "invalid_output": "Invalid typed answer",
}
_REJECTIONS = ("ValidationFailedEvent", "AnswerRejectedEvent")  # With timings only, an event has nothing but its name.


class Label(NamedTuple):
    tone: Tone
    words: str


class ToolCallView(BaseModel):
    """The fields of an agent's Action that a page shows. With timings only, those that hold text are missing."""

    id: str
    name: str
    status: str
    arguments: Any = None
    risk: str | None = None
    cause: str | None = None
    reason: str = ""
    result: Any = None
    edits: dict[str, Any] = {}
    replaced: dict[str, Any] = {}
    answered_by: str | None = None
    fallback_for: str | None = None
    tries: int = 0
    cached: bool = False

    @property
    def label(self) -> Label:
        return status_label(self.status)

    @property
    def why(self) -> str:
        return phrase(_CAUSES[self.cause]) if self.cause in _CAUSES else ""


def call_in(event: EventRecord) -> ToolCallView | None:
    try:
        return ToolCallView.model_validate(event.data.get("call"))
    except ValidationError:
        return None


def status_label(status: str) -> Label:
    tone, words = _STATUSES.get(status, ("unknown", ""))
    return Label(tone, phrase(words) if words else status)


def fault_words(fault: ReplyFault) -> str:
    return phrase(_FAULTS[fault.cause]) if fault.cause in _FAULTS else fault.cause


def is_rejection(event: EventRecord) -> bool:
    return event.name in _REJECTIONS or rejection(event) is not None


def rejection_by(step: StepRecord) -> str:
    """What the step rejected, if anything: a reply, or a call."""
    if faults := [fault_words(call.fault) for call in step.calls if call.fault]:
        return joined(dict.fromkeys(faults), ", ")
    if any(map(is_rejection, step.outputs)):
        return phrase("Rejected")
    return phrase("Blocked") if any(call and call.status == "blocked" for call in map(call_in, step.outputs)) else ""


def ran_out_of_attempts(step: StepRecord) -> bool:
    """The step that gives up raises the error, but the fault was found by the step that rejected."""
    return step.error is not None and step.error.type == "ExtractionError" and is_rejection(step.input)


def step_label(step: StepRecord) -> Label:
    if ran_out_of_attempts(step):
        return Label("unknown", phrase("No attempts left"))
    if step.status != "done":
        tone, words = status_label(step.status)
        return Label(tone, step.error.type if step.error and step.status == "failed" else words)
    if words := rejection_by(step):
        return Label("low", words)
    for call in filter(None, (call_in(event) for event in step.outputs if event.name == "ToolResultEvent")):
        if call.status != "done":
            return Label(call.label.tone, phrase("Timed out") if call.cause == "timeout" else call.label.words)
    return Label("unknown", "")
