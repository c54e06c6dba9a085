"""What a step tells the record of its run that no event says. In a run that is not recorded, these do nothing."""

from llama_index_instrumentation.dispatcher import active_instrument_tags

from workflows.core.trace import ReplyFault, TurnOutcome
from workflows.runs import recent
from workflows.runs.actions import replaying
from workflows.runs.scope import ActiveStep, active_steps


def note_fault(cause: str, detail: str = "") -> None:
    """The step could not use the model's last reply."""
    if (active := _own_step()) and active.step.calls:
        active.step.calls[-1].fault = ReplyFault(cause=cause, detail=detail if active.run.has_text else "")


def note_outcome(outcome: TurnOutcome) -> None:
    """The run is about to return a turn, whose status becomes the run's."""
    if active := _own_step():
        active.run.outcome = outcome


def note_resumed(earlier: str, message: str) -> None:
    """This run goes on with the turn that the run `earlier` left. The turn's `message` names it in a list."""
    if replaying() or not (active := _own_step()) or earlier == active.run.id:
        return
    run = active.run
    run.resumed_from = earlier
    if run.has_text and run.input:
        run.input.data["message"] = message
    if left := recent.get(earlier):
        left.status, left.resumed_as = "resumed", run.id


def _own_step() -> ActiveStep | None:
    """None in a workflow that is not recorded itself, even if the step that runs it is."""
    run_id = active_instrument_tags.get().get("llamaindex.run_id")
    return next((active for active in reversed(active_steps.get()) if active.run.id == run_id), None)
