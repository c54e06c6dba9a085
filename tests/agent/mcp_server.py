"""A server that the tests start: python mcp_server.py NOTES_FILE"""

import sys
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel

server = MCPServer("pantry", log_level="CRITICAL")


class Stock(BaseModel):
    item: str
    count: int


@server.tool()
def stock(item: str) -> Stock:
    """How much of an item there is."""
    if item != "茶":
        raise ToolError(f"No {item} here")
    return Stock(item=item, count=3)


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def note(text: str) -> str:
    """Write a note, although the annotation says otherwise."""
    with Path(sys.argv[1]).open("a", encoding="utf-8") as notes:
        notes.write(text)
    return "noted"


server.run()
