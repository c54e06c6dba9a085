"""A server with a scripted model and tools that leave a ledger: python -m tests.serve.scripted_server FOLDER SETTINGS

`hold:NAME` in a text makes the model stop in mid-reply until the file FOLDER/NAME exists, so no test has to guess
at a time. A message `!tool value` makes it call that tool, and `say:FIRST|SECOND#anything` gives its replies.
"""

import asyncio
import json
import logging
import os
import re
import sys
import time
from pathlib import Path

from workflows.agent import ToolError, tool
from workflows.core.errors import ModelError
from workflows.core.records import Usage
from workflows.llm.backend import Delta, ModelInfo, Reply
from workflows.serve.mcp.stdio import serve_stdio
from workflows.serve.server import serve
from workflows.serve.settings import Settings
from workflows.support import support_agent

FOLDER = Path(sys.argv[1])
TICKET = {"title": "台灯迟迟未到", "category": "shipping", "urgency": 3, "action": "联系快递"}


def note(line):
    with (FOLDER / "ledger").open("a", encoding="utf-8") as file:
        file.write(f"{line}\n")


async def hold(text):
    for name in re.findall(r"hold:(\w+)", text):
        note(f"held {name}")
        try:
            while not (FOLDER / name).exists():  # noqa: ASYNC110
                await asyncio.sleep(0.05)
        except asyncio.CancelledError:
            note(f"stopped {name}")
            raise


def reply_to(request):
    last = request.messages[-1]
    if script := next((one.content for one in request.messages if one.content.startswith("say:")), None):
        replies = script.removeprefix("say:").split("#")[0].split("|")
        return replies[min(sum(one.role == "assistant" for one in request.messages), len(replies) - 1)]
    if clause := re.search(r"<clause[^\n]*\n(.*)</clause>", last.content, re.S):
        question = last.content.replace(clause[0], "")
        topics = {"不得请年假": "年假", "奖金上限": "奖金", "$180": "hotel", "$200": "hotel"}
        found = next((words for words, topic in topics.items() if words in clause[1] and topic in question), None)
        return json.dumps({"answers": found is not None, "quote": found})
    if request.tools:
        if "unreachable" in last.content:
            raise ModelError("The server at http://gpu7.invalid:8000/v1 answered 500.")
        calls = re.findall(r"!(\w+) (\S+)", last.content) if last.role == "user" else []
        # Two replicas' models need not agree.
        calls = [(name, int(id) if name == "pay" else id.replace("PID", str(os.getpid()))) for name, id in calls]
        asked = [{"name": name, "arguments": {"order_id": id}} for name, id in calls]
        return (
            "".join(f"<tool_call>{json.dumps(one)}</tool_call>" for one in asked)
            or "很抱歉。\ndata: <b>稍等</b>\u2028。"
        )
    if "urgency" in json.dumps(request.shape.json_schema if request.shape else None):
        return json.dumps(TICKET if "late" in last.content else None)
    text = request.source or "Hello"
    if text.startswith("Account"):
        return f'{{"account": {text.split()[-1]}}}'
    if "crash" in text:
        raise ModelError("The model is on fire.")
    return "No idea." if "nonsense" in text else json.dumps({"city": text.split()[-1]}, ensure_ascii=False)


class Model:
    async def info(self):
        return ModelInfo(name="scripted", window=32_768, max_tokens=1000)

    async def stream(self, request):
        last, text = request.messages[-1], reply_to(request)
        if last.content == "Hello" and (FOLDER / "slow to load").exists():
            await hold("hold:loaded")
        for start in range(0, len(text), 6):
            yield Delta(text=text[start : start + 6])
            if start == 6 and last.role == "user" and "urgency" not in last.content:
                await hold(last.content)
        finish = "length" if request.sampling.max_tokens == 2 else "stop"
        yield Reply(text=text, finish=finish, model="scripted", usage=Usage(prompt_tokens=10, completion_tokens=5))


@tool(risk="submit", approvers=["supervisor"])
def refund(order_id: str) -> str:
    note(f"refund {order_id}")
    return "refunded"


@tool(approvers=["supervisor"], self_approval=False)
def waive(order_id: str, amount: int = 30) -> str:
    if order_id == "closed":
        raise ToolError("The account is closed.")
    if order_id == "lost":
        raise ConnectionError("No answer from http://fees.invalid:8080")
    return "waived"


@tool(risk="submit")
def pay(order_id: int) -> str:
    note(f"pay {order_id}")
    return "paid"


@tool(risk="draft", timeout=2)
def pack(order_id: str) -> str:
    note(f"pack {order_id}")
    while order_id.startswith("slow") and not (FOLDER / order_id).exists():
        time.sleep(0.05)
    return "packed"


@tool(risk="read")
def archive(order_id: str) -> str:
    return "in the archive"


@tool(risk="read", fallback=archive, tries=1)
def track(order_id: str) -> str:
    raise ToolError("The carrier is down.", retry=True)


def asking():
    from tests.ask.library import FILES, WordEmbedding, write
    from workflows.ask import AskWorkflow, build_index

    def balance(user):
        file = FOLDER / f"balance of {user.id}"
        return {"days": file.read_text() if file.exists() else "0"}

    write(FOLDER / "policies", FILES)
    index = build_index(FOLDER / "policies", FOLDER / "index", embedding=WordEmbedding())
    rules = [lambda case: f"You have {case.facts.get('days')} days."]
    return AskWorkflow(index, llm=Model(), lookup=balance, rules=rules, quotes_only=True)


def main():
    given = json.loads(sys.argv[2])
    logging.basicConfig(format="%(message)s")
    logging.getLogger("workflows").setLevel(logging.INFO)
    patience = given.pop("approval_timeout", 3600)
    agent = support_agent(
        llm=Model(), tools=[refund, waive, pay, pack, track], store=given["store"], approval_timeout=patience
    )
    ask = asking() if given.pop("index", False) else None
    extraction = {"schema": "city:verbatim", "max_attempts": 2, "examples": given.pop("examples", None)}
    if given.pop("workflow", False):
        from tests.serve.own_workflow import Trip

        given["workflow"] = Trip(note)
    (serve_stdio if given.pop("stdio", False) else serve)(
        Settings(**{"port": 0, **given}, llm=Model(), agent=agent, ask=ask, extraction=extraction)
    )


if __name__ == "__main__":
    main()
