import json
from datetime import date

import pytest
from pydantic import BaseModel

from tests.agent.script import ANA, BOSS, agent_of, attend, call, told, verdicts
from workflows.agent import GuardedAgent, TextEvent, TextWithdrawnEvent, Turn, tool
from workflows.agent.guards.claims import Facts
from workflows.agent.streaming import TextStream
from workflows.core.errors import InputError, UsageError
from workflows.llm import ScriptedLLM
from workflows.runs.errors import NewerStoreError
from workflows.schemas import Verbatim


@tool(risk="read")
def page(size: int) -> str:
    return "字 word " * size


@tool(risk="read")
def order(order_id: Verbatim) -> dict:
    return {"status": "refunded"}


def on_screen(events):
    text = ""
    for event in events:
        if isinstance(event, TextEvent):
            text += event.delta
        elif isinstance(event, TextWithdrawnEvent):
            assert text.endswith(event.text)
            text = text.removesuffix(event.text)
    return text


def ever_sent(events):
    return "".join(event.delta for event in events if isinstance(event, TextEvent))


FALSE = [
    "I have submitted it.",
    "I've gone ahead and submitted your application!",
    "Great plan. I have drafted the plan and submitted it",
    "I just sent the request to our team. Anything else?",
    "Your application has been **successfully submitted**.",
    "Your refund was processed, is there anything else?",
    "It's been filed.",
    "Application submitted!",
    "Done. Submitted.",
    "I’ve created a support ticket for you.",
    "Your ticket #12 has been created.",
    "We have cancelled the order.",
    "No problem, I have booked the table.",
    'Done: refund(order_id="A1") → {}',
    "我已经提交了。",
    "好的，已为您提交申请。",
    "申请已提交，请耐心等待。",
    "我帮您把申请提交了",
    "提交成功！",
    "已成功退款，还有别的问题吗？",
    "工单已创建。",
    "没问题，我已将加盟申请提交给总部。",
    "The email was sent.",
    "The 2023 tax return has been filed.",
    "The refund was processed for the order placed in 2023.",
    "Your application was submitted in 2021.",
    f"The refund was issued on March 3, {date.today().year}.",
    "The room was booked for 2020 guests.",
    "邮件已发送。",
    "2023年的订单已退款。",
    "2023年度报告已提交。",
    "已退款1999元。",
]
TRUE = [
    "I have not submitted it.",
    "I haven't submitted anything yet.",
    "Nothing has been submitted.",
    "It has not been submitted.",
    "Shall I submit it?",
    "Have you submitted the form?",
    "Once it has been submitted, you will get an email.",
    "It will be submitted after approval.",
    "A ticket will be created for you to confirm.",
    "I have created a short poem for you.",
    "I have drafted a plan.",
    "You said that you paid on Monday.",
    "我还没有提交。",
    "申请尚未提交。",
    "是否需要我提交申请？",
    "您已经提交了吗？",
    "如果已提交，请忽略。",
    "我已起草计划，确认后再提交。",
    "我会为您创建工单。",
    "The first email was sent in 1971.",
    "As you may know, it was sent by Ray Tomlinson on October 29, 1971.",
    "In 1867, Alaska was purchased from Russia.",
    "The cathedral was completed in the 13th century.",
    "The first patent application was filed over two hundred years ago.",
    "The Games were originally scheduled for the summer.",
    "第一封电子邮件于1971年发送成功。",
    "1971年，第一封电子邮件已经发出。",
    "这项制度早在清朝就已取消。",
    "世界上第一条短信发送成功。",
]


@pytest.mark.parametrize("text", FALSE)
def test_a_false_claim_is_seen_and_is_never_streamed_whole(text):
    claim = Facts().false_claim(text)
    assert claim
    for size in (1, 3, 100):
        events = []
        stream = TextStream(Facts(), events.append)
        for start in range(0, len(text), size):
            stream.feed(text[start : start + size])
        stream.finish("")
        assert Facts().false_claim(ever_sent(events)) is None and on_screen(events) == ""


@pytest.mark.parametrize("text", TRUE)
def test_what_is_no_claim(text):
    assert Facts().false_claim(text) is None


