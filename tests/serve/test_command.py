import socket

import pytest

from tests.llm.chat_server import chat_server, failing, saying
from tests.serve.servers import Server, until
from workflows.cli.serve import main

OWN = """
from pydantic import BaseModel, field_validator

from workflows.agent import GuardedAgent
from workflows.schemas import Verbatim


class Place(BaseModel):
    city: Verbatim

    @field_validator("city")
    @classmethod
    def shout(cls, city):
        if city == "lives":
            raise ValueError("that is a verb")
        return city


agent = GuardedAgent(instructions="Be brief.", max_tokens=60, max_steps=1, workflow_name="mine")
"""


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        ("--host 0.0.0.0", "needs an API key"),
        ("--allow-host tenon.example", "needs an API key"),
        ("--port 70000", "not a port"),
        ("--port {taken}", "Address already in use"),
        ("--allow-host https://a.example", "not a bare host name"),
        ("--agent missing.py:agent", "There is no file missing.py"),
        ("--index none", "There is no index"),
        ("--store :memory:", "a store that lasts"),
        ("keys", "required"),
    ],
)
def test_mistakes_are_named(arguments, why, capsys, monkeypatch):
    monkeypatch.setenv("TENON_STORE", "")  # The command may set it.
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(arguments.format(taken=taken.getsockname()[1]).split()) == 2
    assert why in capsys.readouterr().err


@pytest.fixture
def command(tmp_path):
    servers = []

    def command(*arguments):
        servers.append(Server(tmp_path, ["workflows.serve", "--port", "0", *arguments], tmp_path / "home/tenon.db"))
        return servers[-1]

    yield command
    for server in servers:
        server.kill()


@pytest.mark.model
def test_the_command_serves_an_operators_schema_and_agent_on_a_real_model(command, tmp_path):
    (own := tmp_path / "own.py").write_text(OWN)
    options = ["--schema", f"{own}:Place", "--agent", f"{own}:agent", "--min-confidence", "1"]
    client, text = command("--model", "smollm2-135m", *options).ready().owner(), "Ada lives in London."
    with client.streaming("/v1/extract/stream", {"text": text}) as events:
        record = list(events)[-1]["result"]
    span = record["sources"]["/city"]
    assert record["value"] == {"city": text[span["start"] : span["end"]]} and 0 < record["confidence"]["/city"] < 1
    (item,) = client.read("/v1/review")
    refusal = client.post(f"/v1/review/{item['id']}", json={"action": "correct", "value": {"city": "lives"}})
    assert "that is a verb" in refusal.json()["error"]
    assert "token" in [event["type"] for event in client.chat("Say hello.")]
    assert [run["workflow"] for run in client.read("/v1/runs")] == ["mine", "StructuredOutputWorkflow"]


def test_health_follows_a_model_server_and_a_model_that_does_not_exist_ends_the_command(command, tmp_path):
    with chat_server() as model:
        model.answers.append(saying('{"city": "Oslo"}'))
        (tmp_path / "home").mkdir()
        (tmp_path / "home/models.yaml").write_text(f"models: {{far: {{source: '{model.url}'}}}}")
        wrong = command("--model", "none", "--store", str(tmp_path / "other.db"))
        client = command("--model", "far", "--fields", "city").ready().owner()
        model.answers[0] = failing(401, "Who are you?")
        assert client.extract("in Oslo").status_code == 503
        assert client.get("/health").json() == {"status": "unavailable"}
        model.answers[0] = saying('{"city": "Oslo"}')
        until(lambda: client.get("/health").is_success)
        assert client.extract("in Oslo").json()["value"] == {"city": "Oslo"}
    assert wrong.process.wait(120) == 2
    assert 'There is no model "none"' in wrong.log and "Traceback" not in wrong.log
