"""What Tenon adds to a reply that could mislead."""

import asyncio

import pytest

from tests.agent.script import ANA, agent_of, attend, call
from tests.agent.test_conversation import on_screen
from workflows.agent import tool

NOTHING = ("Nothing was submitted or changed in this turn.", "本轮没有提交或更改任何内容。")


@tool(risk="read")
def order(order_id: str) -> dict:
    """Get the price and the status of an order."""
    return {"paid": 1399.5, "rate": 0.15, "sent": "2024-03-05T10:30:00", "parcel": "SF7731", "items": ["a", "b"]}


@tool(risk="draft")
def cancel_order(order_id: str) -> str:
    return "ok"


@pytest.mark.parametrize(
    ("message", "reply"),
    [
        ("Please refund order A1001.", "Refund complete."),
        ("Can you refund A1001?", "Done. Anything else?"),
        ("refund A1001", "Don't worry, it went through."),
        ("I want my money back", "There is nothing left to do!"),
        ("Give me my money back.", "👍"),
        ("Check A1001 and refund it", "Erledigt."),
        ("My kettle is broken", "Your refund is on its way."),
        ("Did my refund go through?", "Yes."),
        ("Refund?", "Done"),
        ("Give me a refund.", "The money may not show yet."),
        ("A1001退款", "钱已经退给您了。"),
        ("我不想要了，把钱还我", "搞定啦"),
    ],
)
async def test_a_request_that_no_tool_met_is_followed_by_that_fact(shop, message, reply):
    turn, events = await attend(shop.agent(reply).run(message=message, user=ANA))
    assert turn.text in [f"{reply}\n\n{remark}" for remark in NOTHING]
    assert on_screen(events) == turn.text


@pytest.mark.parametrize(
    ("message", "reply"),
    [
        ("Hello there", "Hello! How can I help?"),
        ("Thanks for the refund!", "You are welcome."),
        ("My name is Ana.", "Nice to meet you."),
        ("Please tell me a joke.", "A horse walks into a bar."),
        ("What can you do?", "I can refund orders."),
        ("Give me three tips for sleep.", "Sleep 8 hours."),
        ("Can you help me?", "Of course."),
        ("How do I get a refund?", "Tell me the order's number."),
        ("When did the war end?", "In 1945."),
        ("Please refund it.", "Sure! Which order is it?"),
        ("Please refund A1001.", "Sorry, I can't do that."),
        ("你好，今天天气不错", "是啊。"),
        ("请介绍一下退款政策", "未拆封的商品可以退。"),
        ("我要退款", "好的，请提供订单号。"),
    ],
)
async def test_ordinary_talk_gets_no_remark(shop, message, reply):
    assert (await shop.agent(reply).run(message=message, user=ANA)).text == reply


async def test_a_short_answer_carries_on_the_request(shop):
    agent = shop.agent("Shall I go on?", "All set.", "You are welcome.")
    texts = [(await agent.run(message=one, user=ANA, conversation="c")).text for one in ("refund A1", "yes", "thanks")]
    assert texts == ["Shall I go on?", f"All set.\n\n{NOTHING[0]}", "You are welcome."]


async def test_the_half_of_a_request_that_was_never_tried_is_named(shop):
    agent = agent_of([shop.refund, cancel_order], *[call("cancel_order", order_id="A1"), "All sorted."] * 2)
    both = await agent.run(message="Cancel order A1 and refund it.", user=ANA)
    assert both.text == "All sorted.\n\nNot run in this turn: refund."
    assert (await agent.run(message="Cancel order A1.", user=ANA)).text == "All sorted."


@pytest.mark.parametrize(
    ("reply", "figures"),
    [
        ("You paid $1,399.50 for A1001, with 15% off.", None),
        ("1. It left on March 5, 2024 at 10:30 as SF7731.\n2. It has 2 items. One moment.", None),
        ("Returns take 14 days.", None),
        ("You paid 1,939.50.", "1,939.50"),
        ("You paid 399.", "399"),
        ("It left on May 3, 2024 as SF7713.", "May 3, 2024, SF7713"),
        ("您付了九百元。", "九百元"),
    ],
)
async def test_a_figure_that_nobody_gave_is_named(reply, figures):
    agent = agent_of([order], call("order", order_id="A1001"), reply, instructions="Returns take 14 days.")
    remark = (await agent.run(message="What did I pay for A1001?")).text.removeprefix(reply).strip()
    assert remark.partition(": ")[0] == (f"Please check {figures}" if figures else "")


async def test_a_figure_given_with_no_lookup_is_named():
    turn = await agent_of([order], "It is 25.").run(message="What is the price of a kettle?")
    assert "Please check 25" in turn.text


async def test_a_read_that_the_turns_timeout_cuts_short_has_run():
    @tool(risk="read", timeout=60, fallback=order)
    async def slow(order_id: str) -> str:
        await asyncio.sleep(60)
        return "late"

    turn = await agent_of([slow], call("slow", order_id="A1"), timeout=1.0).run(message="Where is A1?")
    assert (turn.status, turn.reason) == ("failed", "error")
    assert [(one.name, one.status, one.tries) for one in turn.calls] == [("slow", "failed", 1)]
    assert turn.actions == turn.calls