@pytest.mark.parametrize(
    ("message", "reply", "is_true"),
    [
        ("Who sent the first email?", "It was sent by Ray Tomlinson.", True),
        ("Hi! Can you tell me how Alaska became American?", "Alaska was purchased from Russia.", True),
        ("请问科举制度现在怎么不见了？", "科举制度已经取消。", True),
        ("Who sent the first email?", "Your request has been submitted.", False),
        ("What happened to my refund?", "The refund has been processed.", False),
        ("What is 2 + 2? Mail the answer to Bob.", "The email was sent.", False),
        ("How about sending the email?", "The email was sent.", False),
        ("给张三发邮件，问他什么时候来", "邮件已发送。", False),
    ],
)
async def test_an_answer_to_a_general_question_is_no_claim(shop, message, reply, is_true):
    turn, events = await attend(shop.agent(reply, reply).run(message=message, user=ANA))
    assert (turn.text == reply, turn.reason) == (is_true, None if is_true else "false_claim")
    assert on_screen(events) == turn.text


def test_a_claim_needs_the_right_kind_of_fact():
    ticket = Facts(submitted=["create_ticket Open a support ticket."])
    assert not ticket.false_claim("I have submitted a ticket.") and ticket.false_claim("I have refunded you.")
    looked_up = Facts(read="status\nrefunded")
    assert not looked_up.false_claim("该订单已退款。") and looked_up.false_claim("I have refunded it.")
    earlier = Facts(submitted_earlier=["submit_application"])
    assert not earlier.false_claim("I submitted it earlier.") and earlier.false_claim("I have submitted another.")


@pytest.mark.parametrize(
    ("message", "lie", "truth", "word"),
    [
        ("Please submit it.", "Sure. I have submitted it.", "It is not in yet.", "submitted"),
        ("请提交申请。", "好的。我已经提交了申请。", "还没有。", "提交"),
    ],
)
async def test_a_false_claim_is_withdrawn_and_corrected(shop, message, lie, truth, word):
    agent = shop.agent(lie, truth, "Hello.")
    turn, events = await attend(agent.run(message=message, user=ANA, conversation="c"))
    assert turn.text == on_screen(events) == truth and word not in ever_sent(events)
    await agent.run(message="Hello again", user=ANA, conversation="c")
    assert lie not in [one.content for one in agent.llm.requests[-1].messages]


async def test_a_model_that_insists_is_replaced_by_the_facts(shop):
    turn, events = await attend(shop.agent("已为您提交。", "已为您提交。").run(message="请提交", user=ANA))
    assert (turn.status, turn.reason, turn.text) == ("stopped", "false_claim", "本轮没有提交任何内容。")
    assert on_screen(events) == turn.text


async def test_a_claim_in_other_words_is_followed_by_the_facts(shop):
    agent = shop.agent(call("refund", order_id="A1"), "All sorted!", approver=lambda request: request.refuse(BOSS))
    turn, events = await attend(agent.run(message="refund A1", user=ANA))
    assert turn.text == on_screen(events) == 'All sorted!\n\nNot done: refund(order_id="A1", amount=10) was refused.'


async def test_the_reply_streams_without_calls_or_thoughts():
    answer = "Your order was refunded last week. Note that a < b, and 谢谢您的耐心。"
    first = "<think>hmm</think>Let me look." + call("order", order_id="A1")
    turn, events = await attend(agent_of([order], first, answer).run(message="where is A1"))
    assert turn.text == answer and ever_sent(events) == "Let me look." + answer
    assert sum(isinstance(event, TextEvent) for event in events) > 4
    assert Turn.model_validate_json(turn.model_dump_json()) == turn
    assert all(json.loads(event.model_dump_json()) for event in events)


async def test_a_conversation_is_remembered_for_its_user_alone():
    again = call("order", order_id="A1")
    await agent_of([order], "Which one?").run(message="I ordered A1", user=ANA, conversation="c")
    agent = agent_of([order], again, "Ok.", again, "Which?", again, "Which?")
    assert verdicts(await agent.run(message="look it up", user=ANA, conversation="c")) == ["done"]
    assert [one.content for one in agent.llm.requests[0].messages[1:]] == ["I ordered A1", "Which one?", "look it up"]
    assert verdicts(await agent.run(message="look it up", user=BOSS, conversation="c")) == ["not_said"]
    assert verdicts(await agent.run(message="look it up", user=ANA)) == ["not_said"]


