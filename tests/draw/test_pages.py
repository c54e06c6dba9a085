"""Workflows and runs, in Chromium with no network."""

import re
from contextlib import nullcontext

import pytest
from playwright.sync_api import expect

from tests.documents.samples import text_page, write_pdf
from tests.draw.runs import Ticket, agent_run, ask_run, dumps, eventful_turn, extraction_run, long_reply_run, recorded
from tests.draw.samples import HOSTILE, Answer, Draft, Letter, Question, ten_parallel_steps
from workflows import Workflow, step
from workflows.core.graph import Edge, EventField, Graph, Node
from workflows.core.records import Adjustment, ExtractionRecord
from workflows.core.span import Span
from workflows.core.sync import run_sync
from workflows.core.trace import ActionRecord, ErrorRecord, EventRecord, ModelCall, StepRecord
from workflows.draw import draw
from workflows.events import StartEvent, StopEvent
from workflows.extract import ExtractionError, StructuredOutputWorkflow, extract
from workflows.llm import ScriptedLLM
from workflows.llm.backend import Reply
from workflows.review import replay
from workflows.runs import RunRecord, last_run, recent, record, recording


@pytest.fixture
def show(visit, tmp_path):
    return lambda subject, scheme="light": visit(draw(subject, tmp_path / "page.html"), scheme)


def node(page, name):
    return page.locator(f'[data-node="{name}"]:visible')


def background(page):
    return page.evaluate("getComputedStyle(document.documentElement).backgroundColor")


def test_a_click_shows_a_docstring_or_fields(show):
    page = show(Letter)
    card = page.locator("[data-about]:visible")
    expect(card).to_have_count(0)
    node(page, "write").click()
    expect(card).to_contain_text("Write the letter, or correct it.")
    expect(card.locator(".ends > div").last).to_contain_text(re.compile(r"Comes out\s+Draft\s+text\s*str"))
    node(page, "Answer").press("Enter")
    expect(card).to_contain_text("approved")
    page.keyboard.press("Escape")
    expect(card).to_have_count(0)
    expect(page.locator(".edge.back")).to_have_count(2)
    expect(page.locator(".edge.wait")).to_have_count(4)


def test_ten_parallel_steps_can_be_read_and_zoomed(show):
    page = show(recorded(ten_parallel_steps()))
    label = node(page, "check_the_section_9").locator("> text")
    height = label.bounding_box()["height"]
    assert height >= 12 and page.locator(".viewport").evaluate("one => one.scrollWidth == one.clientWidth")
    page.get_by_label("Zoom in").click()
    page.keyboard.press("+")
    assert label.bounding_box()["height"] > 1.4 * height
    page.keyboard.press("0")
    assert label.bounding_box()["height"] == pytest.approx(height, abs=1)
    node(page, "check_the_section_9").click()
    card = page.locator("[data-about]:visible")
    expect(card.locator(".ends > div")).to_contain_text(
        [re.compile("Goes in.*Section9.*words9", re.S), re.compile("Comes out.*Draft.*WORDS9", re.S)]
    )


def test_labels_fit_their_boxes(show):
    class 流程(Workflow):
        @step
        async def 检查订单是否已经发货(self, ev: StartEvent) -> StopEvent: ...

    for shape in show(流程).locator(".node").all():
        assert shape.locator("text").bounding_box()["width"] < shape.locator("rect").bounding_box()["width"]


def test_light_and_dark_follow_the_system_and_the_button(show):
    light, dark = show(Letter), show(Letter, "dark")
    colours = background(light), background(dark)
    assert colours == ("rgb(245, 246, 249)", "rgb(16, 18, 24)")
    for page in (light, dark):
        page.locator("#theme").click()
    assert (background(dark), background(light)) == colours


@pytest.mark.parametrize(("words", "scheme"), [("外壳裂了", "light"), (HOSTILE, "dark")])
def test_a_corrected_extraction(show, words, scheme):
    page = show(extraction_run(words).id, scheme)
    expect(page.locator(".verdict")).to_contain_text("1 rejected attempt")
    expect(page.locator("mark")).to_have_text(["成都市", words])
    expect(page.locator("#attempts .errors")).to_contain_text("/urgency")
    expect(page.locator("#attempts del, #attempts ins")).to_have_text(["9", "4"])
    expect(node(page, "generate_json").locator(".count")).to_have_text("×2")
    page.locator("mark").first.hover()
    expect(page.locator("tr.lit")).to_contain_text("/city")

    node(page, "GenerationRequestedEvent").click()
    retry = page.locator(".timeline > .chosen").last
    retry.locator("summary").first.click()
    expect(retry.locator(".message", has_text="user").last).to_contain_text("/urgency")
    expect(retry.locator(".reply .code")).to_have_text(dumps({"city": "成都市", "note": words, "urgency": 4}))


