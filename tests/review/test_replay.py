import asyncio
import json
import shutil
import uuid

import pytest
from llama_index.core.embeddings import MockEmbedding
from llama_index.core.llms import MockLLM

from tests.runs.flows import DraftEvent, Writer, echo, until
from workflows import Context, Workflow, step
from workflows.agent import GuardedAgent, User, tool
from workflows.agent.events import ApprovalRequiredEvent
from workflows.ask import build_index
from workflows.ask.workflow import AskWorkflow
from workflows.cli.shared.schema import load_schema
from workflows.core.errors import UsageError
from workflows.core.records import Adjustment
from workflows.events import HumanResponseEvent, InputRequiredEvent, StartEvent, StopEvent
from workflows.extract import ExtractionError, extract
from workflows.llm import ScriptedLLM, registry
from workflows.llm.backend import Reply
from workflows.review import Reviewer, areplay, replay
from workflows.runs import last_run, load_run, open_store, record, recording
from workflows.support import support_agent

TEXT = "我在成都市。"


@pytest.fixture
def no_model(monkeypatch):
    monkeypatch.setattr(
        registry, "named_backend", lambda name: ScriptedLLM([AssertionError("a model was asked")]).backend
    )


def stored(id=None):
    return load_run(id or last_run().id, store=open_store())


def calling(name, **arguments):
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}\n</tool_call>"


def extracted(schemas, *replies, text=TEXT, **options):
    with recording():
        llm = ScriptedLLM(replies, context_window=1500)
        return extract(text, load_schema(f"{schemas}:Place"), llm=llm, **options).run_id


def test_an_extraction_replays_with_no_model_and_writes_nothing(schemas, review, no_model, tmp_path):
    examples = [{"text": "岳阳市", "expected": {"city": "岳阳市"}}]
    id = extracted(schemas, '{"city": "北京市"}', '{"city": "成都市"}', examples=examples, min_confidence=0.5)
    code, out, _ = review("replay", id, "--schema", f"{schemas}:Place", "--flow", tmp_path / "replay.html")
    assert (code, out) == (0, f"The replay matches run {id}. Steps: 6; model calls: 2.\n")
    assert "北京市" in (tmp_path / "replay.html").read_text(encoding="utf-8")
    assert len(open_store().runs.summaries()) == len(list(Reviewer().items())) == 1


def test_a_json_schema_needs_nothing_but_the_record(review, no_model):
    with recording(), pytest.raises(ExtractionError) as raised:
        extract(TEXT, "city", llm=ScriptedLLM(["no", '{"city": 1, "x'] * 2), max_attempts=3, on="2025-03-14")
    assert review("replay", raised.value.run_id)[0] == 0


def test_a_changed_schema_shows_where_it_departs(schemas, review, no_model):
    id = extracted(schemas, '{"city": "成都市"}', examples=[{"text": "岳阳市", "expected": {"city": "岳阳市"}}])
    code, out, _ = review("replay", id, "--schema", f"{schemas}:Stricter")
    assert code == 1
    assert "The prompt of model call 1 differs" in out
    assert "Step 3, validate_json, gives ValidationFailedEvent; in the record it gave StopEvent.\n    /floor" in out
    assert "asks the model for reply 2; the record has 1" in out
    assert '/status: "done" → "failed"' in out


def test_a_long_document_is_split_as_it_was_for_the_recorded_model(schemas, no_model):
    text = "".join(f"第{number}段：我在成都市。\n" for number in range(400))
    run = stored(extracted(schemas, *['{"city": "成都市"}'] * 100, text=text))
    assert len(list(run.model_calls())) > 3
    assert replay(run, schema=load_schema(f"{schemas}:Place")).departures == []


