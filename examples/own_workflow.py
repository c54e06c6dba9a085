"""A workflow of your own, from Tenon's public parts, with a step between generating and validating.

python examples/own_workflow.py "Order A-1042 came broken. Write to me at ada@example.com."
"""

import asyncio
import re
import sys

from pydantic import BaseModel, Field

from workflows import Context, Workflow, step
from workflows.events import Event, StartEvent, StopEvent
from workflows.extract import GenerationCompleteEvent, ValidationFailedEvent
from workflows.llm import generate
from workflows.parse import ReplyError, parse_reply
from workflows.schemas import Verbatim

EMAIL = re.compile(r"[\w.+-]+@[\w-]+(\.[\w-]+)+")


class Complaint(BaseModel):
    order_id: Verbatim | None = Field(description="The order's number")
    problem: str = Field(max_length=200, description="What went wrong, in a few words")


class RedactedEvent(Event):
    """The reply, with no email address left in it."""

    reply: GenerationCompleteEvent


class ComplaintWorkflow(Workflow):
    def __init__(self, llm=None, max_attempts=3, **options):
        super().__init__(**options)
        self.llm, self.max_attempts = llm, max_attempts

    @step
    async def ask(self, ctx: Context, ev: StartEvent | ValidationFailedEvent) -> GenerationCompleteEvent:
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
        return GenerationCompleteEvent(generated_text=reply.text, source_text=text)

    @step
    async def redact(self, ev: GenerationCompleteEvent) -> RedactedEvent:
        """The inserted step. It has an event of its own, since two steps that take one event run side by side."""
        clean = EMAIL.sub("[email]", ev.generated_text)
        return RedactedEvent(reply=GenerationCompleteEvent(generated_text=clean, source_text=ev.source_text))

    @step
    async def validate_json(self, ev: RedactedEvent) -> StopEvent | ValidationFailedEvent:
        """Parse the reply, and check it against the schema and the text."""
        try:
            return StopEvent(result=parse_reply(ev.reply.generated_text, Complaint, source=ev.reply.source_text).value)
        except ReplyError as error:
            return ValidationFailedEvent.after(ev.reply, error)


async def main(text):
    print((await ComplaintWorkflow(timeout=None).run(text=text)).model_dump_json())


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