def test_a_failed_extraction(show):
    page = show(extraction_run(HOSTILE, urgencies=(9, 7, 7)))
    expect(page.locator(".verdict.low")).to_contain_text("No valid result after 3 attempts")
    expect(page.locator(".source")).to_contain_text(HOSTILE)
    expect(page.locator(".attempt")).to_contain_text(["Closest", "changes from attempt 1", "the same as attempt 2"])
    expect(page.locator(".node.unreached")).to_have_text("StopEvent")
    expect(page.locator(".node.failed > text")).to_have_text("validate_json")
    expect(page.locator(".timeline > .low > summary code")).to_have_text(["validate_json"] * 3)


def test_a_long_documents_attempts_are_its_merged_replies(show):
    seen = []

    def once(value, text):
        seen.append(value)
        if len(seen) == 1:
            raise ValueError("look again")

    llm = ScriptedLLM(lambda messages: '{"city": null}', context_window=1000)
    run = recorded(StructuredOutputWorkflow("city", llm=llm, validators=[once]), text="Nothing here. " * 600)
    assert len(run.steps[1].calls) > 2
    expect(show(run).locator(".attempt .pill")).to_have_text(["Rejected", "Accepted"])


def test_a_result_or_an_error_that_was_not_recorded(show):
    reply = {"city": "成都市", "note": "裂了", "urgency": 9}
    with pytest.raises(ExtractionError) as raised:
        extract("成都市 裂了", Ticket, llm=ScriptedLLM([dumps(reply)]), max_attempts=1)
    expect(show(raised.value).locator(".attempt .errors")).to_contain_text("/urgency")
    result = extract("成都市 裂了", Ticket, llm=ScriptedLLM([dumps(reply | {"urgency": 1})]))
    expect(show(result).locator("mark")).to_have_text(["成都市", "裂了"])


def test_a_run_kept_without_text_still_has_its_path_and_times(show):
    page = show(extraction_run(keep_text=False))
    expect(page.locator(".timeline > details")).to_have_count(6)
    expect(page.locator("main")).to_contain_text("without its text")
    assert "成都" not in page.content()


def test_a_users_workflow_that_waited_for_a_person(show):
    async def converse(workflow):
        handler = workflow.run()
        async for event in handler.stream_events():
            if isinstance(event, Question):
                handler.ctx.send_event(Answer(approved=True))
        await handler

    workflow = record(Letter())
    run_sync(converse(workflow))
    page = show(last_run(workflow))
    expect(page.locator(".step .count")).to_have_text(["×2", "×2", "×1"])
    expect(page.locator(".unreached")).to_have_count(0)
    expect(page.locator("#attempts")).to_contain_text("too casual")


def test_a_step_that_raised(show):
    class Breaks(Workflow):
        @step
        async def first(self, ev: StartEvent) -> Draft:
            raise KeyError("no such 订单")

        @step
        async def last(self, ev: Draft) -> StopEvent: ...

    with pytest.raises(KeyError):
        recorded(Breaks())
    page = show(last_run())
    expect(page.locator(".verdict")).to_have_text("Failed in first KeyError: 'no such 订单'")
    expect(page.locator(".node.failed")).to_contain_text("first")


def test_an_agents_calls_with_their_verdicts(show):
    page = show(agent_run(HOSTILE))
    calls = page.locator("#calls .attempt")
    expect(page.locator(".verdict")).to_have_text("Waiting for approval refund")
    expect(calls.locator(".pill")).to_have_text(["Done", "Failed", "Waiting"])
    expect(calls.first.locator(".code")).to_have_text(
        [dumps({"order": HOSTILE}), dumps({"order": HOSTILE, "total": 329})]
    )
    expect(calls.nth(1)).to_contain_text("The carrier does not know")
    expect(node(page, "fill_output")).to_have_count(0)
    page.get_by_label("all steps").check()
    expect(node(page, "fill_output")).to_have_count(1)


@pytest.mark.parametrize("keep_text", [True, False])
def test_each_verdict_of_a_turn_and_the_links_between_its_runs(show, keep_text):
    first, second = eventful_turn(keep_text)
    recent._runs.clear()  # As in another process.
    page = show(first)
    expect(page.locator(".verdict")).to_have_text("Paused here for approval refund")
    expect(page.locator("#unused .pill")).to_have_text(["Unparseable call", "Claim withheld"])
    expect(page.locator(".node:visible", has=page.locator(".rejections"))).to_contain_text("think")
    page.get_by_role("link", name=second).press("Enter")
    expect(page.locator("header")).to_contain_text(second)
    verdicts = ["Failed", "Timed out", "Tried 2 times", "Done", "Fallback for track", "Done", "Edited"]
    expect(page.locator("#calls .pill")).to_have_text(verdicts)
    if keep_text:
        expect(page.locator("#calls")).to_contain_text("amount: 399 → 200")
        expect(page.locator("#result")).to_contain_text("请退款")
    page.keyboard.press("Enter")
    page.locator("#language").click()
    expect(page.locator(".verdict")).to_have_text("曾在此暂停，等待审批 refund")
    assert show(second).get_by_role("link", name=first).count() == 1


