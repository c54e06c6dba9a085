"""A workflow of your own, from Tenon's public parts, with a step between generating and validating.

python examples/own_workflow.py "Order A-1042 came broken. Write to me at ada@example.com."
"""

import asyncio
import re
import sys

from pydantic import BaseModel, Field

from workflows import Context, Workflow, step
from workflows.events import Event, StartEvent, StopEvent
from workflows.extract import GenerationCompleteEvent, ValidationFailedEvent, parse_extraction
from workflows.llm import Reply, generate
from workflows.parse import ReplyError
from workflows.schemas import Verbatim

EMAIL = re.compile(r"[\w.+-]+@[\w-]+(\.[\w-]+)+")


class Complaint(BaseModel):
    order_id: Verbatim | None = Field(description="The order's number")
    problem: str = Field(max_length=200, description="What went wrong, in a few words")


class RepliedEvent(Event):
    """The model's whole reply, which holds the probability of each token."""

    reply: Reply
    text: str


class RedactedEvent(GenerationCompleteEvent):
    """`generated_text` is the reply's text with no email address left in it."""

    reply: Reply


class ComplaintWorkflow(Workflow):
    def __init__(self, llm=None, max_attempts=3, **options):
        super().__init__(**options)
        self.llm, self.max_attempts = llm, max_attempts

    @step
    async def ask(self, ctx: Context, ev: StartEvent | ValidationFailedEvent) -> RepliedEvent:
        """Ask the model, with the errors of its last reply if there was one."""
        attempts = await ctx.store.get("attempts", default=0)
        if attempts == self.max_attempts:
            raise ValueError(f"No valid complaint: {ev.error_message}")
        await ctx.store.set("attempts", attempts + 1)
        text = ev.source_text if attempts else ev.text
        messages = [{"role": "user", "content": text}]
        if attempts:
            messages.append({"role": "assistant", "content": ev.invalid_text})
            messages.append({"role": "user", "content": f"Correct this: {ev.error_message}"})
        reply = await generate(messages, Complaint, llm=self.llm, source=text)
        return RepliedEvent(reply=reply, text=text)

    @step
    async def redact(self, ev: RepliedEvent) -> RedactedEvent:
        """The inserted step. It has an event of its own, since two steps that take one event run side by side."""
        return RedactedEvent(reply=ev.reply, generated_text=EMAIL.sub("[email]", ev.reply.text), source_text=ev.text)

    @step
    async def validate_json(self, ev: RedactedEvent) -> StopEvent | ValidationFailedEvent:
        """Check the reply against the schema and the text, and find each field's source and confidence."""
        try:
            result = parse_extraction(ev.reply, Complaint, source=ev.source_text, edited=ev.generated_text)
        except ReplyError as error:
            return ValidationFailedEvent.after(ev, error)
        return StopEvent(result=result)


async def main(text):
    result = await ComplaintWorkflow(timeout=None).run(text=text)
    print(result)
    for field, confidence in result.confidence.items():
        print(field, confidence, result.sources.get(field))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
