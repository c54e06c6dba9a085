"""A run that waits for a person is saved, is answered in the review queue, and goes on once."""

import asyncio
from decimal import Decimal

import pytest

from tests.batch.own import TEXTS, Bill, Checked, Intake, reader
from workflows import Context, Workflow, step
from workflows.agent import call_tool
from workflows.cli import review as command
from workflows.core.errors import InputError, ReplyError, UsageError
from workflows.events import Event, HumanResponseEvent, InputRequiredEvent, StartEvent, StopEvent
from workflows.extract import aextract_many, extract_many
from workflows.review import Reviewer, rerun
from workflows.runs import open_store, recent, record


def answer_all(answer):
    return [Reviewer().answer(item.id, answer(item)) for item in list(Reviewer().items())]


@pytest.mark.parametrize("checkpoint", ["inbox.jsonl", None])
def test_a_waiting_row_holds_up_nothing_and_goes_on_once(checkpoint, tmp_path):
    workflow, llm = Intake(), reader()

    def run():
        recent._runs.clear()  # As in a new process.
        return extract_many(TEXTS, workflow=workflow, llm=llm, checkpoint=checkpoint and tmp_path / checkpoint)

    first, second = run(), run()
    assert repr(second) == "<Batch of 3 rows: 2 ok, 0 for review, 1 waiting for an answer, 0 failed>"
    (item,) = Reviewer().items()
    assert (second[1].waiting, second[1].run_id, second[1].value) == ([item.id], first[1].run_id, None)
    assert (item.kind, item.reason, item.payload["value"]) == ("question", "Who is Zeta?", {"supplier": "Zeta"})

    with pytest.raises(ReplyError, match="is_trusted"):
        Reviewer().answer(item.id, {"supplier": "Zeta Ltd"})
    with pytest.raises(InputError, match="Answer or dismiss"):
        Reviewer().accept(item.id)
    assert command.main(["answer", item.id, "--set", "supplier=Zeta Ltd", "--set", "is_trusted=true"]) == 0
    row = run()[1]
    assert (row.value, row.waiting, row.run_id) == (Bill(supplier="Zeta Ltd", total=Decimal(99)), [], first[1].run_id)
    assert sorted(workflow.booked) == ["Acme", "Acme", "Zeta Ltd"]
    assert sum("Zeta" in request.messages[-1].content for request in llm.requests) == 1


async def test_two_batches_at_once_resume_it_once():
    workflow = record(Intake())
    await aextract_many(TEXTS[1:2], workflow=workflow, llm=reader())
    answer_all(lambda item: {"supplier": "Zeta", "is_trusted": True})
    batches = await asyncio.gather(*(aextract_many(TEXTS[1:2], workflow=workflow, llm=reader()) for _ in range(2)))
    (done,) = (batch[0] for batch in batches if batch[0].value)
    open_store().flush()
    run = open_store().runs.load(done.run_id)
    assert (run.status, [step.status for step in run.steps]) == ("done", ["waiting", "done", "done"])


def test_an_approval_is_for_its_approvers_and_names_who_gave_it():
    workflow = Intake(risk="submit")
    extract_many(TEXTS[:1], workflow=workflow, llm=reader())
    assert not list(Reviewer("ana", roles=["reviewer"]).items())
    manager = Reviewer("max", roles=["manager"])
    (item,) = manager.items()
    with pytest.raises(ReplyError, match="/by"):
        manager.answer(item.id, {"approved": True, "by": {"id": "boss"}})
    Reviewer("clerk", roles=["manager"]).answer(item.id, {"approved": True})  # Nobody approves their own call.
    (row,) = extract_many(TEXTS[:1], workflow=workflow, llm=reader())
    assert workflow.booked == []
    manager.answer(row.waiting[0], {"approved": True, "edits": {"supplier": "Acme Inc"}})
    assert not extract_many(TEXTS[:1], workflow=workflow, llm=reader())[0].waiting
    assert workflow.booked == ["Acme Inc"]


def test_an_answer_that_its_event_refuses_is_asked_again_and_a_dismissal_ends_the_run():
    def run():
        return extract_many(TEXTS[1:2], workflow=record(Intake()), llm=reader())[0]

    run()
    answer_all(lambda item: {"supplier": "zeta", "is_trusted": True})
    (id,) = run().waiting
    assert "a name begins with a capital" in Reviewer().get(id).reason
    Reviewer().dismiss(id)
    row = run()
    open_store().flush()
    assert "its question was dismissed" in row.error
    assert open_store().runs.load(row.run_id).status == "cancelled"


