"""A model's reply → a value or tool calls. No model, no I/O, and no guessing."""

from workflows.core.errors import ReplyError
from workflows.parse.reply import ParsedReply, parse_reply
from workflows.parse.tool_reply import ParsedCall, ToolReply, parse_tool_reply

__all__ = ["ParsedCall", "ParsedReply", "ReplyError", "ToolReply", "parse_reply", "parse_tool_reply"]
