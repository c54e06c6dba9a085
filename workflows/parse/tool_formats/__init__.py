"""How each model family writes tool calls. A new family is one entry in families.py."""

from workflows.parse.tool_formats.families import HERMES, TOOL_FORMATS, escape_result
from workflows.parse.tool_formats.tool_format import ToolFormat

__all__ = ["HERMES", "TOOL_FORMATS", "ToolFormat", "escape_result"]
