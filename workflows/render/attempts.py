"""A run's replies as attempts: which were rejected, why, and which earlier text each one is compared with.

A text is compared only with one of its own kind. That is the text that the same step checked, or the reply to the
same part of a long document.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter, ValidationError

from workflows.core.errors import FieldError
from workflows.core.pointer import leaves
from workflows.core.records import Attempt
from workflows.core.trace import EventRecord, ModelCall, StepRecord, Trace
from workflows.render.words import phrase

_ERRORS = TypeAdapter(list[FieldError])
_PART_ERROR = re.compile(r"(part (\d+) of (\d+) \(characters \d+-\d+\)): (?:(/.*?): )?")


@dataclass
class ReplyView:
    """A text, the earlier one that it corrects, and the pointers of the fields that were rejected in it."""

    text: str
    before: str | None = None
    label: str = ""
    rejected: list[str] = field(default_factory=list)


@dataclass
class AttemptView:
    """`step` asked the model, and `editor` is a later step that changed the reply before it was checked."""

    number: int
    replies: list[ReplyView]
    errors: list[FieldError] = field(default_factory=list)
    step: StepRecord | None = None
    editor: str | None = None
    best: bool = False


def attempts_of_error(failed: Sequence[Attempt], best: object) -> list[AttemptView]:
    """`best` is one of `failed`, as itself or as plain data."""
    earlier: dict[str, str] = {}
    return [
        AttemptView(one.number, [_reply(one.text, one.errors, earlier)], one.errors, best=one.number == _number(best))
        for one in failed
    ]


def attempts_of(run: Trace) -> list[AttemptView]:
    """Each rejected reply and the one that followed. Events are known by their fields, so a user's own count too."""
    reader = _AttemptReader(run)
    for step in run.steps:
        reader.read(step)
    reader.add_unchecked()
    attempts = reader.attempts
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


class _AttemptReader:
    def __init__(self, run: Trace) -> None:
        self.attempts: list[AttemptView] = []
        self._best = _number(run.error.best) if run.error else None
        self._steps: list[StepRecord] = []  # Since the last attempt.
        self._calls: list[ModelCall] = []  # Up to the last attempt.
        self._earlier: dict[str, str] = {}
        # The step whose rejection is not yet answered, and where its input held the reply.
        self._checker: str | None = None
        self._place: str | None = None

    def read(self, step: StepRecord) -> None:
        self._steps.append(step)
        if rejected := next(filter(None, map(rejection, step.outputs)), None):
            self._add(*rejected)
            self._checker, self._place = step.name, _place_of(rejected[0], step.input.data)
        elif step.name == self._checker:
            text = dict(leaves(step.input.data)).get(self._place or "")
            if isinstance(text, str):
                self._add(text, [])
            else:
                self.add_unchecked()
            self._checker, self._earlier = None, {}

    def add_unchecked(self) -> None:
        """The text that was checked is not known, so the model's own reply is compared with its own reply before."""
        writer = self._writer()
        if self._checker is None or writer is None or len(writer.calls) > 1:
            return
        last = self.attempts[-1]
        before = last.step.calls[0].reply if last.step and len(last.step.calls) == 1 else None
        label = "" if before == last.replies[-1].text else phrase("The model's own reply")
        self.attempts.append(
            AttemptView(last.number + 1, [ReplyView(writer.calls[0].reply, before, label)], step=writer)
        )

    def _add(self, text: str, errors: list[FieldError]) -> None:
        writer, number = self._writer(), len(self.attempts) + 1
        reply, parts = _reply(text, errors, self._earlier), self._corrected_parts(writer, errors)
        if parts and not reply.label:
            reply.label = phrase("All parts, merged")
        is_shown = any((part.label, part.text) == (reply.label, text) for part in parts)
        editors = [
            step.name
            for step in self._steps[:-1]
            if writer is not None and step.started_at > writer.started_at and not step.calls
            if _place_of(text, step.input.data) is None and any(_place_of(text, one.data) for one in step.outputs)
        ]
        replies = parts if is_shown else [*parts, reply]
        editor = editors[-1] if editors and writer and text not in [call.reply for call in writer.calls] else None
        self.attempts.append(AttemptView(number, replies, errors, writer, editor, number == self._best))
        self._calls += [call for step in self._steps for call in step.calls]
        self._steps = []

    def _writer(self) -> StepRecord | None:
        """The step that wrote the reply. One that checks it may ask a model too."""
        asked = [step for step in self._steps if step.calls and step.status == "done"]
        return next((step for step in reversed(asked) if step is not self._steps[-1]), asked[-1] if asked else None)

    def _corrected_parts(self, writer: StepRecord | None, errors: list[FieldError]) -> list[ReplyView]:
        """The new reply to each part that had failed. Its prompt ends with the part, its old reply and the errors."""
        failed = list(_failed_parts(self.attempts[-1].errors).values()) if self.attempts else []
        pairs: dict[tuple[str, str], tuple[str, str]] = {}
        for call in writer.calls if writer and failed else ():
            part, shown = (message.content for message in call.messages[-3:-1]) if len(call.messages) > 2 else ("", "")
            earlier = (old for old in reversed(self._calls) if any(one.content == part for one in old.messages[-3:]))
            if old := next((old for old in earlier if old.reply.startswith(shown)), None):
                pairs[part, shown] = call.reply, old.reply
        labels = [one.label for one in failed] if len(failed) == len(pairs) else [phrase("One part")] * len(pairs)
        rejected = {one.label: one.rejected for one in _failed_parts(errors).values()}
        return [
            ReplyView(*pair, label, rejected.get(label, [])) for label, pair in zip(labels, pairs.values(), strict=True)
        ]


def _reply(text: str, errors: list[FieldError], earlier: dict[str, str]) -> ReplyView:
    """When parts fail, `text` is the first one's reply. `earlier` holds the last text of each part and of the whole."""
    whole = ReplyView("", rejected=[error.pointer for error in errors if error.pointer])
    kind, reply = next(iter(_failed_parts(errors).items()), ("", whole))
    reply.text, reply.before, earlier[kind] = text, earlier.get(kind), text
    return reply


def _failed_parts(errors: list[FieldError]) -> dict[str, ReplyView]:
    parts: dict[str, ReplyView] = {}
    for match in filter(None, (_PART_ERROR.match(error.message) for error in errors)):
        label = phrase("Part {number} of {total}", number=match[2], total=match[3])
        parts.setdefault(match[1], ReplyView("", label=label)).rejected.extend(filter(None, [match[4]]))
    return parts


def _place_of(text: str, data: dict[str, Any]) -> str | None:
    """A reply that repeats its source is still the reply, so a field that is named for one comes first."""
    places = [place for place, leaf in leaves(data) if leaf == text]
    return min(places, key=lambda place: not place.endswith(("generated_text", "reply")), default=None)


def _number(attempt: object) -> object:
    return attempt.get("number") if isinstance(attempt, dict) else getattr(attempt, "number", None)
