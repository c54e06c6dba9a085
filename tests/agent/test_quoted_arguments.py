"""The model quotes an amount or a date, and the tool, the approver and the check for repeats get its value."""

import json
from datetime import date, timedelta
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import BaseModel, Field

from tests.agent.script import ANA, BOSS, agent_of, call, told, verdicts
from workflows.agent import ToolError, tool
from workflows.schemas import Quoted

APPROVED = {"approver": lambda request: request.approve(BOSS)}


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    @tool(approvers=["supervisor"])
    def pay(amount: Annotated[Quoted[Decimal], Field(gt=0, le=10**5)], due: Quoted[date] | None = None) -> None:
        paid.append((amount, due))

    return pay


@pytest.mark.parametrize(
    ("message", "amount", "due", "expected"),
    [
        ("Pay 717,97 EUR by 19 April 2014.", "717,97", "19 April 2014", ("717.97", "2014-04-19")),
        ("请在2024年3月5日前支付7.3万港元。", "7.3万港元", "2024年3月5日", ("73000", "2024-03-05")),
        ("Pay $1,250 by 19 April 2014.", 1250, "2014-04-19", ("1250", "2014-04-19")),
    ],
)
async def test_the_approver_and_the_tool_get_the_value(pay, paid, message, amount, due, expected):
    agent = agent_of([pay], call("pay", amount=amount, due=due), "Ok.")
    paused = await agent.run(message=message, user=ANA)
    assert agent.llm.requests[0].tools[0].parameters["properties"]["amount"]["type"] == "string"
    [request] = await agent.pending(BOSS)
    assert tuple(request.arguments.values()) == expected
    await agent.respond(request.approve(BOSS))
    assert (await agent.resume(paused.id, user=ANA)).status == "done"
    assert paid == [(Decimal(expected[0]), date.fromisoformat(expected[1]))]


async def test_other_words_for_the_same_amount_are_a_repeat(pay):
    calls = [call("pay", amount=words) for words in ("$1,250.00", "1.25 thousand", "1250")]
    agent = agent_of([pay], calls[0] + calls[1], calls[2], "Ok.")
    assert verdicts(await agent.run(message="Pay $1,250.00, or 1.25 thousand.", user=ANA)) == ["waiting", "repeat"]
    assert verdicts(await agent.run(message="Please pay the 1250.", user=ANA)) == ["already_requested"]


@pytest.mark.parametrize(
    ("message", "arguments", "cause", "hint"),
    [
        ("Pay 20 by 03/04/2021.", {"amount": "20", "due": "03/04/2021"}, "ambiguous", "2021-04-03"),
        ("Pay 20 by 03/04/2021.", {"amount": "20", "due": "2021-03-04"}, "ambiguous", "2021-04-03"),
        ("1,250", {"amount": "1,250"}, "ambiguous", "1.250"),
        ("请付款20元", {"amount": "200"}, "not_said", "不要猜测"),
        ("Pay 20.", {"amount": 200}, "not_said", "ask the user"),
        ("Pay 5 thousand.", {"amount": "5"}, "invalid", "copy all of it"),
        ("Pay a lot.", {"amount": "a lot"}, "invalid", "cannot be read"),
        ("Pay $2.5m.", {"amount": "$2.5m"}, "invalid", "less than or equal"),
    ],
)
async def test_nothing_is_acted_on_by_guess(pay, paid, message, arguments, cause, hint):
    agent = agent_of([pay], call("pay", **arguments), "Ok.", **APPROVED)
    assert verdicts(await agent.run(message=message, user=ANA)) == [cause]
    assert paid == [] and hint in told(agent)["call_1"]


async def test_tomorrow_counts_only_on_the_day_that_it_was_said(pay, paid, store):
    agent = agent_of([pay], *[call("pay", amount="20", due="tomorrow"), "Ok."] * 2, **APPROVED)
    await agent.run(message="Pay 20 tomorrow.", user=ANA, conversation="c")
    [turn] = store.conversations.load("c", user="ana")
    assert paid == [(20, date.fromisoformat(turn["on"]) + timedelta(1))]
    store.conversations.save("c", [turn | {"on": "2020-01-01"}], user="ana")
    assert verdicts(await agent.run(message="Once more.", user=ANA, conversation="c")) == ["invalid"]


async def test_an_approver_may_set_another_amount(pay, paid):
    agent = agent_of([pay], call("pay", amount="20"), "Ok.", approver=lambda asked: asked.edit(BOSS, {"amount": "7.5"}))
    await agent.run(message="Pay 20.", user=ANA)
    assert paid == [(Decimal("7.5"), None)]


async def test_a_fallback_gets_the_value():
    def spare(shares: int) -> int:
        return shares

    @tool(risk="read", fallback=tool(spare, risk="read"))
    def price(shares: Quoted[int]) -> int:
        raise ToolError("Closed.")

    turn = await agent_of([price], call("price", shares="294.9万股"), "好。").run(message="294.9万股值多少？")
    assert turn.actions[-1].result == 2_949_000


class Payment(BaseModel):
    amount: Quoted[Decimal]
    due: Quoted[date] | None


async def test_a_typed_answer_holds_values_and_no_guess(pay, paid):
    guess, sure = (json.dumps({"amount": "7.3万", "due": due}) for due in ("03/04/2021", None))
    agent = agent_of([], "Ok.", guess, sure, output=Payment, output_to=pay, **APPROVED)
    turn = await agent.run(message="Please pay the 7.3万 by 03/04/2021.", user=ANA)
    assert turn.value == Payment(amount=73_000, due=None) and paid == [(73_000, None)]
