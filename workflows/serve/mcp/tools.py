"""The MCP server's tools. Each does what the route of the same purpose does, as the same user."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from mcp import types
from mcp.server.lowlevel import Server
from pydantic import BaseModel, ValidationError

from workflows.agent.user import User
from workflows.core.pointer import to_json
from workflows.serve.http.bodies import AskBody, Body, ExtractBody
from workflows.serve.http.errors import ApiError
from workflows.serve.service import Service
from workflows.serve.tasks.task import Task, TaskOutcome
from workflows.shape.kinds import ready_made, shape_of

_EXTRACT = """Extract typed fields from a text. The result has the `value`, and by JSON Pointer each field's place in \
the text (`sources`) and its `confidence`. If `needs_review` is true, a person should check it. `schema` is a name \
from list_schemas, a JSON Schema, or a field list such as "name:verbatim, age:int, total:quoted[decimal]". A \
verbatim or quoted field is copied from the text and never invented."""
_LIST_SCHEMAS = "List the saved and ready-made schemas. Give one's name to extract as its `schema`."
_ASK_POLICY = """Answer a question from the policy documents that this user may read, with the clauses quoted. If \
`answered` is false, no clause supports an answer."""


class MCPCaller(Protocol):
    """What differs between the transports."""

    async def user(self) -> User:
        """Who is calling. Raises ApiError if they may not, or if the model is not ready."""
        ...

    async def outcome_of(self, task: Task) -> TaskOutcome: ...


def mcp_server(service: Service, caller: MCPCaller) -> Server[Any]:
    tools = _Tools(service, caller)
    return Server("tenon", on_list_tools=tools.list_tools, on_call_tool=tools.call_tool)


class _Tools:
    def __init__(self, service: Service, caller: MCPCaller) -> None:
        self._service, self._caller = service, caller
        self._tools: dict[str, tuple[str, type[BaseModel], Callable[[Any, User], Awaitable[TaskOutcome]]]] = {
            "extract": (_EXTRACT, ExtractBody, self._extract),
            "list_schemas": (_LIST_SCHEMAS, Body, self._list_schemas),
        }
        if service.ask is not None:
            self._tools["ask_policy"] = _ASK_POLICY, AskBody, self._ask_policy

    async def list_tools(self, context: Any, params: Any) -> types.ListToolsResult:
        hints = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
        tools = [
            types.Tool(name=name, description=about, input_schema=body.model_json_schema(), annotations=hints)
            for name, (about, body, _) in self._tools.items()
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(self, context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        """A failure is a result too, so that the calling model reads why."""
        try:
            outcome = await self._call(params.name, params.arguments or {})
        except Exception as error:
            outcome = TaskOutcome.of(error)
        if outcome.status >= 400:
            return types.CallToolResult(content=[types.TextContent(text=outcome.body["error"])], is_error=True)
        text = types.TextContent(text=to_json(outcome.body))
        return types.CallToolResult(content=[text], structured_content=outcome.body)

    async def _call(self, name: str, arguments: dict[str, Any]) -> TaskOutcome:
        if name not in self._tools:
            raise ApiError(404, f'There is no tool "{name[:80]}" (there are: {", ".join(self._tools)}).')
        _, kind, run = self._tools[name]
        try:
            body = kind.model_validate(arguments)
        except ValidationError as error:
            problems = [f"{'/'.join(map(str, one['loc']))[:80]}: {one['msg']}" for one in error.errors()[:5]]
            raise ApiError(422, "; ".join(problems) + ".") from None
        return await run(body, await self._caller.user())

    async def _extract(self, body: ExtractBody, user: User) -> TaskOutcome:
        options = await self._service.extraction.resolved(body.options())
        task = Task(kind="extract", user=user, body={"text": body.text, "options": options})
        return await self._service.extraction.cached(task) or await self._caller.outcome_of(task)

    async def _list_schemas(self, body: Body, user: User) -> TaskOutcome:
        saved = await asyncio.to_thread(self._service.store.schemas.all)
        schemas = {one.name: one.json_schema for one in saved}
        schemas |= {name: shape_of(model).json_schema for name, model in ready_made().items()}
        listed = [
            {"name": name, "description": one.get("description", ""), "fields": list(one.get("properties", {}))}
            for name, one in schemas.items()
        ]
        return TaskOutcome(body={"schemas": listed})

    async def _ask_policy(self, body: AskBody, user: User) -> TaskOutcome:
        assert self._service.ask is not None
        task = Task(kind="ask", user=user, body=body.model_dump(mode="json"))
        outcome = await self._service.ask.cached(task) or await self._caller.outcome_of(task)
        # The audit is for people, and would fill the calling model's window.
        return TaskOutcome(
            status=outcome.status, body={key: one for key, one in outcome.body.items() if key != "audit"}
        )
