"""Every way in which each workflow can end is drawn, as a page and in a notebook, and the page says how it ended."""

import asyncio
import html
import re
from contextlib import suppress

import pytest
from llama_index.core.embeddings import MockEmbedding

from tests.agent.script import ANA, BOSS, agent_of, call
from workflows import Workflow, step
from workflows.agent import ToolError, tool
from workflows.ask import AskWorkflow, build_index
from workflows.core.errors import ModelError
from workflows.draw import draw
from workflows.events import StartEvent, StopEvent
from workflows.extract import StructuredOutputWorkflow
from workflows.learn import LearningWorkflow
from workflows.llm import ScriptedLLM
from workflows.render.path import path_of
from workflows.runs import last_run, load_run, open_store, record
from workflows.support import support_agent

DOWN = ModelError("The server is down.")
SOON = 0.05


async def never(*_):
    await asyncio.Event().wait()


async def ended(workflow, *, text_kept=True, **start):
    with suppress(Exception):
        await record(workflow, text=text_kept).run(**start)
    return last_run(workflow)


def banner(run, folder):
    """The first line of the stored run's page."""
    page = draw(load_run(run.id, store=open_store()), folder / "run.html").read_text(encoding="utf-8")
    found = [re.search(r'<div class="verdict \w+">(.*?)</div>', one, re.DOTALL)[1] for one in (page, run._repr_html_())]
    assert found[0] == found[1]
    return " ".join(html.unescape(re.sub("<.*?>", " ", found[0])).split())


def extraction(replies, **options):
    return StructuredOutputWorkflow("floor:int", llm=ScriptedLLM(replies), max_attempts=2, **options)


def refuse(value, text):
    raise KeyError("a bug")


@pytest.mark.parametrize(
    ("replies", "options", "said"),
    [
        (['{"floor": 3}'], {}, "Valid at the first attempt"),
        (["no", '{"floor": 3}'], {}, "Done, after 1 rejected attempt"),
        (['{"floor": 3}'], {"min_confidence": 0.5}, "Valid, but needs review"),
        (["no", "no"], {}, "Failed ExtractionError: No valid result after 2 attempts"),
        ([DOWN], {}, "Failed in generate_json ModelError: The server is down."),
        (['{"floor": 3}'], {"validators": refuse}, "Failed in validate_json KeyError"),
        (never, {"timeout": SOON}, "Timed out in "),
    ],
)
async def test_an_extraction(tmp_path, replies, options, said):
    assert banner(await ended(extraction(replies, **options), text="floor 3"), tmp_path).startswith(said)


@tool(risk="read")
def look(page: int = 0) -> str:
    return "nothing"


@tool(approvers=["supervisor"])
def pay(how: str = "well") -> str:
    if how != "well":
        raise ToolError("Declined.") if how == "declined" else ConnectionError()
    return "paid"


APPROVED = {"approver": lambda request: request.approve(BOSS)}


REFUSED = {"approver": lambda request: request.refuse(BOSS, "Too late.")}
GUARDED = {"guards": [lambda call: "Not today."]}


@pytest.mark.parametrize(
    ("replies", "options", "status", "title", "detail"),
    [
        (["Hello."], {}, "done", "Done", ""),
        ([call("pay"), "Ok."], APPROVED, "done", "Done 1 tool call, 1 done.", ""),
        ([call("pay")], {}, "paused", "Waiting for approval pay", ""),
        ([call("pay") + call("nope"), "No."], REFUSED, "stopped", "Stopped: pay was refused", "Too late."),
        (
            [call("pay"), "No."],
            {"approver": never, "approval_timeout": SOON},
            "stopped",
            "Stopped: pay was not approved",
            "",
        ),
        ([call("pay"), "No."], GUARDED, "stopped", "Stopped: pay was blocked A guard blocked it.", "Not today."),
        ([call("pay", how="declined"), "No."], APPROVED, "failed", "Failed: pay did not succeed", "Declined."),
        ([call("pay", how="lost"), "No."], APPROVED, "failed", "Failed: pay may or may not have", "ConnectionError"),
        ([call("look")] * 2, {"max_steps": 2}, "stopped", "Stopped: it reached its limit of steps", "of steps"),
        (["I have paid."] * 2, {}, "stopped", "Stopped: the model kept claiming", "I have paid."),
        (["Ok.", "a", "b", "c"], {"output": "floor:int"}, "failed", "Failed: the model gave no valid typed answer", ""),
        ([call("nope"), DOWN], {}, "failed", "Failed: the model gave no reply", "The server is down."),
        (never, {"timeout": SOON}, "failed", "Failed: the turn ran out of time", ""),
    ],
)
@pytest.mark.parametrize("text_kept", [True, False])
async def test_an_agents_turn(tmp_path, replies, options, status, title, detail, text_kept):
    agent = agent_of([look, pay], **options).replace(llm=ScriptedLLM(replies))
    run = await ended(agent, text_kept=text_kept, message="Go.", user=ANA)
    said = banner(run, tmp_path)
    assert said.startswith(title) and [one.status for one in open_store().runs.summaries()] == [status]
    if text_kept:
        assert detail in said and "no such tool" not in said and "repeats" not in said
    else:
        assert not re.search(
            "Go\\.|nope|Too late|Not today|Declined|I have paid|is down", run.model_dump_json(exclude={"graph"})
        )


