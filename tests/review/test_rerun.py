import asyncio
import json
import sqlite3
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest
from pydantic import BaseModel, SecretStr

from workflows import Context, Workflow, step
from workflows.agent import GuardedAgent, User, tool
from workflows.core.errors import UsageError
from workflows.core.trace import step_labels
from workflows.documents import Document
from workflows.events import Event, HumanResponseEvent, InputRequiredEvent, StartEvent, StopEvent
from workflows.extract import StructuredOutputWorkflow, aextract, extract_many
from workflows.llm import ScriptedLLM, generate
from workflows.review import Reviewer, areplay, arerun, rerun
from workflows.runs import last_run, open_store, perform, record
from workflows.runs.journal import writer


class Bill(BaseModel):
    supplier: str
    total: Decimal


class ReadEvent(Event):
    bill: Bill
    note: str = ""


class CheckedEvent(Event):
    supplier: str


def bills(count=1, supplier="Acme"):
    return ScriptedLLM([json.dumps({"supplier": supplier, "total": "12.50"})] * count)


class Intake(Workflow):
    def __init__(self, llm=None, broken=None, booked=None):
        super().__init__()
        self.llm = llm or ScriptedLLM([])
        self.broken = broken
        self.booked = [] if booked is None else booked
        self.ran = []

    def enter(self, name):
        self.ran.append(name)
        if name == self.broken:
            raise KeyError(name)

    @step
    async def read(self, ctx: Context, ev: StartEvent) -> ReadEvent:
        self.enter("read")
        result = await aextract(ev.text, Bill, llm=self.llm, min_confidence=0)
        await ctx.store.set("kept", {"day": date(2025, 1, 2), "file": ev.get("file"), "pair": (1, result.value.total)})
        await ctx.store.set("extra", ev.get("extra"))
        return ReadEvent(bill=result.value)

    @step
    async def check(self, ctx: Context, ev: ReadEvent) -> CheckedEvent:
        await ctx.store.set("checks", await ctx.store.get("checks", default=0) + 1)
        self.enter("check")
        return CheckedEvent(supplier=ev.bill.supplier + ev.note)

    @step
    async def book(self, ctx: Context, ev: CheckedEvent) -> StopEvent:
        async def work():
            self.booked.append(ev.supplier)
            return len(self.booked)

        entry = await perform("book", {"supplier": ev.supplier}, work)
        self.enter("book")
        return StopEvent(result={"supplier": ev.supplier, "entry": entry, "checks": await ctx.store.get("checks")})


async def stored_run(workflow, **given):
    """As another process would find it."""
    handler = record(workflow).run(**given)
    await asyncio.gather(handler, return_exceptions=True)
    return open_store().runs.load(handler.run_id)


async def test_a_failed_run_goes_on_with_mended_code_and_its_typed_state():
    run = await stored_run(Intake(bills(), broken="check"), text="Acme 12.50", file=Path("a.pdf"))
    mended = Intake()
    again = await arerun(run, mended, from_step="check")
    assert again.result == {"supplier": "Acme", "entry": 1, "checks": 1}
    assert mended.ran == ["check", "book"]
    assert [(one.name, one.is_reused) for one in again.steps] == [("read", True), ("check", False), ("book", False)]
    assert again.rerun_of == run.id
    assert open_store().runs.load(run.id).status == "failed"
    assert open_store().runs.load(again.id).status == "done"


async def test_the_state_keeps_its_types():
    run = await stored_run(Intake(bills(), broken="check"), text="Acme 12.50", file=Path("a.pdf"))

    class Reporting(Intake):
        @step
        async def book(self, ctx: Context, ev: CheckedEvent) -> StopEvent:
            return StopEvent(result=repr(await ctx.store.get("kept")))

    again = await arerun(run, Reporting, from_step="check")
    assert again.result == repr({"day": date(2025, 1, 2), "file": Path("a.pdf"), "pair": (1, Decimal("12.50"))})


async def test_a_side_effect_happens_once_over_all_the_reruns_of_a_run():
    booked = []
    run = await stored_run(Intake(bills(), "check", booked), text="Acme 12.50")
    first = await arerun(run, Intake(None, "book", booked), from_step="check")
    second = await arerun(run, Intake(None, None, booked), from_step="check")
    third = await arerun(first, Intake(bills(), None, booked), from_step="read")
    assert first.status == "failed"
    assert second.result["entry"] == third.result["entry"] == 1
    assert booked == ["Acme"]


