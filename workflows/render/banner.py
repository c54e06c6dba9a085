"""The line at the top of a run's page that says how the run ended."""

from typing import Literal, NamedTuple

from workflows.core.trace import Trace
from workflows.render.formatting import brief, count, percent
from workflows.render.summary import RunView, TurnView


class Banner(NamedTuple):
    tone: Literal["high", "mid", "low", "wait", "unknown"]
    title: str
    detail: str = ""


def banner_of(view: RunView) -> Banner:
    record, answer = view.extraction, view.answer
    rejected = [attempt for attempt in view.attempts if attempt.errors]
    if view.run.status != "done":
        return _unfinished(view.run)
    if record and record.needs_review:
        return Banner("mid", "Valid, but needs review", brief("; ".join(map(str, record.review_reasons)), 400))
    if waiting := [call.name for call in view.calls if call.status == "waiting"]:
        return Banner("wait", "Waiting for approval", ", ".join(waiting))
    if view.turn and view.turn.status != "done":
        return _stopped(view.run, view.turn)
    if answer and not answer.answered:
        detail = f"No clause supports an answer. The search's evidence was {percent(answer.evidence)}."
        return Banner("mid", "Not answered", detail)
    if answer:
        detail = "The model's own wording was not used." if rejected and not answer.wording else ""
        return Banner("high", f"Answered, with {count(len(answer.quotes), 'quote')}", detail)
    if rejected:
        detail = f"At first: {brief('; '.join(map(str, rejected[0].errors)), 400)}"
        return Banner("high", f"Done, after {count(len(rejected), 'rejected attempt')}", detail)
    if record:
        notes = ["The reply had to be repaired."] if record.was_fixed else []
        notes += [f"Tenon made {count(len(record.adjustments), 'adjustment')}."] if record.adjustments else []
        return Banner("high", "Valid at the first attempt" if record.attempts == 1 else "Valid", " ".join(notes))
    done = sum(call.status == "done" for call in view.calls)
    return Banner("high", "Done", f"{count(len(view.calls), 'tool call')}, {done} done." if view.calls else "")


def _unfinished(run: Trace) -> Banner:
    if run.status in ("failed", "timed_out"):
        # A timeout cancels the step that it interrupts. Running out of attempts is no one step's fault.
        blamed = ("failed",) if run.status == "failed" else ("failed", "cancelled", "running", "waiting")
        steps = [] if run.error and run.error.attempts else [step for step in run.steps if step.status in blamed]
        title = "Failed" if run.status == "failed" else "Timed out"
        return Banner("low", f"{title} in {steps[-1].name}" if steps else title, str(run.error or ""))
    if run.status == "resumed":
        return Banner("unknown", "Paused here", "It went on as another run.")
    detail = f"The last step was {run.steps[-1].name}." if run.steps else ""
    if run.status == "cancelled":
        return Banner("unknown", "Cancelled", detail)
    if run.status == "paused" or (run.steps and run.steps[-1].status == "waiting"):
        return Banner("wait", "Waiting for an answer", detail)
    return Banner("unknown", "Not finished", detail)


def _stopped(run: Trace, turn: TurnView) -> Banner:
    """The detail is the error that ended the turn, or else the last call that was held back."""
    details = [f"{call.name}: {call.reason}" for call in turn.calls if call.status != "done" and call.reason]
    details += [
        event.data["detail"]
        for step in run.steps
        for event in step.outputs
        if event.name == "TurnEndedEvent" and event.data.get("detail")
    ]
    title = ": ".join(filter(None, [turn.status.capitalize(), turn.reason and turn.reason.replace("_", " ")]))
    return Banner("low" if turn.status == "failed" else "mid", title, details[-1] if details else "")