def test_a_long_reply_is_folded_around_its_rejected_field(show):
    page = show(long_reply_run())
    first, second = page.locator(".attempt .code").all()
    expect(first.locator(".rejected")).to_have_text("-1")
    expect(second.locator("del, ins")).to_have_text(["-1", "70"])
    assert len(first.inner_text()) < 250 and len(second.inner_text()) < 250
    second.locator("summary").first.press("Enter")
    assert "part 12" in second.inner_text()


def test_a_recorded_pdf_keeps_its_pages_and_replays(show, tmp_path):
    write_pdf(file := tmp_path / "a.pdf", text_page("A cover"), text_page("Sent to Oslo"))
    with recording():
        result = extract(file, "city:verbatim", llm=ScriptedLLM(['{"city": "Oslo"}']))
    expect(show(result.run_id).locator(".source .page")).to_have_text("p. 2")
    assert replay(last_run()).departures == []


def test_an_answer_with_its_quote(show, tmp_path):
    page = show(ask_run(tmp_path, HOSTILE))
    expect(page.locator("blockquote").first).to_contain_text("住宿费每晚不得超过500元")
    expect(page.locator("blockquote").first).to_contain_text("差旅.txt · 第二条")
    expect(page.locator("#result")).to_contain_text(HOSTILE)
    expect(page.locator("#attempts del, #attempts ins")).to_have_text(["800", "500"])


def test_markup_in_every_string_of_a_run_stays_text(show):
    x, y = HOSTILE, HOSTILE + " event"
    error = ErrorRecord(type=x, message=x, traceback=x)
    event = EventRecord(name=y, data={x: [{x: x}], "invalid_text": x, "errors": x, "error_message": x})
    calls = [{"name": x, "arguments": {x: x}}]
    messages = [{"role": x, "content": x, "calls": calls}] * 5
    call = ModelCall(messages=messages, reply=x, logprobs=[(0, 9, -2)], tool_calls=calls, tools=[x], model=x, finish=x)
    action = ActionRecord(name=x, arguments=x, result=x, error=error)
    failed = StepRecord(
        name=x, status="failed", input=event, outputs=[event], error=error, calls=[call], actions=[action]
    )
    fields = [EventField(name=x, type=x, description=x)]
    nodes = [Node(name=x, kind="step", doc=f"`{x}` {x}"), Node(name=y, kind="event", fields=fields)]
    graph = Graph(name=x, doc=x, nodes=nodes, edges=[Edge(source=y, target=x)])
    named = dict.fromkeys(("id", "workflow", "user", "resumed_from", "result"), x)
    events = {"input": event, "streamed": [event], "received": [event]}
    page = show(RunRecord(status="failed", graph=graph, steps=[failed], error=error, options={x: x}, **named, **events))
    expect(page).to_have_title(f"{x} · Tenon")
    expect(page.locator(".node.step > text")).to_have_text(x)
    expect(page.locator("script")).to_have_count(1)
    page.locator(".node.step").press("Enter")
    expect(page.locator("[data-about]:visible code").first).to_have_text(x)


@pytest.mark.parametrize("is_recorded", [True, False])
def test_adjustments_pages_and_values_without_a_source(show, is_recorded):
    change = Adjustment(pointer="/kind", rule="correct_prior", old=HOSTILE, old_confidence=0.6)
    reply = Reply(text=dumps({"kind": "b", "total": "7.3万", "stars": 4}), adjustments=[change])
    with recording() if is_recorded else nullcontext():
        result = extract("合计7.3万元", "kind:a|b, total:quoted[decimal], stars:int", llm=ScriptedLLM([reply]))
    page = show(result)
    expect(page.locator(".extraction .adjustments td")).to_have_text(["/kind", dumps(HOSTILE), "60%", "correct_prior"])
    expect(page.locator(".fields tr", has_text="/stars")).to_contain_text("no source")
    expect(page.locator("mark")).to_have_text("7.3万")


def test_a_result_says_which_page_and_how_much_was_read(show):
    sources = {"/a": Span(2, 4, "cd", page=7)}
    page = show(ExtractionRecord(value={"a": "cd"}, text="abcd" * 25, sources=sources, read=[(0, 20), (10, 30)]))
    expect(page.locator("main")).to_contain_text("page 7, 2–4")
    expect(page.locator("main")).to_contain_text("shown 30 of the text's 100 characters")
