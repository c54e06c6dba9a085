"""A run's replies as attempts: which were rejected, why, and which reply each one corrects."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pydantic import TypeAdapter, ValidationError

from workflows.core.errors import FieldError
from workflows.core.records import Attempt
from workflows.core.trace import ModelCall, RunRecord

_ERRORS = TypeAdapter(list[FieldError])
_QUOTED = 200  # A correction may quote only the start of a long reply.


@dataclass
class Try:
    """One reply. `before` is the rejected one that it corrects; `part` tells a long document's parts apart."""

    reply: str
    errors: list[FieldError] = field(default_factory=list)
    before: "Try | None" = field(default=None, repr=False)
    call: ModelCall | None = None
    number: int = 1
    part: int = 1
    best: bool = False


def tries_of_error(attempts: Sequence[Attempt], best: object) -> list[Try]:
    """`best` is one of `attempts`, as itself or as plain data."""
    best_number = best.get("number") if isinstance(best, dict) else getattr(best, "number", None)
    tries: list[Try] = []
    for attempt in attempts:
        before = tries[-1] if tries and attempt.number > tries[-1].number else None
        tries.append(
            Try(attempt.text, attempt.errors, before, number=attempt.number, best=attempt.number == best_number)
        )
    return tries


def tries_of(run: RunRecord) -> list[Try]:
    """Every reply, part by part, if any was rejected. Replies are matched by their text, as parts run together."""
    rejections: dict[str, deque[list[FieldError]]] = defaultdict(deque)
    for reply, errors in _rejections(run):
        rejections[reply].append(errors)
    if not rejections:
        return []
    tries: list[Try] = []
    uncorrected: list[Try] = []
    parts = 0
    for call in run.model_calls():
        this = Try(call.reply, rejections[call.reply].popleft() if rejections[call.reply] else [], call=call)
        quoted = "".join(message.content for message in call.messages[-2:])
        index = next((i for i, earlier in enumerate(uncorrected) if earlier.reply[:_QUOTED].strip() in quoted), None)
        if index is None:
            this.part = parts = parts + 1
        else:
            this.before = uncorrected.pop(index)
            this.number, this.part = this.before.number + 1, this.before.part
        tries.append(this)
        uncorrected += [this] if this.errors else []
    if not tries and run.error:
        return tries_of_error(run.error.attempts, run.error.best)
    return sorted(tries, key=lambda this: this.part)


def _rejections(run: RunRecord) -> Iterator[tuple[str, list[FieldError]]]:
    """Events with the fields of a ValidationFailedEvent, then the attempts that the run's error holds."""
    for event in (event for step in run.steps for event in step.outputs):
        if isinstance(reply := event.data.get("invalid_text"), str):
            try:
                errors = _ERRORS.validate_python(event.data.get("errors"))
            except ValidationError:
                errors = []  # A user's own event, with errors of its own kind.
            yield reply, errors or [FieldError("", str(event.data.get("error_message") or event.name))]
    for attempt in run.error.attempts if run.error else ():
        yield attempt.text, attempt.errors
