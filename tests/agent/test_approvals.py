import asyncio
import json

import pytest

from tests.agent.script import ANA, BOSS, agent_of, attend, call, told, verdicts
from workflows import Context
from workflows.agent import (
    ApprovalError,
    ApprovalRequiredEvent,
    ApprovalResponseEvent,
    ResponseRejectedEvent,
    ToolResultEvent,
    User,
    tool,
)
from workflows.agent.events import ActEvent, ReadEvent
from workflows.core.errors import UsageError
from workflows.events import HumanResponseEvent, InputRequiredEvent
from workflows.runs.errors import NotFoundError
from workflows.schemas import Verbatim

A1, A2 = call("refund", order_id="A1"), call("refund", order_id="A2")
ASKED = {"message": "refund A1 and A2", "user": ANA}


def rejections(events):
    return [event.reason for event in events if isinstance(event, ResponseRejectedEvent)]


async def test_an_approver_lets_one_call_run(shop):
    def respond(request):
        assert isinstance(request, InputRequiredEvent) and shop.refunds == []
        assert request.prefix == 'Approve refund(order_id="A1", amount=10)? '
        return [request.approve(BOSS)]

    turn, _ = await attend(shop.agent(A1, "I have refunded it.").run(**ASKED), respond)
    assert (turn.status, turn.text, turn.actions[0].answered_by) == ("done", "I have refunded it.", "boss")
    assert shop.refunds == [("A1", 10, "ana")]


async def test_a_refusal_stands_and_cannot_be_asked_again(shop):
    agent = shop.agent(A1, A1, "It was refused.")
    turn, _ = await attend(
        agent.run(**ASKED), lambda request: [request.refuse(BOSS, "Too late."), request.approve(BOSS)]
    )
    assert (turn.status, turn.reason, verdicts(turn), shop.refunds) == (
        "stopped",
        "refused",
        ["refused", "repeat_failed"],
        [],
    )
    assert "Too late." in told(agent)["call_1"]


async def test_wrong_answers_are_turned_away_and_leave_the_request_open(shop):
    other = await shop.agent(A2).run(**ASKED)

    def respond(request):
        return [
            request.approve(ANA),
            request.refuse(User(id="boss")),
            HumanResponseEvent(response="yes", approval_id=request.approval_id),
            ApprovalResponseEvent(approval_id="made-up", approved=True, by=BOSS),
            ApprovalResponseEvent(approval_id=other.waiting[0].approval_id, approved=True, by=BOSS),
            request.edit(BOSS, {"amount": "lots"}),
            request.edit(BOSS, {"user": {"id": "boss"}}),
            request.edit(BOSS, {"order_id": "Z9"}),
            request.edit(BOSS, {"amount": 4}),
        ]

    agent = shop.agent(A1, "Ok.")
    turn, events = await attend(agent.run(**ASKED), respond)
    assert len(rejections(events)) == 8 and "Only supervisor" in rejections(events)[0]
    assert shop.refunds == [("A1", 4, "ana")] and turn.actions[0].arguments == {"order_id": "A1", "amount": 4}
    assert "amount=4" in told(agent)["call_1"]
    assert [request.turn for request in await agent.pending(BOSS)] == [other.id]


async def test_an_answer_is_used_once(shop):
    seen = []

    def respond(request):
        seen.append(request.approve(BOSS))
        return [seen[0], seen[0], *([request.refuse(BOSS)] if len(seen) > 1 else [])]

    agent = shop.agent(A1, A2, "One of two.", A1, "No.")
    first, _ = await attend(agent.run(**ASKED, conversation="c"), respond)
    second, _ = await attend(agent.run(**ASKED, conversation="c"), respond)
    assert (verdicts(first), verdicts(second), len(shop.refunds)) == (["done", "refused"], ["refused"], 1)
    assert first.text == 'One of two.\n\nNot done: refund(order_id="A2", amount=10) was refused.'


async def test_parallel_calls_have_their_own_approvals_and_do_not_wait_for_each_other(shop):
    handler, requests = shop.agent(A1 + A2, "Ok.").run(**ASKED), []
    async for event in handler.stream_events():
        if isinstance(event, ApprovalRequiredEvent):
            requests.append(event)
            if len(requests) == 2:
                handler.ctx.send_event(event.approve(BOSS))
        elif isinstance(event, ToolResultEvent) and event.call.status == "done":
            handler.ctx.send_event(requests[0].refuse(BOSS))
    assert verdicts(await handler) == ["refused", "done"]
    assert shop.refunds == [("A2", 10, "ana")]