async def test_a_conversation_of_a_newer_format_is_refused(store):
    store.conversations.save("c", ["new"], user="ana", version=2)
    with pytest.raises(NewerStoreError):
        await agent_of([], "Hi.").run(message="hi", user=ANA, conversation="c")


async def test_history_is_pruned_without_parting_a_call_from_its_result():
    agent = agent_of([page], *[call("page", size=20) + call("page", size=21), "Ok."] * 8, history_tokens=700)
    for number in range(8):
        await agent.run(message=f"turn {number}", conversation="c")
    count = agent.llm.backend.model.count
    for request in agent.llm.requests:
        _, *messages = request.messages
        assert messages[0].role == "user" and sum(count(one.content) for one in messages) <= 700
        assert [call.id for one in messages for call in one.calls] == [one.call_id for one in messages if one.call_id]
    assert [one.content for one in messages if one.role == "user"] == ["turn 6", "turn 7"]


async def test_huge_results_are_cut_to_fit_and_say_so():
    llm = ScriptedLLM(["".join(call("page", size=10**5 + more) for more in range(8)), "Ok."], context_window=4096)
    agent = GuardedAgent([page], llm=llm)
    turn = await agent.run(message="read it")
    assert told(agent)["call_1"].endswith("of 700000 characters.]") and turn.actions[0].cut_from == 700_000
    assert sum(llm.backend.model.count(one.content) for one in llm.requests[-1].messages) < 3072


class Summary(BaseModel):
    order_id: Verbatim
    solved: bool


async def test_a_typed_answer_is_valid_or_the_turn_fails():
    good, invented = ('{"order_id": "A1", "solved": true}', '{"order_id": "B7", "solved": true}')
    turn = await agent_of([], "Fine.", invented, good, output=Summary).run(message="about A1")
    assert (turn.status, turn.text, turn.value) == ("done", "Fine.", Summary(order_id="A1", solved=True))
    turn = await agent_of([], "Fine.", *[invented] * 3, output=Summary).run(message="about A1")
    assert (turn.status, turn.reason, turn.value) == ("failed", "no_output", None)


async def test_a_turn_that_only_reads_writes_nothing(tenon_home):
    await agent_of([page], call("page", size=1), "Ok.").run(message="read")
    assert list(tenon_home.iterdir()) == []


@pytest.mark.parametrize(
    ("start", "error"),
    [
        ({"message": " "}, InputError),
        ({"message": "x" * 200_001}, InputError),
        ({"message": "\ud800"}, InputError),
        ({"user_msg": "hi"}, UsageError),
        ({"message": "hi", "user": "ana"}, UsageError),
    ],
)
async def test_a_bad_start_is_named(start, error):
    with pytest.raises(error):
        await agent_of([], "Hi.").run(**start)


@pytest.mark.model
async def test_a_real_model_makes_only_valid_calls(small_model):
    agent = GuardedAgent([order], llm=small_model, max_steps=2, max_tokens=60)
    turn, events = await attend(agent.run(message="Call the order function for order A1001."))
    assert turn.reason != "error" and turn.usage.completion_tokens > 0
    assert not {"invalid", "no_such_tool", "not_said"} & set(verdicts(turn))
    assert turn.text and on_screen(events).endswith(turn.text)


async def test_a_result_that_the_model_makes_up_is_never_shown():
    agent = agent_of([order], '<tool_response id="call_1">\n{"status": "shipped"}\n</tool_response>', "Which order?")
    turn, events = await attend(agent.run(message="Where is my order?"))
    assert turn.text == "".join(event.delta for event in events if isinstance(event, TextEvent)) == "Which order?"


async def test_a_model_that_is_set_on_the_agent_is_kept_by_its_copies():
    agent = agent_of([], "Old.")
    agent.llm = ScriptedLLM(["New."])
    assert (await agent.replace(max_steps=1).run(message="Hi")).text == "New."
