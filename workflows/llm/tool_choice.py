"""OpenAI's `tool_choice` as a Request."""

from typing import Any

from workflows.core.errors import UsageError
from workflows.engine.tool_prompt import inline_tools
from workflows.llm.backend import Message, Request, ToolSpec
from workflows.shape.kinds import shape_of


def request_with_tools(turns: list[Message], tools: list[ToolSpec], choice: Any, **fields: Any) -> Request:
    """Where `choice` demands a call, the request has that call's shape in place of tools."""
    if not tools or choice in (None, "auto", "none"):
        return Request(turns, tools=[] if choice == "none" else tools, **fields)
    chosen = chosen_tools(tools, choice)
    return Request(inline_tools(turns, chosen), shape=shape_of(_call_schema(chosen)), **fields)


def chosen_tools(tools: list[ToolSpec], choice: Any) -> list[ToolSpec]:
    """Those that `choice` allows. It is "auto", "none", "required", a tool's name, or that name in OpenAI's form."""
    if choice in (None, "auto", "required", "none"):
        return [] if choice == "none" else tools
    name = choice["function"]["name"] if isinstance(choice, dict) else choice
    if not (chosen := [tool for tool in tools if tool.name == name]):
        raise UsageError(f'tool_choice is "{name}", but the tools are: {", ".join(tool.name for tool in tools)}.')
    return chosen


def _call_schema(tools: list[ToolSpec]) -> dict[str, Any]:
    definitions = {name: node for tool in tools for name, node in tool.parameters.get("$defs", {}).items()}
    calls = [{"name": {"const": tool.name}, "arguments": tool.parameters} for tool in tools]
    options = [{"type": "object", "properties": call, "required": list(call)} for call in calls]
    return {"anyOf": options, "$defs": definitions}
