"""The line at the top of a run's page that says how the run ended."""

from typing import NamedTuple

from workflows.core.trace import Trace, TurnOutcome
from workflows.render.formatting import brief, percent
from workflows.render.summary import RunView
from workflows.render.verdicts import Tone, ran_out_of_attempts
from workflows.render.words import count, joined, phrase

_TURN_ENDINGS = {
    "refused": "Stopped: {tool} was refused",
    "expired": "Stopped: {tool} was not approved in time",
    "blocked": "Stopped: {tool} was blocked",
    "max_steps": "Stopped: it reached its limit of steps",
    "false_claim": "Stopped: the model kept claiming what no tool had done",
    "hung_up": "Cancelled: the client hung up",
    "tool_failed": "Failed: {tool} did not succeed",
    "unknown": "Failed: {tool} may or may not have taken effect",
    "no_output": "Failed: the model gave no valid typed answer",
    "model": "Failed: the model gave no reply",
    "timeout": "Failed: the turn ran out of time",
    "error": "Failed: an error ended the turn",
}


class Banner(NamedTuple):
    tone: Tone
    title: str
    detail: str = ""


def banner_of(view: RunView) -> Banner:
    record, answer = view.extraction, view.answer
    rejected = [attempt for attempt in view.attempts if attempt.errors]
    if view.outcome:
        return _turn(view, view.outcome)
    if view.run.status != "done":
        return _unfinished(view.run)
    if record and record.needs_review:
        return Banner("mid", phrase("Valid, but needs review"), brief("; ".join(map(str, record.review_reasons)), 400))
    if answer and not answer.answered:
        detail = phrase(
            "No clause supports an answer. The search's evidence was {share}.", share=percent(answer.evidence)
        )
        return Banner("mid", phrase("Not answered"), detail)
    if answer:
        title = phrase("Answered, with {quotes}", quotes=count(len(answer.quotes), "quote"))
        is_unused = rejected and not answer.wording
        return Banner("high", title, phrase("The model's own wording was not used.") if is_unused else "")
    if rejections := len(rejected) or view.path.rejected.total():
        title = phrase("Done, after {attempts}", attempts=count(rejections, "rejected attempt"))
        errors = brief("; ".join(map(str, rejected[0].errors)), 400) if rejected else ""
        return Banner("high", title, errors and phrase("At first: {errors}", errors=errors))
    if record:
        changes = count(len(record.adjustments), "adjustment")
        notes = [phrase("The reply had to be repaired.")] if record.was_fixed else []
        notes += [phrase("Tenon made {changes}.", changes=changes)] if record.adjustments else []
        title = phrase("Valid at the first attempt") if record.attempts == 1 else phrase("Valid")
        return Banner("high", title, joined(notes))
    return Banner("high", phrase("Done"))


def _unfinished(run: Trace) -> Banner:
    if run.status in ("failed", "timed_out"):
        return _failed(run)
    if run.status == "resumed":
        return Banner("unknown", phrase("Paused here"), phrase("It went on as another run."))
    detail = phrase("The last step was {step}.", step=run.steps[-1].name) if run.steps else ""
    if run.status == "cancelled":
        return Banner("unknown", phrase("Cancelled"), detail)
    if run.status == "paused" or (run.steps and run.steps[-1].status == "waiting"):
        return Banner("wait", phrase("Waiting for an answer"), detail)
    return Banner("unknown", phrase("Not finished"), detail)


def _failed(run: Trace) -> Banner:
    """A timeout cancels the step that it interrupts. Running out of attempts is no one step's fault."""
    blamed = ("failed",) if run.status == "failed" else ("failed", "cancelled", "running", "waiting")
    steps = [step.name for step in run.steps if step.status in blamed and not ran_out_of_attempts(step)]
    if run.status == "failed":
        title = phrase("Failed in {step}", step=steps[-1]) if steps else phrase("Failed")
    else:
        title = phrase("Timed out in {step}", step=steps[-1]) if steps else phrase("Timed out")
    return Banner("low", title, str(run.error or ""))


def _turn(view: RunView, outcome: TurnOutcome) -> Banner:
    if outcome.reason == "waiting":
        tools = ", ".join(call.name for call in view.calls if call.status == "waiting")
        if view.run.status == "resumed":
            return Banner("unknown", phrase("Paused here for approval"), tools)
        return Banner("wait", phrase("Waiting for approval"), tools)
    if outcome.status == "done":
        done = sum(call.status == "done" for call in view.calls)
        calls = phrase("{calls}, {done} done.", calls=count(len(view.calls), "tool call"), done=done)
        faults = phrase("Replies that were not used: {n}.", n=len(view.unused))
        return Banner("high", phrase("Done"), joined([calls if view.calls else "", faults if view.unused else ""]))
    call = next((call for call in view.calls if call.id == outcome.call), None)
    title = phrase(_TURN_ENDINGS.get(outcome.reason or "", _TURN_ENDINGS["error"]), tool=call.name if call else "?")
    tone: Tone = "low" if outcome.status == "failed" else "mid"
    return Banner(tone, title, joined([call.why, call.reason]) if call else _last_error(view, outcome))


def _last_error(view: RunView, outcome: TurnOutcome) -> str:
    if outcome.reason == "false_claim":
        return view.unused[-1].fault.detail if view.unused and view.unused[-1].fault else ""
    events = [event for step in view.run.steps for event in step.outputs if event.name == "TurnEndedEvent"]
    errors = [step.error.type for step in view.run.steps if step.error]
    return str(events[-1].data.get("detail", "") if events else "") or (errors[-1] if errors else "")