class ColourAnswer(HumanResponseEvent):
    colour: str


class SizeAnswer(HumanResponseEvent):
    size: int


class Returning(Workflow):
    @step
    async def ask(self, ev: StartEvent) -> InputRequiredEvent:
        return InputRequiredEvent(prefix="Size?")

    @step
    async def take_size(self, ctx: Context, ev: SizeAnswer) -> InputRequiredEvent:
        await ctx.store.set("size", Decimal(ev.size))
        return InputRequiredEvent(prefix="Colour?")

    @step
    async def take_colour(self, ctx: Context, ev: ColourAnswer) -> StopEvent:
        return StopEvent(result=f"{ev.colour} {await ctx.store.get('size') / 2}")


def test_returned_questions_are_answered_by_the_steps_that_follow():
    for answer in (3, "red"):
        extract_many(["a hat"], workflow=Returning)
        answer_all(lambda item: answer)  # noqa: B023
    assert extract_many(["a hat"], workflow=Returning)[0].value == "red 1.5"


class Word(Event):
    word: str


class Said(Event):
    word: str


class FanningOut(Workflow):
    @step
    async def split(self, ev: StartEvent) -> list[Word]:
        return [Word(word=word) for word in ev.text.split()]

    @step
    async def ask(self, ctx: Context, ev: Word) -> Said:
        question = InputRequiredEvent(prefix=ev.word)
        answer = await ctx.wait_for_event(HumanResponseEvent, question, requirements={"word": ev.word})
        return Said(word=f"{ev.word}={answer.response}")

    @step
    async def join(self, events: list[Said]) -> StopEvent:
        return StopEvent(result=sorted(one.word for one in events))


def test_questions_that_are_open_at_once_each_get_their_own_answer():
    extract_many(["a b c"], workflow=FanningOut)
    items = {item.reason: item.id for item in Reviewer().items()}
    Reviewer().answer(items["b"], "2")
    assert set(extract_many(["a b c"], workflow=FanningOut)[0].waiting) == {items["a"], items["c"]}
    answer_all(lambda item: item.reason.upper())
    assert extract_many(["a b c"], workflow=FanningOut)[0].value == ["a=A", "b=2", "c=C"]


class Holding(Workflow):
    @step
    async def hold(self, ctx: Context, ev: StartEvent) -> StopEvent:
        await ctx.store.set("lock", asyncio.Lock())
        return StopEvent(result=await ctx.wait_for_event(HumanResponseEvent, InputRequiredEvent()))


def test_state_that_cannot_be_saved_is_named():
    with pytest.raises(UsageError, match=r"Lock.*cannot be saved"):
        extract_many(["a"], workflow=Holding)


def test_a_rerun_that_reaches_a_question_is_queued_and_goes_on_with_its_answer():
    workflow = record(Intake())
    (row,) = extract_many(TEXTS[:1], workflow=workflow, llm=reader())
    again = rerun(row.run_id, workflow, from_step="check", edit={"text": TEXTS[1]}, llm=reader())
    (item,) = answer_all(lambda item: {"supplier": "Zeta", "is_trusted": True})
    assert (again.status, item.run_id) == ("paused", again.id)
    (row,) = extract_many(TEXTS[:1], workflow=workflow, llm=reader())
    assert row.value.supplier == "Acme"
    finished = rerun(again, workflow, llm=reader())
    assert (finished.id, finished.status) == (again.id, "done")
    assert "Zeta" in str(finished.result)


class Twice(Intake):
    @step
    async def enter(self, ctx: Context, ev: Checked) -> StopEvent:
        note = await ctx.wait_for_event(HumanResponseEvent, InputRequiredEvent(), requirements={"about": "note"})
        action = await call_tool(self.book, {"supplier": note.response, "total": "1"}, ctx=ctx)
        return StopEvent(result=action.status)


def test_a_step_may_wait_twice():
    workflow = Twice(risk="submit")
    for answer in ("Acme", {"approved": True}):
        extract_many(TEXTS[:1], workflow=workflow, llm=reader())
        assert len(answer_all(lambda item: answer)) == 1  # noqa: B023
    assert extract_many(TEXTS[:1], workflow=workflow, llm=reader())[0].value == "done"
    assert workflow.booked == ["Acme"]
