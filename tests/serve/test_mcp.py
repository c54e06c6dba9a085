import asyncio
import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.serve.servers import ROOT, unique
from workflows.runs import open_store


@pytest.fixture(scope="module")
def people(server):
    return server.people(None, "manager")


@asynccontextmanager
async def connected(server, user, mode="auto"):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {user.key}"}, timeout=60, trust_env=False) as http,
        Client(streamable_http_client(f"{server.url}/mcp", http_client=http), mode=mode) as client,
    ):
        yield client


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_extracting_with_a_given_and_a_saved_schema(server, people, mode):
    user, name = people[0], unique()
    user.put(f"/v1/schemas/{name}", json={"schema": "city:verbatim"}).raise_for_status()
    async with connected(server, user, mode) as client:
        assert [one.name for one in (await client.list_tools()).tools] == ["extract", "list_schemas", "ask_policy"]
        listed = (await client.call_tool("list_schemas")).structured_content["schemas"]
        assert {"name": name, "description": "", "fields": ["city"]} in listed
        for schema in (name, {"properties": {"city": {"type": "string"}}}):
            result = await client.call_tool("extract", {"text": f"{name} 住在 成都", "schema": schema})
            assert result.structured_content["sources"]["/city"]["text"] == "成都"
            assert json.loads(result.content[0].text) == result.structured_content
    assert user.get(f"/v1/runs/{result.structured_content['run_id']}").is_success


async def test_a_failure_is_a_result_that_says_why(server, people):
    failures = {
        "No valid result": ("extract", {"text": "nonsense"}),
        "text: Field required": ("extract", {}),
        "no ready-made schema": ("extract", {"text": "a", "schema": "schema.json"}),
        "There is no tool": ("refund", {}),
    }
    async with connected(server, people[0]) as client:
        for why, call in failures.items():
            result = await client.call_tool(*call)
            assert result.is_error and why in result.content[0].text


async def test_a_key_is_needed_and_its_roles_decide_what_is_read(server, people):
    assert server.client("wrong").post("/mcp", json={}).status_code == 401
    answers = []
    for user in people:
        async with connected(server, user) as client:
            answers.append(
                (await client.call_tool("ask_policy", {"question": "高管奖金上限是多少？"})).structured_content
            )
    assert ["八十万元" in str(one) for one in answers] == [False, True], answers


async def test_cancelling_a_call_stops_the_model(server, people):
    async with connected(server, people[0]) as client:
        calling = asyncio.ensure_future(client.call_tool("extract", {"text": "hold:mcp in Oslo"}))
        await asyncio.to_thread(server.wait_for, "held mcp")
        calling.cancel()
        await asyncio.to_thread(server.wait_for, "stopped mcp")


@pytest.mark.server
async def test_stdio_acts_as_its_key_until_that_is_revoked(tmp_path):
    store = open_store(file := str(tmp_path / "tenon.db"))
    id, key = store.keys.add("ana", [])
    command = [sys.executable, "-m", "workflows.serve", "mcp", "--store", file]  # A process can have only one service.
    refused = await asyncio.to_thread(subprocess.run, command, input="", capture_output=True, text=True, cwd=ROOT)
    assert refused.returncode == 2 and "TENON_API_KEY" in refused.stderr

    arguments = ["-m", "tests.serve.scripted_server", str(tmp_path), json.dumps({"store": file, "stdio": True})]
    environment = os.environ | {"TENON_API_KEY": key}
    async with Client(
        StdioServerParameters(command=sys.executable, args=arguments, env=environment, cwd=ROOT)
    ) as client:
        assert [one.name for one in (await client.list_tools()).tools] == ["extract", "list_schemas"]
        result = await client.call_tool("extract", {"text": "住在 成都"})
        assert result.structured_content["value"] == {"city": "成都"}
        store.keys.revoke(id)
        await asyncio.sleep(1.1)  # The keys are read once a second.
        assert "revoked" in (await client.call_tool("extract", {"text": "in Oslo"})).content[0].text
    assert [run.id for run in store.runs.summaries(user="ana")] == [result.structured_content["run_id"]]
    assert store.replicas.ids() == set()
