"""Workflows and records to draw."""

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