async def test_an_action_that_was_cut_off_is_not_repeated():
    class Paying(Workflow):
        payments = 0

        @step
        async def pay(self, ev: StartEvent) -> StopEvent:
            async def work():
                Paying.payments += 1
                started.set()
                await asyncio.sleep(60)

            return StopEvent(result=await perform("pay", None, work))

    started = asyncio.Event()
    handler = record(Paying()).run()
    await started.wait()
    await handler.cancel_run()
    again = await arerun(handler.run_id, Paying, from_step="pay")
    assert "may have taken effect" in again.error.message
    assert Paying.payments == 1


async def test_an_edit_changes_the_event_and_is_validated():
    run = await stored_run(Intake(bills()), text="Acme 12.50")
    again = await arerun(run, Intake(), from_step="check", edit={"/bill/supplier": "Zenith", "note": "!"})
    assert again.result["supplier"] == "Zenith!"
    with pytest.raises(UsageError, match=r'no "suplier" to edit \(it has: bill, note\)'):
        await arerun(run, Intake(), from_step="check", edit={"suplier": "x"})
    with pytest.raises(UsageError, match="does not make a valid Bill"):
        await arerun(run, Intake(), from_step="check", edit={"/bill/total": "much"})


async def test_another_model_answers_in_place_of_the_workflows_own():
    run = await stored_run(Intake(bills()), text="Acme 12.50")
    own = Intake(bills())
    again = await arerun(run, own, from_step="read", llm=bills(supplier="Zenith"))
    assert again.result["supplier"] == "Zenith"
    assert own.llm.requests == []


@pytest.mark.parametrize(
    ("extra", "said"),
    [
        (object(), "ctx.store.extra is a object"),
        (SecretStr("sk-hidden"), "may hold a credential"),
        ({"api_key": "sk-hidden"}, "ctx.store.extra.api_key is named like a credential"),
    ],
)
async def test_state_that_could_not_be_recorded_is_refused_before_anything_runs(extra, said, tenon_home):
    class Keeping(Intake):
        @step
        async def read(self, ctx: Context, ev: StartEvent) -> ReadEvent:
            await ctx.store.set("extra", extra)
            return ReadEvent(bill=Bill(supplier="Acme", total=1))

    run = await stored_run(Keeping(), text="x")
    mended = Keeping()
    with pytest.raises(UsageError, match=said):
        await arerun(run, mended, from_step="check")
    assert mended.ran == []
    assert (await arerun(run, mended, from_step="read")).status == "done"
    assert "sk-hidden" not in "".join(sqlite3.connect(tenon_home / "tenon.db").iterdump())


async def test_a_run_that_cannot_be_rerun_is_refused_with_the_reason(monkeypatch):
    workflow = record(Intake(bills(3)), text=False)
    await workflow.run(text="Acme 12.50")
    with pytest.raises(UsageError, match="timings only"):
        await arerun(last_run(workflow), Intake(), from_step="check")
    run = await stored_run(workflow, text="Acme 12.50")
    with pytest.raises(UsageError, match="Its steps were: read, check, book"):
        await arerun(run, Intake(), from_step="chek")
    with pytest.raises(UsageError, match="is check:1"):
        await arerun(run, Intake(), from_step="check:2")
    with pytest.raises(UsageError, match="an earlier Tenon"):
        await arerun(run.model_copy(update={"journal": []}), Intake(), from_step="check")
    with pytest.raises(UsageError, match="no longer lead to that step"):
        await arerun(run, Counting(), from_step="check")
    monkeypatch.setattr(writer, "MAX_VALUES", 30)
    run = await stored_run(workflow, text="Acme 12.50")
    assert run.status == "done"
    with pytest.raises(UsageError, match="had passed 30 values"):
        await arerun(run, Intake(), from_step="book")


class AgainEvent(Event):
    number: int


class Tally(BaseModel):
    seen: list[int] = []


class Counting(Workflow):
    def __init__(self):
        super().__init__()
        self.ran = []

    @step
    async def count(self, ctx: Context[Tally], ev: StartEvent | AgainEvent) -> AgainEvent | StopEvent:
        number = getattr(ev, "number", 1)
        self.ran.append(number)
        seen = await ctx.store.get("seen")
        seen.append(number)  # In place, with no write.
        return AgainEvent(number=number + 1) if number < 4 else StopEvent(result=seen)


@pytest.mark.parametrize(("label", "ran"), [("count:1", [1, 2, 3, 4]), ("count:3", [3, 4]), ("count", [4])])
async def test_a_loop_goes_on_from_any_round(label, ran):
    run = await stored_run(Counting())
    workflow = Counting()
    again = await arerun(run, workflow, from_step=label)
    assert workflow.ran == ran
    assert again.result == [1, 2, 3, 4]
    assert (await arerun(again, Counting(), from_step="count:2")).result == [1, 2, 3, 4]


