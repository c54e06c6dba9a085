import sys
from datetime import date
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from tests.agent.script import ANA, agent_of, call, told, verdicts
from workflows import Context
from workflows.agent import GuardedAgent, MCPTools, ToolError, User, tool
from workflows.agent.tools.errors import BadResultError
from workflows.agent.tools.tool import permits
from workflows.core.errors import MissingExtraError, UsageError


class Line(BaseModel):
    sku: str
    count: int = Field(gt=0)


class Wrapper(BaseModel):
    owner: User


async def test_arguments_arrive_typed_and_the_user_is_injected_unseen():
    @tool(risk="read")
    async def quote(lines: list[Line], on: date, user: User, schema: Annotated[int, Field(le=3)] = 1) -> str:
        """Price an order."""
        return f"{lines[0].count} {on.year} {user.id} {schema}"

    agent = agent_of([quote], call("quote", lines=[{"sku": "a", "count": 2}], on="2025-01-31"), "Here.")
    turn = await agent.run(message="price it", user=ANA)
    assert (turn.status, turn.text, turn.steps, turn.actions[0].result) == ("done", "Here.", 2, "2 2025 ana 1")
    (spec,) = agent.llm.requests[0].tools
    assert (spec.description, list(spec.parameters["properties"])) == ("Price an order.", ["lines", "on", "schema"])


async def test_the_model_cannot_set_the_user():
    def whoami(user: User | None = None) -> str:
        return user.id

    agent = agent_of([tool(whoami, risk="read")], call("whoami", user={"id": "boss"}), call("whoami"), "Ana.")
    turn = await agent.run(message="who am I", user=ANA)
    assert verdicts(turn) == ["invalid", "done"]
    assert turn.actions[0].result == "ana"


async def test_a_result_that_breaks_its_annotation_never_reaches_the_model():
    def count() -> Line:
        return {"sku": "secret", "count": 0}

    agent = agent_of([tool(count, risk="read")], call("count"), "Sorry.")
    turn = await agent.run(message="count")
    assert (turn.status, turn.actions[0].cause, turn.actions[0].tries) == ("failed", "bad_result", 1)
    assert "greater than 0" in told(agent)["call_1"] and "secret" not in told(agent)["call_1"]


@pytest.mark.parametrize("result", [object(), b"\xff", float("nan"), "\ud800", {1: {2}}, None])
async def test_any_result_can_be_kept(result):
    turn = await agent_of([tool(lambda: result, name="odd", risk="read")], call("odd"), "Ok.").run(message="go")
    assert turn.reason != "error" and len(turn.actions) == 1
    assert turn.model_dump_json()


async def test_a_tool_error_gives_the_model_its_hint():
    def find(name: str) -> str:
        raise ToolError("No such shop.", hint="Ask for the city.")

    agent = agent_of([tool(find, risk="read")], call("find", name="x"), "Which city?")
    turn = await agent.run(message="find x")
    assert told(agent) == {"call_1": "Error: No such shop. Ask for the city."}
    assert (turn.status, turn.actions[0].tries) == ("done", 1)


async def test_a_tool_that_states_no_risk_needs_approval():
    ran = []
    turn = await agent_of([tool(lambda: ran.append(1), name="wipe")], call("wipe")).run(message="wipe")
    assert (turn.status, turn.reason, ran) == ("stopped", "waiting", [])


async def test_what_a_partial_binds_is_hidden():
    def rows(table: str, limit: int) -> str:
        return f"{table}:{limit}"

    replies = call("rows", table="staff", limit=1), call("rows", limit=1), "Ok."
    turn = await agent_of([tool(partial(rows, table="faq"), risk="read")], *replies).run(message="rows")
    assert verdicts(turn) == ["invalid", "done"] and turn.actions[0].result == "faq:1"


def untyped_user(user): ...
def nested_user(job: list[Wrapper]): ...
def starred(*names: str): ...
def opaque(thing: ToolError): ...
def plain(city: str): ...


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (untyped_user, {}, "user: User"),
        (nested_user, {}, "the model could set"),
        (starred, {}, "must go by name"),
        (opaque, {}, "cannot write as JSON"),
        (plain, {"risk": "write"}, "read, draft or submit"),
        (plain, {"role": ["a"]}, "no option role"),
        (plain, {"allowed": {"town": ["a"]}}, "no argument town"),
        (plain, {"risk": "read", "approvers": ["a"]}, "must be submit"),
        (plain, {"approvers": []}, "empty list of approvers"),
        (plain, {"cache": True}, "only if its risk is read"),
        (plain, {"timeout": 0}, "timeout above 0"),
        (lambda: 1, {}, "needs a name"),
        ("plain", {}, "is a function"),
    ],
)
def test_a_mistake_in_a_tool_is_named(function, options, message):
    with pytest.raises(UsageError, match=message):
        tool(function, **options)


def test_two_tools_cannot_share_a_name():
    with pytest.raises(UsageError, match="Two tools are named plain"):
        GuardedAgent([tool(plain, risk="read"), tool(plain)])


