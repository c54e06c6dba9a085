"""An agent whose tool calls cannot loop, overreach or happen twice."""

from typing import TYPE_CHECKING

from workflows.core.lazy import lazy_names

if TYPE_CHECKING:
    from workflows.agent.direct_call import call_tool
    from workflows.agent.events import (
        ApprovalRequiredEvent,
        ApprovalResponseEvent,
        ResponseRejectedEvent,
        TextEvent,
        TextWithdrawnEvent,
        ToolCallEvent,
        ToolResultEvent,
    )
    from workflows.agent.tools.errors import ToolError
    from workflows.agent.tools.mcp import MCPTools
    from workflows.agent.tools.signature import IdempotencyKey
    from workflows.agent.tools.tool import Tool, tool
    from workflows.agent.turn import Action, Call, Turn
    from workflows.agent.user import User
    from workflows.agent.workflow import GuardedAgent
    from workflows.runs.errors import ApprovalError
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "Action": ".turn",
            "ApprovalError": "workflows.runs.errors",
            "ApprovalRequiredEvent": ".events",
            "ApprovalResponseEvent": ".events",
            "Call": ".turn",
            "GuardedAgent": ".workflow",
            "IdempotencyKey": ".tools.signature",
            "MCPTools": ".tools.mcp",
            "ResponseRejectedEvent": ".events",
            "TextEvent": ".events",
            "TextWithdrawnEvent": ".events",
            "Tool": ".tools.tool",
            "ToolCallEvent": ".events",
            "ToolError": ".tools.errors",
            "ToolResultEvent": ".events",
            "Turn": ".turn",
            "User": ".user",
            "call_tool": ".direct_call",
            "tool": ".tools.tool",
        },
    )

__all__ = [
    "Action",
    "ApprovalError",
    "ApprovalRequiredEvent",
    "ApprovalResponseEvent",
    "Call",
    "GuardedAgent",
    "IdempotencyKey",
    "MCPTools",
    "ResponseRejectedEvent",
    "TextEvent",
    "TextWithdrawnEvent",
    "Tool",
    "ToolCallEvent",
    "ToolError",
    "ToolResultEvent",
    "Turn",
    "User",
    "call_tool",
    "tool",
]
