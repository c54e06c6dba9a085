"""A user writes again while a call waits, and what the conversation keeps once it is decided."""

import asyncio

import pytest

from tests.agent.script import ANA, BOSS, agent_of, call, told, verdicts
from workflows.agent import GuardedAgent, ToolError, User, tool
from workflows.llm import ScriptedLLM

REFUND = call("refund", order_id="A1")


@pytest.mark.parametrize(
    ("message", "conversation", "line"),
    [("Any news on A1?", "c", "Not requested again: refund("), ("A1 退了吗？", "another", "未重复申请：refund(")],
)
async def test_the_second_call_points_at_the_first_and_one_refund_is_made(shop, message, conversation, line):
    first = await shop.agent(REFUND).run(message="Refund A1", user=ANA, conversation="c")
    agent = shop.agent(call("refund", order_id="A1", amount="10"), REFUND, "Sorry, not yet.", "Ok.")
    second = await agent.run(message=message, user=ANA, conversation=conversation)
    assert verdicts(second) == ["already_requested", "repeat"] and second.waiting == []
    assert second.calls[0].approval_id == first.waiting[0].approval_id and first.id in second.calls[0].reason
    assert second.status == "stopped" and line in second.text and told(agent)[second.calls[0].id]

    [request] = await agent.pending(BOSS)
    await agent.respond(request.approve(BOSS))
    assert (await agent.resume(first.id, user=ANA)).status == "done" and len(shop.refunds) == 1


async def test_a_call_that_is_approved_but_has_not_run_is_not_requested_again(shop):
    agent = shop.agent(REFUND, call("refund", order_id="A1", amount=7), "Ok.")
    await agent.run(message="Refund A1", user=ANA)
    await agent.respond((await agent.pending(BOSS))[0].edit(BOSS, {"amount": 7}))
    assert verdicts(await agent.run(message="Refund A1", user=ANA)) == ["already_requested"]


async def test_a_call_that_runs_while_the_model_repeats_it_is_not_requested_again(shop):
    agent = shop.agent(REFUND, "Ok.")
    first = await agent.run(message="Refund A1", user=ANA, conversation="c")

    async def decided_meanwhile(_):
        await agent.respond((await agent.pending(BOSS))[0].approve(BOSS))
        await agent.resume(first.id, user=ANA)

    second = await shop.agent(REFUND, "Ok.", guards=[decided_meanwhile]).run(message="A1?", user=ANA, conversation="c")
    assert verdicts(second) == ["already_requested"] and len(shop.refunds) == 1


async def test_of_turns_that_begin_together_one_requests_the_call(shop):
    agent = GuardedAgent([shop.refund], llm=ScriptedLLM(lambda messages: "Ok." if len(messages) > 2 else REFUND))
    turns = await asyncio.gather(*(agent.run(message="Refund A1", user=ANA, wait=False) for _ in range(3)))
    assert sorted(verdicts(turn)[0] for turn in turns) == ["already_requested", "already_requested", "waiting"]


@pytest.mark.parametrize("case", ["other user", "other amount", "refused", "expired", "done"])
async def test_what_is_a_new_request(shop, case):
    agent = shop.agent(REFUND, "Ok.", approval_timeout=0.5 if case == "expired" else 3600)
    first = await agent.run(message="Refund A1", user=ANA, conversation="c")
    if case in ("refused", "done"):
        [request] = await agent.pending(BOSS)
        await agent.respond(request.approve(BOSS) if case == "done" else request.refuse(BOSS))
    if case == "done":
        await agent.resume(first.id, user=ANA)
    await asyncio.sleep(0.5 if case == "expired" else 0)
    user = User(id="bo", roles=["agent"]) if case == "other user" else ANA
    again = shop.agent(call("refund", order_id="A1", amount=5 if case == "other amount" else 10))
    assert verdicts(await again.run(message="Refund A1", user=user, conversation="c")) == ["waiting"]


@pytest.mark.parametrize(
    ("message", "reply", "line"),
    [
        ("Please refund A1", "The money is on its way.", "Not done: refund() failed."),
        ("Please refund A1", "Sorry for the wait. Don't worry, the money is on its way.", "Not done: refund() failed."),
        ("请退款", "没有问题，钱未来三天到账。", "未执行：refund() 执行失败。"),
    ],
)
async def test_the_stored_conversation_says_what_was_not_done(store, message, reply, line):
    @tool(approvers=["supervisor"])
    def refund() -> None:
        raise ToolError("The bank declined it.")

    agent = agent_of([refund], call("refund"), reply)
    paused = await agent.run(message=message, user=ANA, conversation="c")
    await agent.respond((await agent.pending(BOSS))[0].approve(BOSS))
    turn = await agent.resume(paused.id, user=ANA)
    [stored] = store.conversations.load("c", user="ana")
    assert stored["answer"] == turn.text == f"{reply}\n\n{line}"