class PartEvent(Event):
    number: int


class DoneEvent(Event):
    number: int


class Branching(Workflow):
    """Three branches run side by side, and end in `order`."""

    def __init__(self, order=None, broken=None):
        super().__init__()
        self.llm = ScriptedLLM(lambda _: "1")
        self.order = order
        self.broken = broken
        self.ran = []
        self.all_answered = asyncio.Barrier(3)
        self.ended = {number: asyncio.Event() for number in (1, 2, 3)}

    @step
    async def spread(self, ctx: Context, ev: StartEvent) -> PartEvent | None:
        for number in (1, 2, 3):
            ctx.send_event(PartEvent(number=number))

    @step
    async def work(self, ctx: Context, ev: PartEvent) -> DoneEvent:
        self.ran.append(ev.number)
        await generate(f"part {ev.number}", int, llm=self.llm)
        if self.order:
            await self.all_answered.wait()
        if self.order and (place := self.order.index(ev.number)):
            await self.ended[self.order[place - 1]].wait()
        async with ctx.store.edit_state() as state:
            state["total"] = state.get("total", 0) + 10**ev.number
        if ev.number == self.broken:
            raise KeyError(ev.number)
        return DoneEvent(number=ev.number)

    @step
    async def join(self, ctx: Context, ev: DoneEvent) -> StopEvent | None:
        done = ctx.collect_events(ev, [DoneEvent] * 3)
        self.ended[ev.number].set()
        return done and StopEvent(result=[sorted(one.number for one in done), await ctx.store.get("total")])


@pytest.mark.parametrize(
    ("order", "broken", "label", "ran", "asked"),
    [
        ([1, 2, 3], 3, "work", [3], [3]),
        ([1, 2, 3], None, "work:2", [2, 3], [2, 3]),
        ([1, 2, 3], None, "join", [], []),
        ([2, 3, 1], 3, "work:3", [1, 3], [3]),
        # The last branch wrote first, so no state holds only the others' work. They run again on their replies.
        ([3, 2, 1], None, "work:3", [2, 1, 3], [3]),
    ],
)
async def test_a_fan_out_counts_each_branch_once(order, broken, label, ran, asked):
    run = await stored_run(Branching(order, broken))
    workflow = Branching()
    again = await arerun(run, workflow, from_step=label)
    assert again.result == [[1, 2, 3], 1110]
    assert sorted(workflow.ran) == sorted(ran)
    assert sorted(request.source for request in workflow.llm.requests) == [f"part {number}" for number in asked]


class Listing(Workflow):
    @step
    async def spread(self, ev: StartEvent) -> list[PartEvent]:
        return [PartEvent(number=number) for number in range(6)]

    @step(num_workers=2)
    async def work(self, ev: PartEvent) -> DoneEvent:
        return DoneEvent(number=ev.number)

    @step
    async def join(self, events: list[DoneEvent]) -> StopEvent:
        return StopEvent(result=sorted(one.number for one in events))


async def test_a_returned_list_is_rerun_from_every_step():
    run = await stored_run(Listing())
    for label in step_labels(run):
        assert (await arerun(run, Listing, from_step=label)).result == [0, 1, 2, 3, 4, 5]
    assert (await arerun(run, Listing, from_step="work:4", edit={"number": 9})).result == [0, 1, 2, 4, 5, 9]


class Asking(Workflow):
    def __init__(self):
        super().__init__()
        self.llm = ScriptedLLM(["7"])
        self.sent = []

    @step
    async def ask(self, ctx: Context, ev: StartEvent) -> StopEvent:
        async def notify():
            self.sent.append("mail")

        guess = await generate("How many?", int, llm=self.llm)
        await perform("notify", None, notify)
        question = InputRequiredEvent(prefix=guess.text)
        answer = await ctx.wait_for_event(HumanResponseEvent, question, requirements={"who": "clerk"})
        self.sent.append("answered")
        return StopEvent(result=[guess.text, answer.response])


async def test_a_wait_is_not_asked_again_nor_is_the_work_before_it_repeated():
    first = record(Asking())
    handler = first.run()
    async for event in handler.stream_events():
        if isinstance(event, InputRequiredEvent):
            handler.ctx.send_event(HumanResponseEvent(response="yes", who="clerk"))
    assert await handler == ["7", "yes"]
    assert first.sent == ["mail", "answered"]
    run = open_store().runs.load(handler.run_id)
    assert len(list(run.model_calls())) == 1

    after = Asking()
    assert (await arerun(run, after, from_step="ask")).result == ["7", "yes"]
    assert (after.sent, after.llm.requests) == (["answered"], [])
    before = Asking()
    assert (await arerun(run, before, from_step="ask:1")).status == "paused"
    assert (before.sent, len(before.llm.requests)) == ([], 1)