async def test_guards_run_again_after_an_edit(shop):
    agent = shop.agent(A1, A1, "No.", guards=[lambda call: call.arguments["amount"] <= 100])
    turn, _ = await attend(agent.run(**ASKED), lambda request: [request.edit(BOSS, {"amount": 500})])
    assert (verdicts(turn), shop.refunds) == (["guard", "repeat_failed"], [])


async def test_an_edit_cannot_make_one_call_the_double_of_another(shop):
    agent = shop.agent(A1 + A2, "Ok.", approver=lambda request: request.edit(BOSS, {"order_id": "A2"}))
    assert verdicts(await agent.run(**ASKED)) == ["done", "repeat"]
    assert shop.refunds == [("A2", 10, "ana")]


async def test_a_request_expires(shop):
    agent = shop.agent(A1, "It expired.", approval_timeout=0.5)
    turn, events = await attend(agent.run(**ASKED))
    assert (turn.status, turn.reason, shop.refunds) == ("stopped", "expired", [])
    with pytest.raises(ApprovalError, match="expired"):
        await agent.respond(next(one for one in events if isinstance(one, ApprovalRequiredEvent)).approve(BOSS))


async def test_an_approval_that_is_not_used_in_time_expires(shop, monkeypatch):
    agent = shop.agent(A1, "It expired.")
    turn = await agent.run(**ASKED)
    (request,) = await agent.pending(BOSS)
    await agent.respond(request.approve(BOSS))
    monkeypatch.setattr("time.time", lambda: request.expires_at.timestamp() + 1)
    assert (verdicts(await agent.resume(turn.id, user=ANA)), shop.refunds) == (["expired"], [])


async def test_with_nobody_there_the_turn_pauses_and_says_so(shop):
    turn = await shop.agent(A1 + A2).run(**ASKED)
    assert (turn.status, turn.reason, turn.actions, len(turn.waiting)) == ("stopped", "waiting", [], 2)
    assert turn.text.startswith('Not done yet: refund(order_id="A1", amount=10) needs approval. Should it go ahead?')

    later = shop.agent("Both are done.")
    assert await later.pending(ANA) == []
    first, second = await later.pending(BOSS)
    await later.respond(first.approve(BOSS))
    assert verdicts(await later.resume(turn.id, user="ana")) == ["done", "waiting"]
    await later.respond(second.approve(BOSS))
    with pytest.raises(NotFoundError):
        await later.resume(turn.id, user=BOSS)
    assert (await later.resume(turn.id, user=ANA)).status == "done"
    with pytest.raises(NotFoundError, match="may have finished"):
        await later.resume(turn.id, user=ANA)
    assert [order for order, *_ in shop.refunds] == ["A1", "A2"]


async def test_awaiting_a_run_that_already_waits_pauses_it(shop):
    agent = shop.agent(A1)
    handler = agent.run(**ASKED)
    while not await agent.pending(BOSS):  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    assert (await handler).reason == "waiting"


async def test_a_waiting_run_sees_an_answer_given_elsewhere(shop):
    run, elsewhere = asyncio.ensure_future(shop.agent(A1, "Ok.").run(**ASKED, wait=True)), shop.agent()
    while not (requests := await elsewhere.pending(BOSS)):  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    await elsewhere.respond(requests[0].approve(BOSS))
    assert ((await run).status, len(shop.refunds)) == ("done", 1)


async def test_many_resumes_at_once_act_once(shop):
    agent = shop.agent(A1, *["Ok."] * 6)
    turn = await agent.run(**ASKED)
    await agent.respond((await agent.pending(BOSS))[0].approve(BOSS))
    turns = await asyncio.gather(*(agent.resume(turn.id, user=ANA) for _ in range(6)), return_exceptions=True)
    assert {one.status for one in turns if not isinstance(one, NotFoundError)} == {"done"}
    assert len(shop.refunds) == 1


