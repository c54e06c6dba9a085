"""The tools of an MCP server."""

import asyncio
import atexit
import shlex
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, Self

from workflows.agent.tools.errors import BadResultError, ToolError
from workflows.agent.tools.signature import Signature
from workflows.agent.tools.tool import Tool
from workflows.core.errors import MissingExtraError, ReplyError, UsageError, one_line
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
            text = "\n".join(getattr(block, "text", f"[{block.type}]") for block in result.content)
            if result.is_error:
                raise ToolError(text)
            if returns is not None:
                try:
                    await run_cancellable(partial(returns.validate, result.structured_content))
                except ReplyError as error:
                    raise BadResultError(one_line(error)) from None
            return text if result.structured_content is None else result.structured_content

        return Tool(call, Signature(shape_of(listed.input_schema)), listed.name, listed.description or "")


async def _list(client: Any) -> list[Any]:
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return tools


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