async def test_an_error_leads_from_its_step_to_its_handler():
    path = path_of(await ended(agent_of([], DOWN), message="Go."))
    assert path.failed == {"think"} and path.edges["think", "StepFailedEvent"] == 1


async def test_a_turn_that_never_began_and_one_that_was_resumed(tmp_path):
    assert banner(await ended(agent_of([]), message=" "), tmp_path).startswith("Failed in begin InputError")
    ticket = '{"title": "Late", "category": "shipping", "urgency": 3, "action": "Ask."}'
    agent = support_agent(llm=ScriptedLLM(["I am sorry.", ticket]))
    paused = await ended(agent, message="It is late.", user=ANA)
    assert banner(paused, tmp_path) == "Waiting for approval create_ticket"
    await agent.respond((await agent.pending(ANA))[0].approve(ANA))
    await agent.resume(paused.id, user=ANA)
    assert banner(last_run(agent), tmp_path) == "Done 1 tool call, 1 done."
    assert banner(paused, tmp_path) == "Paused here for approval create_ticket"


def quoting(wording):
    quote = '{"answers": true, "quote": "Hotels cost at most 500 yuan"}'
    return lambda messages: quote if "answers" in messages[0].content else f'{{"text": "{wording}"}}'


@pytest.mark.parametrize(
    ("replies", "options", "said"),
    [
        (quoting("Hotels cost at most 500 yuan."), {}, "Answered, with 1 quote"),
        (quoting("Hotels cost at most 900 yuan."), {}, "Answered, with 1 quote The model's own wording was not used."),
        (lambda messages: '{"answers": false, "quote": null}', {}, "Not answered"),
        ([DOWN], {}, "Failed in quote ModelError"),
        (never, {"timeout": SOON}, "Timed out in "),
    ],
)
async def test_a_question_on_a_document_with_no_headings(tmp_path, replies, options, said):
    (policies := tmp_path / "policies").mkdir()
    (policies / "travel.txt").write_text("Hotels cost at most 500 yuan a night, and you need a receipt.")
    index = await asyncio.to_thread(build_index, policies, out=tmp_path / "index", embedding=MockEmbedding(embed_dim=4))
    workflow = AskWorkflow(index, llm=ScriptedLLM(replies), min_evidence=0, **options)
    assert banner(await ended(workflow, question="What do hotels cost?"), tmp_path).startswith(said)


async def test_learning_from_no_examples(tmp_path):
    run = await ended(LearningWorkflow("floor:int", out=tmp_path / "adapter"), examples=[])
    assert banner(run, tmp_path).startswith("Failed in check_examples")


class Slow(Workflow):
    @step
    async def sleep(self, ev: StartEvent) -> StopEvent:
        await never()


@pytest.mark.parametrize("text_kept", [True, False])
async def test_a_workflow_that_timed_out(tmp_path, text_kept):
    run = await ended(Slow(timeout=SOON), text_kept=text_kept)
    assert re.match("Timed out (in sleep )?WorkflowTimeoutError", banner(run, tmp_path))


@pytest.mark.parametrize(
    ("make", "start"),
    [
        (Slow, {}),
        (lambda: extraction(never), {"text": "floor 3"}),
        (lambda: agent_of([]).replace(llm=ScriptedLLM(never)), {"message": "Go."}),
    ],
)
async def test_a_run_that_is_under_way_or_killed_and_then_cancelled(tmp_path, make, start):
    workflow = record(make())
    handler = workflow.run(**start)
    await anext(handler.stream_events(expose_internal=True))
    assert banner(last_run(workflow), tmp_path).startswith("Not finished")
    await handler.cancel_run()
    with suppress(Exception):
        await handler
    assert banner(last_run(workflow), tmp_path).startswith("Cancelled")
