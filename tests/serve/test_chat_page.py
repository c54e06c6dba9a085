"""The screens Chat and Runs, driven by real keys and clicks."""

import re

from playwright.sync_api import expect

from tests.serve.browsing import MARKUP, button, click, poll, type_into
from tests.serve.servers import unique, until
from workflows.runs import RunRecord


def say(page, words):
    type_into(page.locator("#message"), words)
    page.keyboard.press("Enter")
    expect(page.locator("article", has_text=words).get_by_role("link")).to_be_visible()


def decide(person, user, waiting=1, **decision):
    """On the oldest of the user's requests."""
    ids = [one["id"] for one in person.read("/v1/approvals") if one["user"] == user.name]
    assert len(ids) == waiting
    person.post(f"/v1/approvals/{ids[0]}", json=decision).raise_for_status()


def test_outcomes_are_told_in_plain_words_and_found_again(server, visit, ana, boss):
    page = visit(ana, "#chat")
    say(page, "!waive A1")
    expect(page.locator(".conversations a")).to_contain_text("Waiting")
    say(page, "unreachable")
    # The page asks for news only while a call waits, so all are made before any is decided.
    for order in ("closed", "B2"):
        ana.chat(f"!waive {order}", ana.read("/v1/conversations")[0])
    decide(boss, ana, waiting=3, approved=True, edits={"amount": 12})
    decide(boss, ana, waiting=2, approved=True)
    decide(boss, ana, approved=False, reason=MARKUP)
    poll(page)
    expect(page.locator(".outcome")).to_have_text(
        [
            f"waive {boss.name} changed it before approving: amount 30 → 12",
            "The assistant could not finish, because its model gave no reply. Nothing was submitted.",
            "waive Not done. It was declined. Reason: The account is closed.",
            f"waive Not done. {boss.name} refused it. Reason: {MARKUP}",
        ]
    )
    before = page.locator(".log").inner_text()
    type_into(page.locator("#message"), "half a thought")
    page.reload()
    expect(page.locator(".log")).to_have_text(before, use_inner_text=True)
    expect(page.locator("#message")).to_have_value("half a thought")

    click(page, "New conversation")
    say(page, "Good morning")
    expect(page.locator("article")).to_have_count(1)
    click(page, "中文")
    type_into(page.get_by_label("搜索对话"), "account")
    expect(page.locator(".conversations a")).to_have_text([re.compile("!waive A1.*已拒绝")])
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".outcome").last).to_contain_text(f"未执行。{boss.name} 拒绝了此操作。")


def test_a_reply_goes_on_through_a_reload_and_stop_ends_one(server, visit, ana):
    page, first, second = visit(ana, "#chat"), unique(), unique()
    type_into(page.locator("#message"), f"hold:{first}")
    with page.expect_request("**/chat/stream") as sent:
        page.keyboard.press("Enter")
    # This server gives a client only two seconds to come back, so a second listener keeps the turn going.
    with ana.streaming("/v1/chat/stream", sent.value.post_data_json, sent.value.headers["idempotency-key"]):
        expect(page.locator(".bubble:not(.own)")).to_contain_text("很抱歉")
        page.reload()
        expect(page.locator(".bubble:not(.own)")).to_contain_text("很抱歉")
    server.release(first)
    expect(page.locator("article", has=page.get_by_role("link"))).to_contain_text("稍等")

    type_into(page.locator("#message"), f"hold:{second}")
    page.keyboard.press("Enter")
    server.wait_for(f"held {second}")
    click(page, "Stop")
    expect(page.locator(".outcome")).to_have_text("Stopped. Nothing was submitted.")
    expect(page.locator("article")).to_have_count(2)
    assert [line for line in server.ledger() if first in line] == [f"held {first}"]


def test_a_supervisor_is_not_offered_their_own_call_and_a_revoked_key_keeps_the_draft(server, visit):
    (senior,) = server.people("supervisor")
    page = visit(senior, "#chat")
    say(page, "!waive A1")
    expect(page.locator(".outcome")).to_contain_text("It must be somebody other than you.")
    expect(page.locator(".log .approval")).to_have_count(0)

    new_key = server.store.keys.add(senior.name, ["supervisor"])[1]
    type_into(page.locator("#message"), "a long draft")
    server.store.keys.revoke(senior.key.split("_")[1])
    until(lambda: senior.get("/v1/me").status_code == 401)
    page.press("#message", "Enter")
    expect(page.locator(".sign-in")).to_contain_text("Your key has been revoked.")
    expect(page.locator("#message")).to_have_value("a long draft")
    type_into(page.locator("#key"), new_key)
    page.keyboard.press("Enter")
    expect(page.locator("#message")).to_have_value("a long draft")
    expect(page.locator("article")).to_have_count(1)