@pytest.mark.parametrize("reply", ["hello", "bounce", OSError("the server is down")])
async def test_your_own_workflow_replays_without_acting(reply):
    workflow = record(Writer(ScriptedLLM([reply]), rules="Be kind."))
    await asyncio.gather(workflow.run(text="x"), return_exceptions=True)
    run, sent = stored(), list(workflow.sent)
    for given in (workflow, Writer):
        assert (await areplay(run, given)).departures == []
    assert workflow.sent == sent
    assert last_run(workflow).id == run.id


async def test_changed_code_departs_and_gets_no_other_actions_result():
    class Shouting(Writer):
        @step
        async def draft(self, ctx: Context, ev: StartEvent) -> DraftEvent:
            return DraftEvent(draft=(await super().draft(ctx, ev)).draft.upper())

    await record(Writer(ScriptedLLM(["hello"]))).run(text="x")
    workflow = Shouting()
    said = str(await areplay(stored(), workflow))
    assert 'Step 1, draft, gives other data:\n    /DraftEvent/draft: "hello" → "HELLO"' in said
    assert 'wants send {"draft": "HELLO"}' in said and 'skips send {"draft": "hello"}' in said
    assert workflow.sent == []


async def test_a_cancelled_run_replays_as_far_as_it_went():
    workflow = record(Writer(ScriptedLLM(echo, delay=60)))
    handler = workflow.run(text="x")
    await until(lambda: workflow.llm.requests)
    await handler.cancel_run()
    assert "as far as it went (cancelled)" in str(await areplay(stored(), Writer))


async def test_a_persons_answer_is_replayed_under_the_new_questions_id():
    class Ticketed(Workflow):
        @step
        async def begin(self, ev: StartEvent) -> DraftEvent:
            return DraftEvent(draft="plan")

        @step
        async def confirm(self, ctx: Context, ev: DraftEvent) -> StopEvent:
            await ctx.store.set("id", id := await ctx.store.get("id", uuid.uuid4().hex))
            answer = await ctx.wait_for_event(HumanResponseEvent, InputRequiredEvent(id=id), "ok", {"id": id})
            return StopEvent(result=answer.response)

    handler = record(Ticketed()).run()
    async for event in handler.stream_events():
        if isinstance(event, InputRequiredEvent):
            await handler.send_event(HumanResponseEvent(id=event.id, response="yes"))
    replayed = await areplay(stored(handler.run_id), Ticketed)
    assert (replayed.departures, replayed.run.result) == ([], "yes")


def shop(done, **options):
    @tool(risk="read")
    def price(item: str) -> int:
        done.append(item)
        return len(item)

    @tool(risk="submit", approvers=["boss"])
    def refund(amount: int) -> str:
        done.append(amount)
        return "refunded"

    script = [calling("price", item="tea") + calling("price", item="rice"), calling("refund", amount=7), "Done."]
    return GuardedAgent([price, refund], llm=ScriptedLLM(script), **options)


@pytest.mark.parametrize("answered", ["by event", "by callback", "later"])
async def test_an_agents_run_replays_with_no_tool_run_and_nobody_asked(answered):
    done, boss, ada = [], User(id="bo", roles=["boss"]), User(id="ada")
    approver = (
        (lambda request: done.append("asked") or request.edit(boss, {"amount": 5})) if "callback" in answered else None
    )
    agent = record(shop(done, approver=approver))
    handlers = [agent.run(message="Refund my tea and rice", user=ada, conversation="c", wait=answered != "later")]
    async for event in handlers[0].stream_events():
        if isinstance(event, ApprovalRequiredEvent):
            request = event
            if answered == "by event":
                await handlers[0].send_event(event.edit(boss, {"amount": 5}))
    if answered == "later":
        await agent.respond(request.edit(boss, {"amount": 5}))
        handlers.append(agent.resume((await handlers[0]).id, user=ada))
    assert (await handlers[-1]).status == "done" and done[-1] == 5

    before = list(done), open_store().conversations.load("c", user="ada")
    for handler in handlers:
        assert stored(handler.run_id).user == "ada"
        assert (await areplay(stored(handler.run_id), agent)).departures == []
    assert (done, open_store().conversations.load("c", user="ada")) == before


