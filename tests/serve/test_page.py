import json
import re
import time
from typing import get_args

from playwright.sync_api import expect

from tests.serve.browsing import LONG, MARKUP, aim_at, button, click, poll, type_into
from tests.serve.servers import ROOT, unique
from workflows.engine.request import AdjustmentName


def approval_in(events):
    return next(event["id"] for event in events if event["type"] == "approval")


def test_fields_fill_with_their_spans_lit_and_the_run_opens(server, visit, ana):
    page, gate = visit(ana), unique()
    type_into(page.locator("#text"), f"😀 {MARKUP} hold:{gate} 岳阳市洞庭湖")
    click(page, "Extract")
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
    type_into(page.locator("#text"), f"hold:{gate} 岳阳市洞庭湖")
    click(page, "Extract")
    expect(page.locator("#result mark")).to_be_visible()
    click(page, "Stop")
    server.wait_for(f"stopped {gate}")
    expect(page.locator("#result")).to_have_text("Stopped.")


def test_in_chinese_on_a_phone_a_reply_streams_and_its_ticket_is_confirmed(server, visit, ana):
    page, gate = visit(ana, "#chat", locale="zh-CN", viewport={"width": 360, "height": 700}), unique()
    type_into(page.locator("#message"), f"{MARKUP} hold:{gate} late")
    page.press("#message", "Enter")
    expect(page.locator(".bubble:not(.own)")).to_contain_text("很抱歉。")
    server.release(gate)
    expect(page.get_by_label("标题").first).to_have_value("台灯迟迟未到")
    page.reload()
    type_into(page.locator(".log").get_by_label("紧急程度"), "5")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    click(page, "确认")
    expect(page.locator("#tickets")).to_contain_text("物流 · 紧急程度 5")
    expect(page.locator(".bubble:not(.own)")).to_contain_text("<b>稍等</b>")
    click(page, "English")
    expect(page.locator("#tickets")).to_contain_text("Shipping · Urgency 5")


def test_a_supervisor_refuses_a_call_and_its_user_sees_that(server, visit, ana, boss):
    asking, deciding = visit(ana, "#chat"), visit(boss, "#approvals")
    type_into(asking.locator("#message"), f"!refund {(order := unique())}")
    click(asking, "Send")
    expect(asking.locator(".log")).to_contain_text("Waiting for approval by: supervisor")
    card = deciding.locator(".approval", has_text=ana.name)
    expect(card.get_by_label("order_id")).to_have_value(order)
    type_into(card.get_by_label("Reason"), "Too old")
    for key in ("Backspace", "Backspace", "Backspace", "l", "a", "t", "e", "Enter"):
        deciding.keyboard.press(key)
    expect(card.get_by_label("Reason")).to_have_value("Too late")
    deciding.keyboard.press("Shift+Tab")
    expect(button(card, "Refuse")).to_be_focused()
    expect(button(card, "Refuse")).to_be_enabled()
    deciding.keyboard.press("Space")
    expect(asking.locator(".call .chip")).to_have_text("Refused")
    assert f"refund {order}" not in server.ledger()


def test_a_call_that_someone_else_decides_leaves_the_next_card_where_it_is(server, visit, ana, boss):
    first, second = unique(), unique()
    approvals = [approval_in(ana.chat(f"!refund {order}")) for order in (first, second)]
    page = visit(boss, "#approvals")
    cards = [page.locator(f'.approval[data-id="{id}"]') for id in approvals]
    pointer, before = aim_at(button(cards[0], "Approve")), cards[1].bounding_box()
    boss.post(f"/v1/approvals/{approvals[0]}", json={"approved": False}).raise_for_status()
    poll(page)
    expect(cards[0]).to_contain_text("No longer waiting")
    assert cards[1].bounding_box() == before
    page.mouse.click(*pointer)
    type_into(cards[1].get_by_label("order_id"), f"{second}b")
    button(cards[1], "Approve").dblclick()
    expect(cards[1].locator(".chip")).to_have_text("Done")
    assert [line for line in server.ledger() if first in line or second in line] == [f"refund {second}b"]


def test_a_button_that_has_just_moved_takes_no_click(server, visit, ana, boss):
    id = approval_in(ana.chat(f"!refund {(order := unique())}"))
    page = visit(boss, "#approvals")
    card = page.locator(f'.approval[data-id="{id}"]')
    x, y = aim_at(button(card, "Approve"))
    page.clock.install()
    page.clock.pause_at(time.time() + 3600)
    card.evaluate("card => card.prepend(Object.assign(document.createElement('p'), {textContent: 'A new line'}))")
    moved = button(card, "Approve").bounding_box()
    page.mouse.click(x, moved["y"] + 5)
    assert moved["y"] > y
    page.clock.resume()
    click(card, "Refuse")
    expect(card.locator(".chip")).to_have_text("Refused")
    assert f"refund {order}" not in server.ledger()


def test_a_long_number_passes_through_a_schema_a_result_a_call_and_its_form(server, visit, ana):
    page = visit(ana)
    type_into(page.locator("#text"), f"Account {LONG}")
    page.select_option("#schema", "own")
    type_into(page.locator("#own-schema"), json.dumps({"properties": {"account": {"const": LONG}}}))
    click(page, "Extract")
    expect(page.locator("#view-extract .chip")).to_have_text("Valid")
    expect(page.locator("#result .fields td").first).to_have_text(str(LONG))

    page.get_by_role("link", name="Chat").click()
    type_into(page.locator("#message"), f"!pay {LONG}")
    page.keyboard.press("Enter")
    expect(page.locator(".call .meta")).to_have_text(f"order_id: {LONG}")
    field = page.locator(".log").get_by_label("order_id")
    expect(field).to_have_value(str(LONG))
    field.press("End")
    field.press("Backspace")
    field.press("3")
    click(page.locator(".log"), "Confirm")
    server.wait_for(f"pay {str(LONG)[:-1]}3")


def test_signing_in_asking_and_being_revoked(server, visit, ana):
    page = visit(None, "#ask")
    type_into(page.locator("#key"), "tenon_wrong")
    click(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("not known")
    type_into(page.locator("#key"), ana.key)
    click(page, "Sign in")
    type_into(page.locator("#question"), "试用期可以请年假吗？")
    click(page, "Ask")
    expect(page.locator("figure").first).to_contain_text(re.compile("不得请年假.*休假制度.md · 第一条"))
    server.store.keys.revoke(ana.key.split("_")[1])
    expect(page.locator("#key")).to_be_visible()


def test_the_apis_documentation_needs_no_network(visit):
    expect(visit(None, "docs").get_by_text("/v1/chat/stream")).to_be_visible()


def test_every_word_that_the_page_uses_has_both_languages():
    page = ROOT / "workflows/serve/page"
    scripts = "".join(file.read_text("utf-8") for file in page.rglob("*.js"))
    words = re.findall(r'^  "?([\w.]+)"?: \[\s*"[^"]+",\s*"[^"]+",?\s*\]', scripts, re.M)
    assert [word for word in words if words.count(word) > 1] == []
    used = set(re.findall(r'(?:\b(?:t|chip|empty|word)\(|\b(?:hint|label|word): )"([\w.]+)"', scripts))
    used |= {f"adjustment_{rule}" for rule in get_args(AdjustmentName)}
    assert len(used) > 50 and used - set(words) == set()