def test_a_failed_request_does_not_look_like_an_empty_list(visit, ana):
    page = visit(ana, "#chat")
    expect(page.locator(".conversations")).to_have_text("No conversations yet.")
    failing = re.compile("/v1/(?!me)")
    page.route(failing, lambda route: route.fulfill(status=429, json={"error": "Too many."}))
    type_into(page.locator("#message"), "Hello")
    page.keyboard.press("Enter")
    expect(page.locator(".talk .problem")).to_contain_text(["back in the box below. Too many."])
    expect(page.locator("#message")).to_have_value("Hello")
    for tab, alert in (
        ("Chat", "tickets could not"),
        ("Approvals", "could not be refreshed"),
        ("Runs", "runs could not"),
    ):
        page.locator("nav").get_by_text(tab).click()
        expect(page.get_by_role("alert").filter(has_text=alert)).to_be_visible()
        expect(page.locator(".empty:visible:not(.log > *)")).to_have_count(0)
    page.unroute(failing)
    poll(page)
    expect(page.get_by_text("You have no runs yet.")).to_be_visible()


def test_runs_are_paged_searched_and_kept_up_to_date(server, visit, ana, boss):
    for number in range(30):
        start = {"name": "StartEvent", "data": {"text": f"旧工单 {number}"}}
        old = RunRecord(id=unique(), workflow="W", user=ana.name, status="done", started_at=number, input=start)
        server.store.runs.save_later(old)
    server.store.flush()
    ana.chat("!waive A1")
    page = visit(ana, "#runs")
    rows = page.locator(".runs tbody tr")
    expect(rows).to_have_count(25)
    expect(rows.first).to_contain_text("Paused")
    button(page, "Older").press("Enter")
    expect(rows).to_have_count(6)
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(rows).to_have_count(25)

    type_into(page.get_by_label("Search inputs"), "waive")
    expect(rows).to_have_count(1)
    decide(boss, ana, approved=False)
    poll(page)
    expect(rows.locator(".chip")).to_have_text(["Stopped", "Resumed"])
    page.locator("#view-runs").get_by_label("Status").select_option("resumed")
    expect(rows).to_have_count(1)
    rows.get_by_role("link").press("Enter")
    click(page, "中文")
    frame = page.frame_locator("iframe")
    expect(frame.locator(".verdict")).to_contain_text("曾在此暂停")
    frame.locator("[data-link]").click()
    expect(frame.locator(".verdict")).to_contain_text("waive 被拒绝")


def test_a_reload_during_a_reply_keeps_the_turns_in_order(server, visit, ana):
    page, name = visit(ana, "#chat"), unique()
    for words in ("First words", "Second words"):
        say(page, words)
    type_into(page.locator("#message"), f"late hold:{name}")
    with page.expect_request("**/chat/stream") as sent:
        page.keyboard.press("Enter")
    with ana.streaming("/v1/chat/stream", sent.value.post_data_json, sent.value.headers["idempotency-key"]):
        server.wait_for(f"held {name}")
        page.reload()
        expect(page.locator(".bubble.own")).to_have_text(["First words", "Second words", f"late hold:{name}"])
        server.release(name)
        expect(button(page, "Confirm")).to_be_in_viewport()

    # A ticket that is made elsewhere appears while nothing waits here.
    click(page, "Refuse")
    expect(page.locator(".conversations a")).to_contain_text("Refused")
    approval = ana.chat("It is late", unique())[-2]
    ana.post(f"/v1/approvals/{approval['id']}", json={"approved": True}).raise_for_status()
    poll(page)
    expect(page.locator(".ticket")).to_have_count(1)


def test_an_approver_learns_what_came_of_a_call_and_the_asker_learns_why(server, visit, ana, bo, boss):
    conversation = unique()
    ids = [ana.chat(f"!waive {order}", conversation)[-2]["id"] for order in ("closed", "A1")]
    page = visit(boss, "#approvals")
    failing, broken = (page.locator(f'.approval[data-id="{id}"]') for id in ids)
    button(failing, "Approve").click()
    expect(failing.locator(".outcome")).to_have_text("Not done. It was declined. Reason: The account is closed.")

    def break_connection(arrives):
        def handle(route):
            if arrives:
                route.fetch()
            route.abort()

        page.route(f"**/v1/approvals/{ids[1]}", handle, times=1)

    type_into(broken.get_by_role("textbox").last, "A loyal customer")
    break_connection(arrives=False)
    button(broken, "Approve").click()
    expect(broken.get_by_role("alert")).to_contain_text("did not arrive, and nothing ran")
    break_connection(arrives=True)
    button(broken, "Approve").click()
    expect(broken.locator(".facts")).to_have_text("Done")
    assert bo.get(f"/v1/approvals/{ids[1]}").status_code == 404

    page = visit(ana, f"#chat/{conversation}")
    expect(page.locator(".outcome").last).to_have_text(f"waive {boss.name} approved it. Reason: A loyal customer")
    expect(page.locator(".conversations a")).to_contain_text("Failed")
