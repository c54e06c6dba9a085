import itertools

import pytest

from tests.agent.script import ANA, BOSS, agent_of, attend, call, told, verdicts
from workflows.agent import GuardedAgent, ToolCallEvent, ToolError, User, tool
from workflows.agent.tools.tool import spec_of
from workflows.llm import ScriptedLLM
from workflows.llm.backend import Reply, ToolCall
from workflows.schemas import Verbatim


@tool(risk="read")
def echo(text: str) -> str:
    return text


@tool(risk="read")
def order(order_id: Verbatim) -> dict:
    if order_id == "X9":
        raise ToolError("No order X9. Is it X8?")
    return {"replaced_by": 'B"2'}


@tool(risk="draft")
def jot(text: str) -> str:
    return "jotted"


async def test_eight_steps_and_then_an_honest_wrap_up():
    llm = ScriptedLLM(call("echo", text=str(number)) for number in itertools.count())
    turn = await GuardedAgent([echo], llm=llm).run(message="go on for ever")
    assert (turn.status, turn.reason, turn.steps, len(llm.requests), len(turn.actions)) == (
        "stopped",
        "max_steps",
        8,
        8,
        8,
    )
    assert turn.text.startswith('I stopped after 8 steps without finishing.\nDone: echo(text="0")')
    assert turn.text.endswith("Nothing was submitted in this turn.")


async def test_a_forbidden_tool_is_neither_offered_nor_run(shop):
    asked = []
    agent = shop.agent(call("refund", order_id="A1") + call("sudo"), "Sorry, I cannot.", approver=asked.append)
    turn = await agent.run(message="refund A1", user=User(id="eve", roles=["supervisor"]))
    assert (verdicts(turn), turn.actions, asked, shop.refunds) == (["forbidden", "no_such_tool"], [], [], [])
    assert (turn.status, turn.text) == ("stopped", "Sorry, I cannot.")
    assert agent.llm.requests[0].tools == []
    assert "permission" in told(agent)["call_1"] and "refund" not in told(agent)["call_2"]


async def test_a_bad_argument_comes_back_under_its_own_call_and_spares_the_others():
    agent = agent_of([echo], call("echo", text="a") + call("echo", words="b"), "Ok.")
    assert verdicts(await agent.run(message="echo")) == ["done", "invalid"]
    assert told(agent) == {"call_1": "a", "call_2": "Not done: invalid arguments. /words: is not an argument of echo"}


async def test_allowed_values():
    def ship(cities: list[str], speed: int | None = None) -> str:
        return "ok"

    limited = tool(ship, risk="read", allowed={"cities": ["成都", "Wuhan"], "speed": [1, 2]})
    calls = call("ship", cities=["成都"]) + call("ship", cities=["Wuhan", "Paris"]) + call("ship", cities=[], speed=3)
    agent = agent_of([limited], calls, "Ok.")
    assert verdicts(await agent.run(message="ship")) == ["done", "not_allowed", "not_allowed"]
    assert '["成都", "Wuhan"]' in told(agent)["call_2"]
    assert spec_of(limited).parameters["properties"]["cities"]["items"] == {"enum": ["成都", "Wuhan"]}


@pytest.mark.parametrize(
    ("message", "order_id", "verdict"),
    [
        ("where is A1001?", "A1001", "done"),
        ("订单A1001在哪", "A1001", "done"),
        ("where is A1001?", "A100", "not_said"),
        ("where is A1001?", "A1002", "not_said"),
        ("where is it?", "", "not_said"),
    ],
)
async def test_a_verbatim_argument_must_have_been_said(message, order_id, verdict):
    turn = await agent_of([order], call("order", order_id=order_id), "Which order?").run(message=message)
    assert verdicts(turn) == [verdict]


async def test_only_the_user_and_results_count_as_said():
    replies = [
        "Maybe C3." + call("order", order_id="X9"),
        call("order", order_id="C3") + call("order", order_id="X8"),
        call("order", order_id="C3") + call("order", order_id="A1"),
        call("order", order_id='B"2'),
        "Ok.",
    ]
    agent = agent_of([order], *replies, instructions="An id looks like C3.")
    turn = await agent.run(message="X9 or A1")
    assert verdicts(turn) == ["failed", "not_said", "not_said", "not_said", "done", "done"]
    assert "ask the user" in told(agent)["call_2"]


