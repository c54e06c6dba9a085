"""Two runs side by side, and the command that a step shows."""

import asyncio
import shlex

import pytest
from playwright.sync_api import expect

from tests.draw.samples import HOSTILE
from workflows.cli.draw import main as draw_command
from workflows.cli.review import main as review_command
from workflows.core.errors import UsageError
from workflows.core.objects import load_object
from workflows.core.sync import run_sync
from workflows.draw import draw
from workflows.runs import last_run, open_store, record

FLOW = """
from workflows import Workflow, step
from workflows.events import Event, StartEvent, StopEvent
from workflows.llm import ScriptedLLM, generate

class ReadEvent(Event):
    count: int

class LargeEvent(Event):
    count: int

class Orders(Workflow):
    @step
    async def read(self, ev: StartEvent) -> ReadEvent:
        reply = await generate(f"How many {ev.text}?", int, llm=ScriptedLLM([str(len(ev.text))]))
        return ReadEvent(count=int(reply.text))

    @step
    async def check(self, ev: ReadEvent) -> LargeEvent | StopEvent:
        return LargeEvent(count=ev.count) if 100 // ev.count < 10 else StopEvent(result="small")

    @step
    async def approve(self, ev: LargeEvent) -> StopEvent:
        return StopEvent(result=f"large: {ev.count}")
"""


@pytest.fixture
def run_on(tmp_path):
    file = tmp_path / "my orders.py"
    file.write_text(FLOW)
    workflow = record(load_object(f"{file}:Orders")())

    async def run(text):
        await asyncio.gather(workflow.run(text=text), return_exceptions=True)
        return last_run(workflow)

    return lambda text: run_sync(run(text))


def test_two_runs_show_where_they_part_and_what_differs(run_on, visit, tmp_path):
    small = run_on("pens")
    large = run_on(HOSTILE)
    assert draw_command([small.id, large.id, "--out", str(tmp_path / "both.html")]) == 0
    page = visit(tmp_path / "both.html")
    expect(page.locator("#summary")).to_contain_text("The runs first differ at read")
    expect(page.locator("#summary")).to_contain_text("Their paths part at approve")
    expect(page.locator(".pair[open] h3")).to_have_text(["Event taken", "Prompt 1", "Reply 1", "Events sent"])
    expect(page.locator(".pair[open] del").first).to_contain_text("pens")
    expect(page.locator("#result td")).to_have_text(['"small"', f'"large: {len(HOSTILE)}"'])
    page.locator(".pair summary", has_text="approve").click()
    expect(page.locator(".pair[open]").last).to_contain_text("Took LargeEvent")
    page.locator("#language").click()
    expect(page.locator("#summary")).to_contain_text("两次运行从 read 开始不同")


def test_equal_runs_are_said_to_be_equal(run_on, tmp_path):
    page = draw([run_on("pens"), run_on("pens").id], tmp_path / "both.html").read_text()
    assert "Every step is the same" in page
    assert "They ended alike." in page
    with pytest.raises(UsageError, match="two runs, not 1"):
        draw([run_on("pens")], tmp_path / "one.html")


def test_the_command_that_a_step_shows_reruns_from_it(run_on, visit, tmp_path, capsys):
    failed = run_on("")
    page = visit(draw(failed, tmp_path / "run.html"))
    page.locator(".timeline summary", has_text="check").click()
    words = shlex.split(page.locator(".command:visible").inner_text())
    assert words[:3] == ["python", "-m", "workflows.review"]
    assert review_command(words[3:]) == 1
    assert "ZeroDivisionError" in capsys.readouterr().out

    assert review_command([*words[3:], "--set", "count=50", "--flow", str(tmp_path / "again.html")]) == 0
    assert "result: large: 50" in capsys.readouterr().out
    assert open_store().runs.summaries()[0].tokens == 0
    page = visit(tmp_path / "again.html")
    expect(page.locator(".timeline summary", has_text="From the record")).to_contain_text("read")
    expect(page.locator(".linked")).to_contain_text(failed.id)
