"""Small workflows, as users write them."""

import asyncio

from workflows import Context, Workflow, step
from workflows.events import Event, HumanResponseEvent, InputRequiredEvent, StartEvent, StopEvent
from workflows.llm.backend import Message, Request, complete
from workflows.llm.registry import backend_for
from workflows.runs import perform


class DraftEvent(Event):
    draft: str


class TokenEvent(Event):
    content: str


class NoteEvent(Event):
    note: str


class Writer(Workflow):
    def __init__(self, llm=None, rules="Be brief.", **options):
        super().__init__(**options)
        self.llm, self.rules, self.sent = llm, rules, []

    def options(self):
        return {"rules": self.rules}

    @step
    async def draft(self, ctx: Context, ev: StartEvent) -> DraftEvent:
        backend = backend_for(self.llm)
        await backend.info()
        request = Request([Message(role="user", content=f"{self.rules}\n{ev.text}")])
        reply = await complete(backend, request, lambda piece: ctx.write_event_to_stream(TokenEvent(content=piece)))
        ctx.write_event_to_stream(NoteEvent(note=f"drafted {ev.text}"))
        return DraftEvent(draft=reply.text)

    @step
    async def send(self, ev: DraftEvent) -> StopEvent:
        async def work():
            if "bounce" in ev.draft:
                raise ConnectionError(f"cannot send {ev.draft}")
            self.sent.append(ev.draft)
            return {"sent": ev.draft}

        return StopEvent(result=await perform("send", {"draft": ev.draft}, work))


class Asking(Workflow):
    @step
    async def begin(self, ev: StartEvent) -> DraftEvent:
        return DraftEvent(draft=ev.text)

    @step
    async def confirm(self, ctx: Context, ev: DraftEvent) -> StopEvent:
        answer = await ctx.wait_for_event(
            HumanResponseEvent, InputRequiredEvent(prefix=ev.draft), waiter_id="ok", requirements={"about": ev.draft}
        )
        return StopEvent(result=f"{ev.draft}: {answer.response}")


class Sleeper(Workflow):
    @step
    async def sleep(self, ev: StartEvent) -> StopEvent:
        await asyncio.sleep(60)
        return StopEvent()


def echo(messages):
    return "re: " + messages[-1].content.rpartition("\n")[2]


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.005)
