"""What an idle run asks of a person, and the event that an answer becomes."""

import inspect
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field

from workflows import Workflow
from workflows.events import Event, HumanResponseEvent, InputRequiredEvent
from workflows.runs.journal.classes import name_of
from workflows.runs.journal.serializer import TypedSerializer
from workflows.runs.plain import plain
from workflows.runtime.types.results import AddWaiter, StepWorkerResult
from workflows.runtime.types.ticks import TickStepResult, WorkflowTick

if TYPE_CHECKING:
    from workflows.runs.store.review import ReviewItem

_WORDS = ("prefix", "question", "prompt", "message", "msg")
"""The fields in which people put a question's words."""
_USER = "workflows.agent.user.User"
_GENERAL_WORDS = {"Event", "Human", "Input", "Required", "Response", "Answer"}


class Question(BaseModel):
    item: str = Field(default_factory=lambda: uuid.uuid4().hex[:12])
    """The id of its review item."""
    waiter: str | None
    """The id of the `wait_for_event` that takes the answer. None if a step does."""
    event: str
    fields: dict[str, Any]
    words: str
    roles: list[str]
    answer: str
    """The class of the event that answers it."""
    required: Any
    """What the waiter requires of the answer's fields. The form leaves those out."""
    form: dict[str, Any]
    """The JSON Schema of what the person fills in."""

    def payload(self) -> dict[str, Any]:
        """What its review item shows. A field of the form starts with the question's own of the same name."""
        nodes = self.form["properties"]
        value = {name: node["default"] for name, node in nodes.items() if "default" in node}
        value |= {name: self.fields[name] for name in nodes if name in self.fields}
        about = {name: one for name, one in self.fields.items() if one != self.words and name not in nodes}
        return {"question": self.words, "event": self.event, "about": about, "value": value}

    def event_for(self, item: "ReviewItem", workflow: Workflow) -> Event:
        """The answer in a settled item. Raises ValidationError if the event's own validators refuse it."""
        serializer = TypedSerializer(workflow)
        kind = serializer.resolve_class(self.answer)
        by = dict.fromkeys(_user_fields(kind), item.resolution["by"])
        event: Event = kind(**item.resolution["value"] | by | serializer.deserialize_value(self.required))
        return event


def new_questions(
    workflow: Workflow, ticks: Sequence[WorkflowTick], streamed: Iterable[InputRequiredEvent], known: Iterable[Question]
) -> list[Question]:
    """Those in a session's ticks and its stream. A `known` one is asked again whenever its step runs again."""
    waiters = {one.waiter_id: one for _, one in _outputs(ticks) if isinstance(one, AddWaiter)}
    repeated = [one.fields for one in known if one.waiter is not None]
    loose = [
        event
        for event in streamed
        if all(event is not one.waiter_event for one in waiters.values()) and plain(event) not in repeated
    ]
    questions = []
    for waiter in waiters.values():
        event = waiter.waiter_event
        if not isinstance(event, InputRequiredEvent) and not issubclass(waiter.event_type, HumanResponseEvent):
            continue
        if event is None:
            event = loose.pop() if loose else InputRequiredEvent()
        questions.append(_question(event, waiter.event_type, waiter.waiter_id, waiter.requirements))
    askers = {id(one.result): step for step, one in _outputs(ticks) if isinstance(one, StepWorkerResult)}
    for event in loose:
        if kind := _answer_class(workflow, type(event), askers.get(id(event))):
            questions.append(_question(event, kind, None, {}))
    return questions


def _outputs(ticks: Iterable[WorkflowTick]) -> Iterator[tuple[str, Any]]:
    return ((str(tick.step_id), one) for tick in ticks if isinstance(tick, TickStepResult) for one in tick.result)


def _question(event: Event, kind: type[Event], waiter: str | None, required: Mapping[str, Any]) -> Question:
    said = (getattr(event, name, None) for name in _WORDS)
    return Question(
        waiter=waiter,
        event=type(event).__name__,
        fields=plain(event),
        words=next((one.strip() for one in said if isinstance(one, str) and one.strip()), type(event).__name__),
        roles=list(getattr(event, "approvers", None) or ["reviewer"]),
        answer=name_of(kind),
        required=TypedSerializer().serialize_value(dict(required)),
        form=_form(kind, {*required, *_user_fields(kind)}),
    )


def _form(kind: type[Event], filled: set[str]) -> dict[str, Any]:
    if not kind.model_fields:  # LlamaIndex's own examples answer with HumanResponseEvent(response=...).
        return {"type": "object", "properties": {"response": {"type": "string"}}, "required": ["response"]}
    schema = kind.model_json_schema()
    schema["properties"] = {name: node for name, node in schema["properties"].items() if name not in filled}
    schema["required"] = [name for name in schema.get("required", ()) if name not in filled]
    return schema


def _user_fields(kind: type[Event]) -> list[str]:
    """They hold the person who answers, who must not be able to name another."""
    classes = {name: field.annotation for name, field in kind.model_fields.items()}
    return [name for name, one in classes.items() if isinstance(one, type) and name_of(one) == _USER]


def _answer_class(workflow: Workflow, asked: type[Event], asker: str | None) -> type[Event] | None:
    """Nothing ties a returned question to its answer. Of several, take the most alike in name, then the next step's."""
    steps = workflow._get_steps()
    lines = {name: inspect.unwrap(step).__code__.co_firstlineno for name, step in steps.items()}
    start = lines.get(asker or "", 0)
    ordered = sorted(steps, key=lambda name: (lines[name] <= start, lines[name]))
    kinds = [kind for name in ordered for kind in steps[name]._step_config.accepted_events]
    answers = [kind for kind in kinds if issubclass(kind, HumanResponseEvent)]
    return max(answers, key=lambda kind: len(_name_words(kind) & _name_words(asked)), default=None)


def _name_words(kind: type) -> set[str]:
    return set(re.findall("[A-Z][a-z]+", kind.__name__)) - _GENERAL_WORDS