def test_a_rerun_that_asks_is_finished_by_itself_and_never_by_a_batch():
    class Trusting(Workflow):
        is_broken = False

        @step
        async def ask(self, ctx: Context, ev: StartEvent) -> StopEvent:
            question = InputRequiredEvent(prefix=f"Trust {ev.get('supplier', 'Acme')}?")
            answer = await ctx.wait_for_event(HumanResponseEvent, question)
            if self.is_broken:
                raise KeyError("broken")
            return StopEvent(result=f"{question.prefix} {answer.response}")

    reviewer = Reviewer()
    workflow = record(Trusting())
    run_id = extract_many(["a bill"], workflow=workflow)[0].run_id
    paused = rerun(run_id, workflow, from_step="ask:1", edit={"supplier": "Neu"})
    assert paused.status == rerun(paused, workflow).status == "paused"
    for item in list(reviewer.items()):
        reviewer.answer(item.id, {"response": "yes"})
    Trusting.is_broken = True
    assert "broken" in extract_many(["a bill"], workflow=workflow)[0].error
    Trusting.is_broken = False
    assert extract_many(["a bill"], workflow=workflow)[0].value == "Trust Acme? yes"
    assert extract_many(["a bill"], workflow=workflow)[0].value is None
    assert rerun(paused.id, workflow).result == "Trust Neu? yes"
    with pytest.raises(UsageError, match="not a rerun that waits"):
        rerun(paused.id, workflow)


@pytest.mark.parametrize("label", ["read_input", "generate_json", "validate_json"])
async def test_a_reruns_changes_replace_the_keywords_of_run_and_it_can_be_replayed(label):
    run = await stored_run(StructuredOutputWorkflow(Bill), text="Acme 12.50", llm=bills(), instructions="Old.")
    llm = bills()
    again = await arerun(run, from_step=label, llm=llm, schema=Bill, instructions="New.")
    assert again.result["value"]["supplier"] == "Acme"
    assert ["New." in request.messages[0].content for request in llm.requests] == [True] * (label != "validate_json")
    assert (await areplay(again, schema=Bill)).run.status == "done"


async def test_an_extraction_goes_on_from_its_correction_with_another_prompt_and_model():
    first = StructuredOutputWorkflow(Bill, llm=ScriptedLLM(['{"supplier": "Acme"}'] * 2), max_attempts=2)
    run = await stored_run(first, text="Acme 12.50")
    assert run.status == "failed"
    llm = bills()
    again = await arerun(run, from_step="generate_json", llm=llm, schema=Bill, instructions="Give the total too.")
    assert again.error is None
    assert again.result["value"] == {"supplier": "Acme", "total": "12.50"}
    assert again.result["attempts"] == 2
    assert "Give the total too." in llm.requests[0].messages[0].content


async def test_a_document_keeps_its_pages_in_a_rerun_and_in_a_replay():
    document = Document("Cover\nAcme", pages=(0, 6), unread_pages=(3,))
    llm = ScriptedLLM(lambda _: '{"supplier": "Acme"}')
    run = await stored_run(StructuredOutputWorkflow("supplier:verbatim", llm=llm), text=document)
    for label in step_labels(run):
        again = await arerun(run, from_step=label, llm=llm)
        assert again.result["sources"]["/supplier"]["page"] == 2
        assert again.result["needs_review"]
    assert (await areplay(run)).departures == []


@pytest.mark.parametrize("label", ["begin", "think:1", "guard", "act", "think:2"])
def test_an_agents_side_effect_is_not_repeated(label):
    drafts = []

    @tool(risk="draft")
    def draft(subject: str) -> str:
        """Write a draft."""
        drafts.append(subject)
        return "saved"

    def reply(messages):
        call = '<tool_call>{"name": "draft", "arguments": {"subject": "hi"}}</tool_call>'
        return "I wrote the draft." if any("saved" in message.content for message in messages[1:]) else call

    agent = GuardedAgent([draft], llm=ScriptedLLM(reply))
    run = asyncio.run(stored_run(agent, message="Draft hi", user=User(id="clerk")))
    again = rerun(run.id, agent, from_step=label)
    assert again.result["text"] == run.result["text"]
    assert [action["status"] for action in again.result["actions"]] == ["done"]
    assert drafts == ["hi"]
