"""Workflows and records to draw."""

from functools import reduce
from operator import or_

from pydantic import create_model

from workflows import Context, Workflow, step
from workflows.core.errors import FieldError
from workflows.core.span import Span
from workflows.events import Event, HumanResponseEvent, InputRequiredEvent, StartEvent, StopEvent

HOSTILE = (
    """</script><!--<script>alert(1)</script></style></title></svg>"'><img id="injected" src=x>{{ 7*7 }}&amp;成都"""
)


class Draft(Event):
    """A reply, not yet checked."""

    text: str


class Rejected(Event):
    invalid_text: str
    errors: list[FieldError] = []  # noqa: RUF012


class Checked(Event):
    text: str


class Question(InputRequiredEvent):
    pass


class Answer(HumanResponseEvent):
    approved: bool


class Letter(Workflow):
    """Writes a letter until it is right, then asks before sending it."""

    @step
    async def write(self, ev: StartEvent | Rejected) -> Draft:
        """Write the letter, or correct it."""
        return Draft(text="Dear 王女士" if isinstance(ev, Rejected) else "Hey")

    @step
    async def check(self, ev: Draft) -> Checked | Rejected:
        if ev.text.startswith("Dear"):
            return Checked(text=ev.text)
        return Rejected(invalid_text=ev.text, errors=[FieldError("", "too casual")])

    @step
    async def send(self, ctx: Context, ev: Checked) -> StopEvent:
        answer = await ctx.wait_for_event(Answer, waiter_event=Question())
        return StopEvent(result=answer.approved)


def ten_parallel_steps():
    sections = [create_model(f"Section{number}Event", __base__=Event, words=str) for number in range(10)]

    async def split(self, ctx: Context, ev: StartEvent) -> reduce(or_, sections) | None:
        for number, section in enumerate(sections):
            ctx.send_event(section(words=f"words{number}"))

    async def join(self, ctx: Context, ev: Draft) -> StopEvent | None:
        return ctx.collect_events(ev, [Draft] * 10) and StopEvent(result="checked")

    def checking(section):
        async def check(self, ev: section) -> Draft:
            return Draft(text=ev.words.upper())

        return check

    steps = {"split": split, "join": join} | {f"check_the_section_{n}": checking(one) for n, one in enumerate(sections)}
    for name, function in steps.items():
        function.__name__, function.__qualname__ = name, f"Parallel.{name}"
    return type(Workflow)("Parallel", (Workflow,), {name: step(function) for name, function in steps.items()})()


def extraction(text, confidence, **value):
    """A plain record whose string values are spans of `text`."""
    quoted = {name: words for name, words in value.items() if isinstance(words, str) and words in text}
    spans = {name: Span(text.index(words), text.index(words) + len(words), words) for name, words in quoted.items()}
    return {
        "text": text,
        "value": value,
        "sources": {f"/{name}": vars(span) for name, span in spans.items()},
        "confidence": {f"/{name}": score for name, score in zip(value, confidence, strict=True)},
        "attempts": 1,
    }
