"""Recorded runs of each workflow, on scripted models. `words` goes into every string that a user or a model gives."""

import asyncio
import json
from contextlib import suppress

from llama_index.core.embeddings import MockEmbedding
from pydantic import BaseModel, Field

from tests.agent.script import ANA, BOSS, agent_of, call
from workflows.agent import GuardedAgent, ToolError, User, tool
from workflows.ask import AskWorkflow, build_index
from workflows.core.sync import run_sync
from workflows.extract import ExtractionError, StructuredOutputWorkflow
from workflows.llm import ScriptedLLM
from workflows.runs import last_run, record
from workflows.schemas import Verbatim


class Ticket(BaseModel):
    city: Verbatim
    note: Verbatim
    urgency: int = Field(le=5)


def dumps(data):
    return json.dumps(data, ensure_ascii=False)


def recorded(workflow, *, keep_text=True, **start):
    async def run():
        with suppress(ExtractionError):
            await record(workflow, text=keep_text).run(**start)

    run_sync(run())
    return last_run(workflow)


def extraction_run(words="外壳裂了", urgencies=(9, 4), **options):
    llm = ScriptedLLM([dumps({"city": "成都市", "note": words, "urgency": urgency}) for urgency in urgencies])
    workflow = StructuredOutputWorkflow(Ticket, llm=llm, instructions=words, max_attempts=len(urgencies))
    return recorded(workflow, text=f"👩‍👩‍👧 😀 我在𠮷野家，成都市：{words}", **options)


def agent_run(words="A17"):
    @tool(risk="read")
    def find_order(order: str) -> dict:
        """Look an order up."""
        return {"order": order, "total": 329}

    @tool(risk="read")
    def track(order: str) -> str:
        """Ask the carrier."""
        raise ToolError(f"The carrier does not know {order}")

    @tool(risk="submit")
    def refund(order: str) -> str:
        """Refund an order."""
        return "refunded"

    names = ("find_order", "track", "refund")
    calls = [f"<tool_call>{dumps({'name': name, 'arguments': {'order': words}})}</tool_call>" for name in names]
    agent = GuardedAgent([find_order, track, refund], llm=ScriptedLLM(calls))
    return recorded(agent, message=f"请退款 {words}", user=User(id=words), wait=False)


def eventful_turn(keep_text=True):
    """The ids of its two runs: it pauses for a refund, whose amount the approver changes."""

    @tool(risk="read")
    def archive(order: str) -> str:
        return "delivered"

    @tool(risk="read", timeout=0.01, tries=2, backoff=0, fallback=archive)
    async def track(order: str) -> str:
        await asyncio.Event().wait()

    @tool(approvers=["supervisor"])
    def refund(order: str, amount: int) -> str:
        return "refunded"

    replies = ['<tool_call>{"name": </tool_call>', "我已为您退款。", call("track", order="A17")]
    agent = agent_of([track, refund], *replies, call("refund", order="A17", amount=399), "已退款 200 元。")
    paused = recorded(agent, keep_text=keep_text, message="请退款 A17", user=ANA, wait=False)

    async def go_on():
        await agent.respond((await agent.pending(BOSS))[0].edit(BOSS, {"amount": 200}))
        return await agent.resume(paused.id, user=ANA)

    return paused.id, run_sync(go_on()).run_id


class Line(BaseModel):
    name: str
    price: int = Field(ge=0)


def long_reply_run():
    lines = [{"name": f"part {number}", "price": number} for number in range(150)]
    replies = [dumps([*lines[:70], {"name": "part 70", "price": -1}, *lines[71:]]), dumps(lines)]
    return recorded(StructuredOutputWorkflow(list[Line], llm=ScriptedLLM(replies)), text="A list of parts")


def ask_run(folder, words="凭发票"):
    (folder / "policies").mkdir(exist_ok=True)
    clause = f"员工出差的住宿费每晚不得超过500元，{words}报销。"
    policy = f"差旅制度\n\n第一条 员工出差应当事先申请。\n\n第二条 {clause}\n\n第三条 年假为每年十天。\n"
    (folder / "policies" / "差旅.txt").write_text(policy, encoding="utf-8")
    wordings = iter(["住宿费每晚不得超过800元。", "住宿费每晚不得超过500元。"])

    def reply(messages):
        if "answers" in messages[0].content:
            found = "住宿费每晚不得" in messages[-1].content
            return dumps({"answers": found, "quote": "住宿费每晚不得" if found else None})
        return dumps({"text": next(wordings)})

    index = build_index(folder / "policies", out=folder / "index", embedding=MockEmbedding(embed_dim=4))
    return recorded(
        AskWorkflow(index, llm=ScriptedLLM(reply), min_evidence=0), question=f"出差的住宿费每晚多少？{words}"
    )