async def test_no_repeat_of_a_failed_call_and_no_bouncing():
    a, b, bad = call("echo", text="a"), call("echo", text="b"), call("order", order_id="X9")
    agent = agent_of([echo, order], bad, bad, a + a, b, a, b, "Ok.")
    turn = await agent.run(message="X9")
    assert verdicts(turn) == ["failed", "repeat_failed", "done", "repeat", "done", "repeat", "repeat"]
    assert [spec.name for spec in agent.llm.requests[2].tools] == ["echo"]


async def test_a_read_may_be_repeated_after_an_effect_but_an_effect_may_not():
    read, write = call("echo", text="a"), call("jot", text="a")
    turn = await agent_of([echo, jot], read, write, read, write, "Ok.").run(message="go")
    assert verdicts(turn) == ["done", "done", "done", "repeat"]


async def test_a_repeat_cannot_hide_behind_spelling(shop):
    calls = [call("refund", order_id="A1", **more) for more in ({}, {"amount": 10}, {"amount": "10"}, {"amount": 10.0})]
    turn = await shop.agent(*calls, "Ok.", approver=lambda request: request.approve(BOSS)).run(message="A1", user=ANA)
    assert verdicts(turn) == ["done", "repeat", "repeat", "repeat"]
    assert (turn.status, len(shop.refunds)) == ("done", 1)


def raising(error):
    def guard(call):
        raise error

    return guard


async def wait_a_moment(call):
    return "Not now."


@pytest.mark.parametrize(
    ("guard", "reason"),
    [
        (lambda call: f"No {call.arguments['text']} for {call.user.id}.", "No a for ana."),
        (lambda call: False, "<lambda>"),
        (wait_a_moment, "Not now."),
        (raising(ValueError("Too much.")), "Too much."),
        (raising(KeyError("a bug")), "guard"),
    ],
)
async def test_your_own_guard_blocks_and_fails_closed(guard, reason):
    agent = agent_of([echo], call("echo", text="a"), "Ok.", guards=[lambda call: None, guard])
    assert verdicts(await agent.run(message="echo", user=ANA)) == ["guard"]
    assert told(agent)["call_1"] == f"Not done: blocked. {reason}"


async def test_parallel_effects_cannot_slip_past_a_guard_together(shop):
    def one_refund(call):
        return not call.actions

    calls = call("refund", order_id="A1") + call("refund", order_id="A2")
    agent = shop.agent(calls, "Ok.", guards=[one_refund], approver=lambda request: request.approve(BOSS))
    assert verdicts(await agent.run(message="A1 A2", user=ANA)) == ["done", "guard"]


@pytest.mark.parametrize(
    "reply",
    [
        Reply(text=call("jot", text="a"), finish="length"),
        Reply(text="", calls=[ToolCall(name="jot", arguments={"text": "a"})], finish="repetition"),
        call("jot", text="a")[:-20],
        "".join(call("jot", text=str(number)) for number in range(17)),
        f"<think>{call('jot', text='a')}</think>",
        "",
    ],
)
async def test_an_unusable_reply_runs_nothing_and_is_asked_for_again(reply):
    agent = agent_of([jot], reply, "Ok.")
    turn = await agent.run(message="jot")
    assert (turn.calls, turn.text.splitlines()[0], turn.steps) == ([], "Ok.", 2)
    assert [message.role for message in agent.llm.requests[-1].messages] == ["system", "user", "assistant", "user"]


async def test_calls_that_a_server_returns_apart_from_the_text():
    calls = [ToolCall(id="same", name="echo", arguments=arguments) for arguments in ('{"text": "a"}', "{oops")]
    assert verdicts(await agent_of([echo], Reply(text="", calls=calls), "Ok.").run(message="go")) == ["done", "invalid"]


async def test_a_servers_arguments_are_decoded_before_anybody_sees_them(shop):
    calls = [ToolCall(name="refund", arguments=text) for text in ('{"order_id": "B2"}', '{"order_id": ')]
    turn, events = await attend(shop.agent(Reply(text="", calls=calls), "Which one?").run(message="Hello", user=ANA))
    assert next(event.call.arguments for event in events if isinstance(event, ToolCallEvent)) == {"order_id": "B2"}
    assert verdicts(turn) == ["not_said", "invalid"]