async def test_a_new_guard_shows_in_an_agents_replay():
    await record(shop([], approver=lambda request: request.approve(User(id="bo", roles=["boss"])))).run(
        message="Refund"
    )

    def small_refunds(call):
        if call.arguments.get("amount", 0) > 5:
            raise ValueError("too much")

    said = str(await areplay(stored(), shop([], guards=[small_refunds])))
    assert "guard, gives ToolResultEvent; in the record it gave ApprovalNeededEvent" in said
    assert 'skips refund {"amount": 7}' in said


async def test_the_support_assistant_is_rebuilt_by_its_name(no_model):
    llm = ScriptedLLM([calling("query_order"), "You have no orders.", "null"])
    turn = await record(support_agent(llm=llm)).run(message="Where is my order?", user=User(id="ada"))
    assert [action.name for action in turn.actions] == ["query_order"]
    assert (await areplay(stored(turn.run_id))).departures == []


@pytest.mark.parametrize("question", ["试用期可以请年假吗？", "Is parking free?"])
async def test_a_policy_answer_replays_without_its_index(tmp_path, no_model, question):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/leave.md").write_text("第一条 试用期不可以请年假。\n\n第二条 病假须有证明。", encoding="utf-8")
    index = build_index(tmp_path / "docs", out=tmp_path / "index", embedding=MockEmbedding(embed_dim=4))
    llm = ScriptedLLM(lambda _: '{"quote": "试用期不可以请年假。"}')
    answer = await record(AskWorkflow(index, llm=llm, min_evidence=0.01)).run(question=question)
    shutil.rmtree(tmp_path / "index")
    assert (await areplay(stored(answer.run_id))).departures == []


async def test_what_cannot_be_replayed_is_refused():
    class Direct(Workflow):
        @step
        async def ask(self, ev: StartEvent) -> StopEvent:
            return StopEvent(result=(await MockLLM().acomplete("x")).text)

    await record(Direct()).run()
    with pytest.raises(UsageError, match="calls its LLM itself"):
        await areplay(stored(), Direct)
    await record(Writer(ScriptedLLM(echo)), text=False).run(text="x")
    with pytest.raises(UsageError, match="timings only"):
        await areplay(stored(), Writer)
    await record(Writer(ScriptedLLM(echo))).run(text="x")
    with pytest.raises(UsageError, match=r"--workflow FILE\.py:name"):
        await areplay(stored())


@pytest.mark.model
def test_a_real_models_run_replays_to_the_same_confidences(small_model, monkeypatch):
    with recording():
        result = extract("Ada lives in Paris.", "name, city", llm=small_model)
    monkeypatch.setattr(registry, "named_backend", lambda name: ScriptedLLM([]).backend)
    replayed = replay(stored(result.run_id))
    assert replayed.departures == []
    assert replayed.run.result["confidence"] == result.confidence and None not in result.confidence.values()


def test_the_engines_adjustments_are_recorded_and_replayed():
    change = Adjustment(pointer="/kind", rule="correct_prior", old="a", old_confidence=0.6)
    with recording():
        result = extract("b", "kind:a|b", llm=ScriptedLLM([Reply(text='{"kind": "b"}', adjustments=[change])]))
    replayed = replay(stored(result.run_id))
    assert replayed.departures == [] and replayed.run.result["adjustments"] == [change.model_dump()]


def test_a_key_that_results_have_gained_is_no_difference_but_one_in_the_value_is():
    with recording():
        run = stored(extract("Oslo", "city:verbatim", llm=ScriptedLLM(['{"city": "Oslo"}'])).run_id)
    del run.result["adjustments"], run.result["read"], run.result["sources"]["/city"]["rectangles"]
    assert replay(run).departures == []
    del run.result["value"]["city"]
    assert "/result/value/city: Oslo is new" in str(replay(run))
