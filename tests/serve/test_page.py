import re

import pytest
from playwright.sync_api import expect

from tests.draw.conftest import browser  # noqa: F401
from tests.serve.servers import ROOT, unique

MARKUP = "<img src=x id=injected onerror=alert(1)>"
expect.set_options(timeout=30_000)


@pytest.fixture
def visit(browser, server):  # noqa: F811
    """Signs in. A request to elsewhere, a script error, a broken policy or an injected element fails the test."""
    contexts, problems = [], []

    def visit(person, tab="", **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("request", lambda request: request.url.startswith((server.url, "data:")) or problems.append(request))
        page.on("console", lambda message: "status of 4" in message.text or problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.goto(f"{server.url}/{tab}")
        if person is not None:
            page.fill("#key", person.key)
            page.press("#key", "Enter")
        return page

    yield visit
    for context in contexts:
        problems += ["an injected element" for frame in context.pages[0].frames if frame.locator("#injected").count()]
        context.close()
    assert problems == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_fields_fill_with_their_spans_lit_and_the_run_opens(server, visit, ana):
    page, gate = visit(ana), unique()
    page.fill("#text", f"😀 {MARKUP} hold:{gate} 岳阳市洞庭湖")
    press(page, "Extract")
    expect(page.locator("#result mark")).to_have_text("岳阳")
    server.release(gate)
    expect(page.locator("#view-extract .chip")).to_have_text("Valid")
    expect(page.locator("#result mark")).to_have_text("岳阳市洞庭湖")
    page.get_by_text("Open the run").click()
    diagram = page.frame_locator("iframe")
    diagram.locator('[data-node="validate_json"]').first.click()
    expect(diagram.locator('[data-about="validate_json"]')).to_be_visible()


def test_stop_ends_the_generation_and_takes_the_preview_away(server, visit, ana):
    page, gate = visit(ana), unique()
    page.fill("#text", f"hold:{gate} 岳阳市洞庭湖")
    press(page, "Extract")
    expect(page.locator("#result mark")).to_be_visible()
    press(page, "Stop")
    server.wait_for(f"stopped {gate}")
    expect(page.locator("#result")).to_have_text("Stopped.")


def test_in_chinese_on_a_phone_a_reply_streams_and_its_ticket_is_confirmed(server, visit, ana):
    page, gate = visit(ana, "#chat", locale="zh-CN", viewport={"width": 360, "height": 700}), unique()
    page.fill("#message", f"{MARKUP} hold:{gate} late")
    page.press("#message", "Enter")
    expect(page.locator(".bubble:not(.own)")).to_contain_text("很抱歉。")
    server.release(gate)
    expect(page.get_by_label("标题").first).to_have_value("台灯迟迟未到")
    page.reload()
    page.locator(".log").get_by_label("紧急程度").fill("5")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    press(page, "确认")
    expect(page.locator("#tickets")).to_contain_text("物流 · 紧急程度 5")
    expect(page.locator(".bubble:not(.own)")).to_contain_text("<b>稍等</b>")
    press(page, "English")
    expect(page.locator("#tickets")).to_contain_text("Shipping · Urgency 5")


def test_a_supervisor_refuses_a_call_and_its_user_sees_that(server, visit, ana, boss):
    asking, deciding = visit(ana, "#chat"), visit(boss, "#approvals")
    asking.fill("#message", f"!refund {(order := unique())}")
    press(asking, "Send")
    expect(asking.locator(".log")).to_contain_text("Waiting for approval by: supervisor")
    card = deciding.locator(".approval", has_text=ana.name)
    expect(card.get_by_label("order_id")).to_have_value(order)
    card.get_by_label("Reason").fill("Too old")
    card.get_by_label("Reason").press("Enter")
    press(card, "Refuse")
    expect(asking.locator(".call .chip")).to_have_text("Refused")
    assert f"refund {order}" not in server.ledger()


def test_a_reviewer_corrects_a_result(server, visit, ana, reviewer):
    ana.extract(f"{ana.name} {MARKUP} from Bergen to Oslo", min_confidence=0.9)
    page = visit(reviewer, "#review")
    page.locator(".list button", has_text=ana.name).click()
    expect(page.locator("#view-review mark")).to_have_text("Oslo")
    page.fill("#value", '{"city": "Paris"}')
    press(page, "Save the correction")
    expect(page.get_by_role("alert")).to_contain_text("not in the text")
    page.fill("#value", '{"city": "Bergen"}')
    press(page, "Save the correction")
    expect(page.locator(".list button", has_text=ana.name)).to_have_count(0)
    assert [item.resolution for item in server.store.review.items(None, user=ana.name)] == [
        {"value": {"city": "Bergen"}}
    ]


def test_signing_in_asking_and_being_revoked(server, visit, ana):
    page = visit(None, "#ask")
    page.fill("#key", "tenon_wrong")
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("not known")
    page.fill("#key", ana.key)
    press(page, "Sign in")
    page.fill("#question", "试用期可以请年假吗？")
    press(page, "Ask")
    expect(page.locator("figure").first).to_contain_text(re.compile("不得请年假.*休假制度.md · 第一条"))
    server.store.keys.revoke(ana.key.split("_")[1])
    expect(page.locator("#key")).to_be_visible()


def test_the_apis_documentation_needs_no_network(visit):
    expect(visit(None, "docs").get_by_text("/v1/chat/stream")).to_be_visible()


def test_every_word_that_the_page_uses_has_both_languages():
    page = ROOT / "workflows/serve/page"
    words = re.findall(r'^  "?([\w.]+)"?: \[\s*"[^"]+",\s*"[^"]+",?\s*\]', (page / "words.js").read_text("utf-8"), re.M)
    scripts = "".join(file.read_text("utf-8") for file in page.glob("*.js"))
    used = set(re.findall(r'(?:\b(?:t|chip|empty|word)\(|\b(?:hint|label|word): )"([\w.]+)"', scripts))
    assert len(used) > 50 and used - set(words) == set()
