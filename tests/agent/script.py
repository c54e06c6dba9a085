"""What the agent's tests share: scripted calls, people, and a shop whose effects can be counted."""

import json

from workflows.agent import ApprovalRequiredEvent, GuardedAgent, User, tool
from workflows.llm import ScriptedLLM
from workflows.schemas import Verbatim

ANA = User(id="ana", roles=["agent"])
BOSS = User(id="boss", roles=["supervisor"])


def call(name, /, **arguments):
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments}, ensure_ascii=False)}\n</tool_call>"


def agent_of(tools, *replies, **options):
    return GuardedAgent(tools, llm=ScriptedLLM(replies), **options)


def told(agent):
    """What the model was last told about each call, by id."""
    return {message.call_id: message.content for message in agent.llm.requests[-1].messages if message.role == "tool"}


def verdicts(turn):
    return [one.cause if one.status == "blocked" else one.status for one in turn.calls]


async def attend(handler, respond=lambda request: []):
    """Read a run's stream, sending what `respond` gives for each request. Returns the turn and the events."""
    events = []
    async for event in handler.stream_events():
        events.append(event)
        if isinstance(event, ApprovalRequiredEvent):
            for response in respond(event):
                handler.ctx.send_event(response)
    return await handler, events


class Shop:
    def __init__(self):
        self.refunds = []

        @tool(risk="submit", roles=["agent"], approvers=["supervisor"])
        def refund(order_id: Verbatim, user: User, amount: int = 10) -> dict:
            """Refund an order."""
            self.refunds.append((order_id, amount, user.id))
            return {"refunded": order_id}

        self.refund = refund

    def agent(self, *replies, **options):
        return agent_of([self.refund], *replies, **options)