@pytest.mark.parametrize("change", ["role", "guard", "default", "tool"])
async def test_guards_run_again_after_a_resume(shop, change):
    def refund(order_id: Verbatim, amount: int = 999) -> None:
        shop.refunds.append(amount)

    agent = shop.agent(A1, "No.")
    turn = await agent.run(**ASKED)
    await agent.respond((await agent.pending(BOSS))[0].approve(BOSS))
    changes = {"guard": {"guards": [lambda call: False]}, "default": {"tools": [refund]}, "tool": {"tools": []}}
    user = User(id="ana") if change == "role" else ANA
    turn = await agent.replace(**changes.get(change, {})).resume(turn.id, user=user)
    causes = {"role": "forbidden", "guard": "guard", "default": "changed", "tool": "no_such_tool"}
    assert (verdicts(turn), shop.refunds) == ([causes[change]], [])


async def test_a_saved_context_goes_on_and_a_second_copy_does_not_act_again(shop):
    handler = shop.agent(A1).run(**ASKED)
    async for request in handler.stream_events():
        if isinstance(request, ApprovalRequiredEvent):
            break
    saved = json.dumps(handler.ctx.to_dict())
    await handler.cancel_run()
    for _ in range(2):
        agent = shop.agent("Ok.")
        handler = agent.run(ctx=Context.from_dict(agent, json.loads(saved)))
        handler.ctx.send_event(request.approve(BOSS))
        assert verdicts(await handler) == ["done"]
    assert len(shop.refunds) == 1


@pytest.mark.parametrize("event", [ActEvent, ReadEvent])
async def test_an_internal_event_sent_from_outside_is_no_approval(shop, event):
    handler = shop.agent(A1, "No.").run(**ASKED)
    async for seen in handler.stream_events():
        if isinstance(seen, ApprovalRequiredEvent):
            state = json.loads(await handler.ctx.store.get("turn"))
            handler.ctx.send_event(event(call=state["rounds"][0]["calls"][0]))
    assert (verdicts(await handler), shop.refunds) == (["changed"], [])


async def test_without_approvers_the_caller_alone_confirms():
    sent = []
    agent = agent_of([tool(lambda: sent.append(1), name="send")], call("send"), "Ok.")
    _, events = await attend(agent.run(**ASKED), lambda request: [request.approve(BOSS), request.approve(ANA)])
    assert (len(rejections(events)), sent) == (1, [1])


@pytest.mark.parametrize("approver", [lambda _: True, lambda _: "yes", lambda _: 1, lambda _: None, lambda _: 1 / 0])
async def test_a_callback_that_gives_no_valid_answer_leaves_the_call_waiting(shop, approver):
    turn = await shop.agent(A1, approver=approver).run(**ASKED)
    assert (turn.reason, shop.refunds) == ("waiting", [])


async def test_a_callback_cannot_change_a_call_behind_the_guards(shop):
    async def approver(request):
        request.arguments["amount"] = 999
        return request.approve(BOSS)

    await shop.agent(A1, "Ok.", approver=approver).run(**ASKED)
    assert shop.refunds == [("A1", 10, "ana")]


async def test_waiting_for_a_person_is_not_working_time(shop):
    async def slow(request):
        await asyncio.sleep(1.2)
        return request.approve(BOSS)

    assert (await shop.agent(A1, "Ok.", approver=slow, timeout=1).run(**ASKED)).status == "done"


async def test_a_tool_can_require_an_approver_other_than_its_caller(shop, store):
    senior = User(id="sen", roles=["agent", "supervisor"])
    strict = tool(shop.refund, self_approval=False)
    agent = agent_of([strict], *[call("refund", order_id="A1"), "No."] * 2, approver=lambda request: True)
    paused = await agent.run(message="Refund A1", user=senior)
    [request] = await agent.pending(BOSS)
    assert await agent.pending(senior) == []
    with pytest.raises(ApprovalError, match="somebody else"):
        await agent.respond(request.approve(senior))
    await shop.agent().respond(request.approve(senior))  # Other code, which lacks the rule.
    assert verdicts(await agent.resume(paused.id, user=senior)) == ["changed"] and shop.refunds == []

    paused = await agent.run(message="Refund A1", user=senior)
    await agent.respond((await agent.pending(BOSS))[0].edit(BOSS, {"amount": 7}))
    [done] = (await agent.resume(paused.id, user=senior)).actions
    assert (done.edits, done.replaced, shop.refunds) == ({"amount": 7}, {"amount": 10}, [("A1", 7, "sen")])
    with pytest.raises(UsageError, match="needs approvers"):
        tool(lambda: None, name="pay", self_approval=False)
