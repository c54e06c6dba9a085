import asyncio
import gc
import json
import threading
import warnings

import pytest
from llama_index.core.llms import ChatMessage, MockLLM

from tests.runs.flows import Asking, DraftEvent, Sleeper, Writer, echo, until
from workflows import Context, Workflow, step
from workflows.core.errors import UsageError
from workflows.errors import WorkflowTimeoutError
from workflows.events import HumanResponseEvent, InputRequiredEvent, StartEvent, StopEvent
from workflows.llm import ScriptedLLM
from workflows.runs import RunRecord, last_run, load_run, open_store, recent, record, recording


def stored(id):
    return load_run(id, store=open_store())


def everything_in(folder):
    open_store().flush()
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


async def test_a_run_is_stored_whole():
    handler = record(Writer(ScriptedLLM(["你好，世界"]))).run(text="问候", user="ada")
    assert await handler == {"sent": "你好，世界"}

    run = stored(handler.run_id)
    assert run == load_run(handler.run_id) == last_run()
    assert (run.workflow, run.user, run.status, run.result) == ("Writer", "ada", "done", {"sent": "你好，世界"})
    assert (run.options, run.models[0]["name"], run.graph.name) == ({"rules": "Be brief."}, "scripted", "Writer")
    draft, send = run.steps
    assert (draft.input.data["text"], draft.outputs[0].data) == ("问候", {"draft": "你好，世界"})
    [call] = draft.calls
    assert (call.messages[0].content, call.reply, call.finish) == ("Be brief.\n问候", "你好，世界", "stop")
    assert run.usage.completion_tokens > 0
    assert [(action.name, action.result) for action in send.actions] == [("send", {"sent": "你好，世界"})]
    assert [event.name for event in run.streamed] == ["NoteEvent"]
    assert run.received == []
    assert "你好，世界" in run._repr_html_()


async def test_concurrent_runs_never_mix():
    workflow = record(Writer(ScriptedLLM(echo, delay=0.01)))
    handlers = [workflow.run(text=f"text {number}") for number in range(40)]
    await asyncio.gather(*handlers)
    for number, handler in enumerate(handlers):
        run = stored(handler.run_id)
        assert [call.reply for call in run.model_calls()] == [f"re: text {number}"]
        assert [event.data["note"] for event in run.streamed] == [f"drafted text {number}"]


async def test_a_failed_run_keeps_its_error():
    handler = record(Writer(ScriptedLLM(["bounce"]))).run(text="x")
    with pytest.raises(ConnectionError):
        await handler
    run = stored(handler.run_id)
    assert (run.status, run.error.type, run.error.message) == ("failed", "ConnectionError", "cannot send bounce")
    assert [step.status for step in run.steps] == ["done", "failed"]
    assert "flows.py" in run.steps[1].actions[0].error.traceback


async def test_a_timed_out_run():
    handler = record(Sleeper(timeout=0.2)).run()
    with pytest.raises(WorkflowTimeoutError):
        await handler
    run = stored(handler.run_id)
    assert (run.status, [step.status for step in run.steps]) == ("timed_out", ["cancelled"])


@pytest.mark.parametrize("hard", [False, True])
async def test_a_cancelled_run_is_seen_while_it_runs_and_after(hard):
    workflow = record(Sleeper())
    handler = workflow.run()
    await until(lambda: (run := recent.find(lambda run: run.id == handler.run_id)) and run.steps)
    assert stored(handler.run_id).steps[0].status == "running"
    if hard:
        with warnings.catch_warnings(action="ignore"):
            handler.cancel()
    else:
        await handler.cancel_run()
    await until(lambda: not workflow.runtime.live)
    run = stored(handler.run_id)
    assert (run.status, [step.status for step in run.steps]) == ("cancelled", ["cancelled"])


async def pause(workflow, text):
    handler = workflow.run(text=text, user="ada")
    async for event in handler.stream_events():
        if isinstance(event, InputRequiredEvent):
            break
    await until(lambda: load_run(handler.run_id).status == "paused")
    return handler


async def test_a_paused_run_goes_on_with_the_answer():
    handler = await pause(record(Asking()), "plan")
    assert stored(handler.run_id).status == "paused"
    await handler.send_event(HumanResponseEvent(about="plan", response="yes"))
    assert await handler == "plan: yes"
    run = stored(handler.run_id)
    assert [step.status for step in run.steps] == ["done", "waiting", "done"]
    assert [event.data["response"] for event in run.received] == ["yes"]


async def test_a_run_resumed_from_a_saved_context_is_joined_to_its_first_part():
    await (await pause(record(Asking()), "other")).cancel_run()
    first = await pause(record(Asking()), "plan")
    saved = json.loads(json.dumps(first.ctx.to_dict()))
    open_store().paused.save(first.run_id, saved, user="ada")
    await first.cancel_run()
    assert stored(first.run_id).status == "paused"
    recent._runs.clear()  # As in another process.

    workflow = record(Asking())
    second = workflow.run(ctx=Context.from_dict(workflow, saved))
    await until(lambda: (run := recent.find(lambda run: run.id == second.run_id)) and run.status == "paused")
    await second.send_event(HumanResponseEvent(about="plan", response="yes"))
    assert await second == "plan: yes"

    run = stored(second.run_id)
    assert (run.resumed_from, run.user, run.input.data["text"], run.status) == (first.run_id, "ada", "plan", "done")
    assert run.steps[0].name == "begin"
    assert [event.name for event in run.received] == ["HumanResponseEvent"]
    assert stored(first.run_id).status == "resumed"


