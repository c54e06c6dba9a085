"""The tools of an MCP server."""

import asyncio
import atexit
import base64
import json
import shlex
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, Self

from workflows.agent.tools.errors import BadResultError, ReportedError
from workflows.agent.tools.signature import Signature
from workflows.agent.tools.tool import Tool
from workflows.core.errors import MissingExtraError, ReplyError, UsageError, one_line
from workflows.core.pointer import to_json
from workflows.shape.deadline import run_cancellable
from workflows.shape.kinds import shape_of
from workflows.shape.shape import Shape


class MCPTools:
    """A connection to a server, given as a command (a list of words), a URL, or anything that `mcp.Client` takes.

    Iterate over it, or pick a tool by name. What a server says of its own tools' risk is not believed: each needs
    approval until you write `tool(server["lookup"], risk="read")`.
    """

    def __init__(self, server: Any, *, timeout: float = 30.0) -> None:
        try:
            import anyio
            from anyio.from_thread import start_blocking_portal
            from mcp import Client, StdioServerParameters
        except ImportError:
            raise MissingExtraError("Using an MCP server's tools", "mcp") from None
        label = server if isinstance(server, str) else type(server).__name__
        if isinstance(server, str) and not server.startswith(("http://", "https://")):
            raise UsageError(f'"{server}" is not a URL. Give a command as a list: ["python", "server.py"].')
        if isinstance(server, Sequence) and not isinstance(server, str):
            words = [str(word) for word in server]
            label, server = shlex.join(words), StdioServerParameters(command=words[0], args=words[1:])

        async def serve(task_status: Any) -> None:
            with anyio.fail_after(timeout) as starting:
                # The client's own check of a result has no time limit.
                async with Client(server, validate_tool_results=False) as client:
                    listed = await _list(client)
                    starting.deadline = float("inf")
                    task_status.started((client, listed))
                    await anyio.sleep_forever()

        # The connection lives on a loop of its own, so that it serves callers on any loop, or on none.
        self._stack = ExitStack()
        self._portal = self._stack.enter_context(start_blocking_portal())
        try:
            task, (self._client, listed) = self._portal.start_task(serve)
            self._stack.callback(task.cancel)
            self._tools = {one.name: self._tool(one) for one in listed}
        except Exception as error:
            self.close()
            raise UsageError(f"Cannot use the MCP server {label}: {one_line(_first(error))}") from error
        atexit.register(self.close)

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._tools.values())

    def __getitem__(self, name: str) -> Tool:
        if name not in self._tools:
            raise UsageError(f"The MCP server has no tool {name} (it has: {', '.join(self._tools)}).")
        return self._tools[name]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Disconnect, and end a server that was started from a command."""
        atexit.unregister(self.close)
        with suppress(RuntimeError):  # The connection's loop has already ended.
            self._stack.close()

    def _tool(self, listed: Any) -> Tool:
        returns = Shape[Any](listed.output_schema) if listed.output_schema else None

        async def call(**arguments: Any) -> Any:
            started = self._portal.start_task_soon(partial(self._client.call_tool, listed.name, arguments))
            result = await asyncio.wrap_future(started)
            whole = _whole_result([_text_of(block) for block in result.content], result.structured_content)
            if result.is_error:
                raise ReportedError(whole if isinstance(whole, str) else to_json(whole))
            if returns is not None:
                try:
                    await run_cancellable(partial(returns.validate, result.structured_content))
                except ReplyError as error:
                    raise BadResultError(one_line(error)) from None
            return whole

        return Tool(call, Signature(shape_of(listed.input_schema)), listed.name, listed.description or "")


def _text_of(block: Any) -> str:
    """A block of a result as text. What the model cannot read is named, so that it knows of it."""
    if block.type == "text":
        return str(block.text)
    if block.type == "resource_link":
        return " ".join(filter(None, [f"[link to {block.name}: {block.uri}]", block.description]))
    if block.type != "resource":
        return f"[{block.type} ({block.mime_type}), which cannot be shown]"
    resource = block.resource
    if hasattr(resource, "text"):
        return f"[{resource.uri}]\n{resource.text}"
    if (resource.mime_type or "").startswith(("text/", "application/json", "application/xml")):
        return f"[{resource.uri}]\n{base64.b64decode(resource.blob).decode(errors='replace')}"
    return f"[{resource.uri} ({resource.mime_type or 'binary'}), which cannot be shown]"


def _whole_result(texts: list[str], structured: Any) -> Any:
    """Both parts of a result. Most servers repeat the structured part as text, and that copy is left out."""
    if structured is None:
        return "\n".join(texts)
    # The SDK puts a value that is no object under "result", and writes a block for each item of a list.
    inner = structured.get("result", structured) if isinstance(structured, dict) else structured
    items = inner if isinstance(inner, list) else []
    copies = {to_json(one) for one in (structured, inner, *items)}
    own = [text for text in texts if to_json(text) not in copies and _as_json(text) not in copies]
    return {"text": "\n".join(own), "data": structured} if own else structured


def _as_json(text: str) -> str | None:
    try:
        return to_json(json.loads(text))
    except (ValueError, RecursionError):
        return None


async def _list(client: Any) -> list[Any]:
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return tools


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