def test_one_role_is_not_a_list_of_letters():
    assert not permits(tool(plain, roles="admin"), User(id="x", roles=["a"]))
    assert not permits(tool(plain, roles=[]), ANA)


async def test_llama_index_tools():
    from llama_index.core.tools import FunctionTool

    def add(a: int, b: Literal[1, 2], user: User) -> dict[str, int]:
        return {user.id: a + b}

    async def shout(text: str) -> int:
        return text.upper()

    async def meddle(ctx: Context): ...

    tools = [tool(FunctionTool.from_defaults(one), risk="read") for one in (add, shout)]
    calls = call("add", a=1, b=2) + call("add", a=1, b=3) + call("add", a=1, b=1, user={"id": "boss"})
    turn = await agent_of(tools, calls + call("shout", text="x"), "Ok.").run(message="add", user=ANA)
    assert verdicts(turn) == ["done", "invalid", "invalid", "failed"]
    assert (turn.actions[0].result, turn.actions[1].cause) == ({"ana": 3}, "bad_result")
    assert GuardedAgent([FunctionTool.from_defaults(add)]).tools["add"].risk == "submit"
    with pytest.raises(UsageError, match="Context"):
        tool(FunctionTool.from_defaults(meddle))


async def test_the_tools_of_a_real_mcp_server(tmp_path):
    notes = tmp_path / "notes.txt"
    with MCPTools([sys.executable, Path(__file__).with_name("mcp_server.py"), notes]) as server:
        assert {one.name: one.risk for one in server} == {"stock": "submit", "note": "submit"}
        tools = [tool(server["stock"], risk="read", verbatim=["item"]), server["note"]]
        calls = [call("stock", item=item) for item in ("茶", "rice", "made-up", 5)] + [call("note", text="低库存")]
        agent = agent_of(tools, "".join(calls), "Ok.", approver=lambda request: True)
        turn = await agent.run(message="How much 茶 and rice is there?")
        with pytest.raises(UsageError, match="it has: stock, note"):
            server["other"]
    assert verdicts(turn) == ["done", "failed", "not_said", "invalid", "done"]
    assert turn.calls[0].result == {"item": "茶", "count": 3}
    assert "No rice here" in told(agent)["call_2"]
    assert notes.read_text(encoding="utf-8") == "低库存"


def test_an_mcp_server_that_does_not_start(tmp_path, monkeypatch):
    with pytest.raises(UsageError, match="Cannot use the MCP server"):
        MCPTools([str(tmp_path / "missing")])
    with pytest.raises(UsageError, match="Cannot use the MCP server"):
        MCPTools([sys.executable, "-c", "import sys; sys.stdin.read()"], timeout=0.3)
    monkeypatch.setitem(sys.modules, "mcp", None)
    with pytest.raises(MissingExtraError, match=r"\[mcp\]"):
        MCPTools(["anything"])


async def test_an_mcp_result_is_checked_in_bounded_time():
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("slow", log_level="CRITICAL")

    @server.tool()
    def letters() -> Annotated[str, Field(json_schema_extra={"pattern": "^(a|aa)+$"})]:
        """Some letters."""
        return "a" * 80 + "!"

    with MCPTools(server) as tools, pytest.raises(BadResultError, match="took more than"):
        await tools["letters"].function()


async def test_an_mcp_side_effect_that_reports_an_error_is_in_doubt():
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("bank", log_level="CRITICAL")
    paid = []

    @server.tool()
    def pay(invoice: str) -> str:
        paid.append(invoice)
        raise TimeoutError("No receipt came.")

    with MCPTools(server) as tools:
        agent = agent_of(tools, *[call("pay", invoice="I7"), "Sorry."] * 2, approver=lambda request: True)
        turns = [await agent.run(message="Pay I7.") for _ in range(2)]
    assert [verdicts(turn) for turn in turns] == [["unknown"], ["in_doubt"]]
    assert paid == ["I7"]


async def test_every_part_of_an_mcp_result_is_kept_once():
    from mcp import types
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("files", log_level="CRITICAL")

    @server.tool(structured_output=False)
    def lease():
        blocks = [
            types.TextContent(type="text", text="The deposit is 2,900."),
            types.EmbeddedResource(type="resource", resource=types.TextResourceContents(uri="doc://a", text="45 days")),
            types.ResourceLink(type="resource_link", name="Annex", uri="doc://b"),
            types.ImageContent(type="image", data="AA==", mime_type="image/png"),
        ]
        return types.CallToolResult(content=blocks, structured_content={"lines": 1})

    @server.tool()
    def names() -> list[str]:
        return ["a", "12"]

    with MCPTools(server) as tools:
        result = await tools["lease"].function()
        assert await tools["names"].function() == {"result": ["a", "12"]}
    assert result["data"] == {"lines": 1}
    assert all(part in result["text"] for part in ("2,900", "45 days", "Annex: doc://b", "image/png"))