async def test_a_steps_own_llm_calls_are_captured_once_each():
    class Own(Workflow):
        @step
        async def ask(self, ev: StartEvent) -> DraftEvent:
            llm = MockLLM()
            await asyncio.gather(llm.acomplete("one"), llm.achat([ChatMessage(content="two")]))
            async for _ in await ScriptedLLM(["streamed"]).astream_chat([ChatMessage(content="three")]):
                pass
            with pytest.raises(OSError):
                await ScriptedLLM([OSError("down")]).acomplete("four")
            return DraftEvent(draft="")

        @step
        def blocking(self, ev: DraftEvent) -> StopEvent:
            return StopEvent(result=ScriptedLLM(["in a thread"]).complete("five").text)

    await record(Own(), store=False).run()
    calls = list(last_run().model_calls())
    assert [call.messages[-1].content for call in calls] == ["one", "two", "three", "four", "five"]
    assert [calls[n].reply for n in (0, 2, 4)] == ["one", "streamed", "in a thread"]
    assert "two" in calls[1].reply
    assert calls[3].error.message == "down"
    assert all(call.direct for call in calls)


async def test_a_llama_index_llm_used_as_a_backend_is_recorded_once():
    await record(Writer(MockLLM()), store=False).run(text="x")
    assert [call.direct for call in last_run().model_calls()] == [False]


async def test_a_run_inside_a_step_belongs_to_both():
    inner = record(Writer(ScriptedLLM(["a"])))

    class Outer(Workflow):
        @step
        async def only(self, ev: StartEvent) -> StopEvent:
            return StopEvent(result=await inner.run(text="x"))

    outer = record(Outer())
    await outer.run()
    assert [[call.reply for call in last_run(one).model_calls()] for one in (inner, outer)] == [["a"], ["a"]]


async def test_events_that_are_not_plain_data_cost_no_result():
    class Odd(Workflow):
        @step
        async def only(self, ev: StartEvent) -> StopEvent:
            return StopEvent(result=list(ev.numbers))

    loop = []
    loop.append(loop)
    odd = {"lock": threading.Lock(), "loop": loop, "nan": float("nan"), "half": "\ud800\x00", "llm": MockLLM()}
    handler = record(Odd()).run(numbers=iter([1, 2]), **odd)
    assert await handler == [1, 2]
    assert stored(handler.run_id).input.data == {
        "numbers": "<list_iterator>",
        "lock": "<lock>",
        "loop": ["<list>"],
        "nan": "nan",
        "half": "\ud800\x00",
        "llm": "<MockLLM>",
    }


async def test_recording_twice_or_after_a_run_records_once(capsys):
    workflow = Writer(ScriptedLLM(echo), verbose=True)
    await workflow.run(text="before")
    await record(record(workflow, user="ada"), user="bo").run(text="after")
    [summary] = open_store().runs.summaries()
    assert (summary.user, summary.preview, len(last_run(workflow).steps)) == ("bo", "after", 2)
    assert capsys.readouterr().out.count("[draft:0] started") == 2


async def test_a_recording_block_covers_the_workflows_made_in_it():
    with recording(user="ada"):
        await Writer(ScriptedLLM(echo)).run(text="inside")
    await Writer(ScriptedLLM(echo)).run(text="outside")
    assert [(run.preview, run.user) for run in open_store().runs.summaries()] == [("inside", "ada")]


@pytest.mark.parametrize("by_environment", [False, True])
async def test_off_writes_nothing_but_can_be_drawn(tenon_home, monkeypatch, by_environment):
    monkeypatch.setenv("TENON_RECORD", "OFF" if by_environment else "")
    handler = record(Writer(ScriptedLLM(echo)), store=by_environment).run(text="x")
    await handler
    assert load_run(handler.run_id).status == "done"
    assert open_store().runs.summaries() == []
    assert list(tenon_home.iterdir()) == []


@pytest.mark.parametrize("by_environment", [False, True])
@pytest.mark.parametrize("reply", ["SECRET", "SECRET bounce", ValueError("SECRET")])
async def test_timings_keep_no_text_anywhere(tenon_home, monkeypatch, by_environment, reply):
    monkeypatch.setenv("TENON_RECORD", "timings" if by_environment else "on")
    handler = record(Writer(ScriptedLLM([reply]), rules="SECRET"), text=by_environment).run(text="SECRET", SECRET=1)
    await asyncio.gather(handler, return_exceptions=True)
    run = stored(handler.run_id)
    assert not run.has_text and run.steps[0].seconds > 0 and len(run.steps[0].calls) == 1
    assert "SECRET" not in load_run(handler.run_id).model_dump_json()
    assert b"SECRET" not in everything_in(tenon_home)


async def test_a_batch_stores_its_prompts_beginning_once_and_holds_few_runs(tenon_home):
    rules = " ".join(f"rule {number}" for number in range(5000))
    workflow = record(Writer(ScriptedLLM(echo), rules=rules))
    for number in range(150):
        handler = workflow.run(text=f"text {number}")
        await handler
    assert next(stored(handler.run_id).model_calls()).messages[0].content == f"{rules}\ntext 149"
    open_store().database.release_space()
    assert len(everything_in(tenon_home)) < 150 * len(rules) / 5
    gc.collect()
    assert sum(type(item) is RunRecord and item.options.get("rules") == rules for item in gc.get_objects()) <= 101


def test_misuse_is_explained(monkeypatch):
    with pytest.raises(UsageError, match="instance, not the class Writer"):
        record(Writer)
    with pytest.raises(LookupError, match="no run nope"):
        load_run("nope")
    monkeypatch.setenv("TENON_RECORD", "of")
    with pytest.raises(UsageError, match="on, timings or off"):
        record(Writer())
