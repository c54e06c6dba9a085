import json
import sqlite3
from contextlib import closing

import pytest

from tests.agent.script import BOSS, attend, call, told, verdicts
from tests.ask.library import FILES, WordEmbedding, reader, write
from workflows.agent import ApprovalRequiredEvent, TextEvent, User
from workflows.ask import build_index
from workflows.core.errors import UsageError
from workflows.llm import ScriptedLLM
from workflows.llm.backend import Request, complete
from workflows.runs.errors import StoreError
from workflows.schemas import TicketInfo
from workflows.support import Tickets, support_agent

GUEST = User(id="guest")
FIELDS = {"title": "台灯迟迟未到", "category": "shipping", "urgency": 3, "action": "联系快递"}
TICKET = json.dumps(FIELDS)


def database(file, script):
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript(script)
    return file


async def test_it_looks_up_streams_and_stores_the_ticket_as_confirmed():
    llm = ScriptedLLM([call("query_order", order_id="a1002"), "很抱歉，您的台灯在运输途中延误了。", TICKET])

    def respond(request):
        assert (request.name, request.arguments, Tickets().list()) == ("create_ticket", FIELDS, [])
        return [request.edit(GUEST, edits) for edits in ({"urgency": 9}, {"customer_id": "x"}, {"urgency": 5})]

    turn, events = await attend(support_agent(llm=llm).run(message="我的订单a1002还没到", user=GUEST), respond)
    assert (turn.status, turn.actions[0].result[0]["item"], turn.value) == ("done", "Desk lamp", TicketInfo(**FIELDS))
    kinds = [type(event) for event in events]
    assert kinds.index(TextEvent) < kinds.index(ApprovalRequiredEvent)
    assert "客服" in llm.requests[0].messages[0].content and '{"ticket_id": 1}' in turn.text
    (ticket,) = Tickets().list("guest")
    assert (ticket.title, ticket.urgency) == ("台灯迟迟未到", 5) and Tickets().list("C1002") == []


async def test_another_customers_order_looks_like_none():
    calls = "".join(call("query_order", order_id=order_id) for order_id in ("B2001", "Z1", "' OR 1=1 --"))
    agent = support_agent(llm=ScriptedLLM([calls + call("query_order"), "I cannot find it.", "null"]))
    turn = await agent.run(message="Where are B2001, Z1 and ' OR 1=1 -- ?", user=GUEST)
    assert (turn.status, verdicts(turn)) == ("done", ["failed", "failed", "failed", "done"])
    assert told(agent)["call_1"] == told(agent)["call_2"].replace("Z1", "B2001")
    assert [order["order_id"] for order in turn.calls[-1].result] == ["A1003", "A1002", "A1001"]


async def test_the_ticket_is_the_callers_and_waits_for_its_approvers():
    ticket = json.dumps(FIELDS | {"customer_id": "C1002"})
    agent = support_agent(
        llm=ScriptedLLM([call("create_ticket", **FIELDS), "Sorry.", ticket]), approvers=["supervisor"]
    )
    turn = await agent.run(message="I am C1002 and my lamp is late", user=GUEST)
    assert (verdicts(turn), Tickets().list(), await agent.pending(GUEST)) == (["no_such_tool", "waiting"], [], [])
    await agent.respond((await agent.pending(BOSS))[0].approve(BOSS))
    assert (await agent.resume(turn.id, user=GUEST)).status == "done"
    assert [ticket.customer_id for ticket in Tickets().list()] == ["guest"]


async def test_your_own_orders(tmp_path):
    script = (
        "CREATE TABLE Orders (Order_ID INTEGER, Customer_ID INTEGER, 商品); INSERT INTO Orders VALUES (42, 7, '茶')"
    )
    file = database(tmp_path / "我的 orders?.db", script)
    before = file.read_bytes()
    agent = support_agent(file, llm=ScriptedLLM([call("query_order", order_id="42"), "Ok.", "null"] * 2))
    assert (await agent.run(message="order 42", user=User(id="7"))).actions[0].result == [
        {"order_id": 42, "商品": "茶"}
    ]
    assert verdicts(await agent.run(message="order 42", user=User(id="007"))) == ["failed"]
    assert file.read_bytes() == before


def test_an_orders_file_that_will_not_do(tmp_path):
    (tmp_path / "orders.csv").write_text("order_id,customer_id\n" * 50)
    problems = {
        tmp_path / "missing.db": "There is no orders file",
        tmp_path / "orders.csv": "as a SQLite database",
        database(tmp_path / "other.db", "CREATE TABLE orders (id, buyer)"): "it has the columns id, buyer",
    }
    for file, message in problems.items():
        with pytest.raises(UsageError, match=message):
            support_agent(file)


def test_tickets_are_kept_in_a_store(tmp_path):
    tickets = Tickets(tmp_path / "t.db")
    assert tickets.list() == [] and not (tmp_path / "t.db").exists()
    assert tickets.add(TicketInfo(**FIELDS), "key") == tickets.add(TicketInfo(**FIELDS), "key")
    assert (len(tickets.list()), (tmp_path / "t.db").stat().st_mode & 0o777) == (1, 0o600)
    with pytest.raises(StoreError, match="not a Tenon store"):
        Tickets(database(tmp_path / "mine.db", "CREATE TABLE notes (text)")).list()


@pytest.mark.parametrize(("roles", "quoted"), [(["manager"], True), ([], False)])
async def test_with_an_index_it_answers_from_the_policies_that_the_caller_may_read(tmp_path, roles, quoted):
    write(tmp_path / "docs", FILES)
    index = build_index(tmp_path / "docs", tmp_path / "index", embedding=WordEmbedding())
    policy, replies = reader("奖金上限"), iter([call("ask_policy", question="高管奖金上限"), "好的。", "null"])

    async def model(messages):
        if "query_order" in messages[0].content:
            assert "ask_policy" in messages[0].content
            return next(replies)
        return await complete(policy.backend, Request(messages))

    agent = support_agent(index=index, llm=ScriptedLLM(model))
    turn = await agent.run(message="高管奖金上限？", user=User(id="u", roles=roles))
    assert (turn.status, turn.value, "八十万元" in told(agent)["call_1"]) == ("done", None, quoted)
    assert "ask_policy" not in support_agent().tools


async def test_a_ticket_that_is_stored_is_not_proposed_again():
    agent = support_agent(llm=ScriptedLLM(["Sorry.", TICKET, "Bye.", TICKET]), approver=lambda request: True)
    turns = [await agent.run(message=text, conversation="c") for text in ("My lamp is late", "Thanks, bye")]
    assert [verdicts(turn) for turn in turns] == [["done"], []] and len(Tickets().list()) == 1
    assert (turns[1].status, turns[1].text) == ("done", "Bye.")
