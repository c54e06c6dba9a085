"""A run's replies as attempts: which were rejected, why, and which reply each one corrects."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic import TypeAdapter, ValidationError

from workflows.core.errors import FieldError
from workflows.core.records import Attempt
from workflows.core.trace import EventRecord, StepRecord, Trace

_ERRORS = TypeAdapter(list[FieldError])


@dataclass
class AttemptView:
    """One reply. `before` is the text of the rejected one that it corrects, and `step` is the step that made it."""

    number: int
    reply: str
    errors: list[FieldError] = field(default_factory=list)
    before: str | None = None
    step: StepRecord | None = None
    best: bool = False


def attempts_of_error(failed: Sequence[Attempt], best: object) -> list[AttemptView]:
    """`best` is one of `failed`, as itself or as plain data."""
    texts = [None, *(attempt.text for attempt in failed)]
    return [
        AttemptView(attempt.number, attempt.text, attempt.errors, before, best=attempt.number == _number(best))
        for attempt, before in zip(failed, texts, strict=False)
    ]


def attempts_of(run: Trace) -> list[AttemptView]:
    """Each rejected reply and the one that followed. Events are known by their fields, so a user's own count too."""
    attempts: list[AttemptView] = []
    draft: tuple[str, StepRecord | None] | None = None

    def add(reply: str, step: StepRecord | None, errors: list[FieldError]) -> None:
        number = len(attempts) + 1
        best = run.error is not None and number == _number(run.error.best)
        attempts.append(AttemptView(number, reply, errors, attempts[-1].reply if attempts else None, step, best))

    for step in run.steps:
        # After a rejection the next reply is the correction, whatever else the model is asked later.
        if step.calls and step.status == "done" and not (attempts and draft):
            draft = step.calls[-1].reply, step
        for event in step.outputs:
            if rejected := rejection(event):
                add(rejected[0], draft[1] if draft else None, rejected[1])
                draft = None
            elif isinstance(merged := event.data.get("generated_text"), str):
                draft = merged, draft[1] if draft else None
    if attempts and draft:
        add(*draft, [])
    return attempts or (attempts_of_error(run.error.attempts, run.error.best) if run.error else [])


def rejection(event: EventRecord) -> tuple[str, list[FieldError]] | None:
    """The reply and its errors, from the fields of a ValidationFailedEvent or an AnswerRejectedEvent."""
    data = event.data
    reply = data.get("invalid_text", data.get("reply") if data.get("error") else None)
    if not isinstance(reply, str):
        return None
    try:
        errors = _ERRORS.validate_python(data.get("errors"))
    except ValidationError:
        errors = []
    return reply, errors or [FieldError("", str(data.get("error_message") or data.get("error") or event.name))]


def _number(attempt: object) -> object:
    return attempt.get("number") if isinstance(attempt, dict) else getattr(attempt, "number", None)
