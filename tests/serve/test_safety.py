import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.llm.chat_server import chat_server
from tests.serve.servers import unique, until


def nested(depth):
    return {"type": "array", "items": nested(depth - 1)} if depth else {"type": "string"}


def with_city(**city):
    return {"type": "object", "properties": {"city": city}}


DOUBLING = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 8} for n in range(10)} | {"d10": {"type": "object"}}


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ({"schema": "schemas/ticket.py:TicketInfo"}, "no ready-made schema"),
        ({"schema": "models.json"}, "no ready-made schema"),
        ({"schema": '{"$ref": "other.json"}'}, "not as a string"),
        ({"schema": {"$ref": "other.json"}}, "refers to"),
        ({"schema": {"$ref": "#/default", "default": {"$dynamicRef": "other.json"}}}, "refers to"),
        ({"schema": nested(40)}, "more than 32 levels"),
        ({"schema": {"description": "x" * 70_000}}, "the limit is 65,536"),
        ({"schema": {"$ref": "#/$defs/d0", "$defs": DOUBLING}}, "references followed"),
        ({"schema": with_city(pattern="((a{999}){999}){999}")}, "repeats"),
        ({"schema": {"patternProperties": {"((a{999}){999}){999}": {}}}}, "repeats"),
        ({"schema": {"anyOf": [{"pattern": f"a{{60000}}{n}"} for n in range(2)]}}, "repeats"),
        ({"examples": "examples.jsonl"}, "examples: Input should be a valid list"),
        ({"examples": [{"text": "a", "expected": {"city": "b"}}]}, "Example 1 has"),
        ({"llm": "some/model"}, "llm: Extra inputs"),
        ({"prompts": "."}, "prompts: Extra inputs"),
        ({"text": "x" * 200_001}, "at most 200000"),
        ({"text": " "}, "empty"),
    ],
)
def test_a_request_names_nothing_to_load_and_keeps_to_the_limits(reviewer, body, why):
    answer = reviewer.post("/v1/extract", json={"text": "in Oslo", **body})
    assert answer.status_code == 422 and why in answer.json()["error"]


def test_a_reference_to_a_url_is_not_fetched(ana):
    with chat_server() as other:
        other.verify_request = lambda *request: other.seen.append(request)
        assert ana.extract("in Oslo", schema=with_city(**{"$ref": other.url})).status_code == 422
        assert ana.extract("in Oslo", schema={"$schema": other.url, **with_city()}).status_code == 200
        assert other.seen == []


def test_a_slow_pattern_is_cut_short(ana):
    answer = ana.extract(f"in {'a' * 60}!", schema=with_city(type="string", pattern="^(a|aa)+$"))
    assert answer.status_code == 422 and "took more than 1 s" in answer.json()["error"]


@pytest.mark.parametrize(
    ("content", "status"),
    [
        (b'{"text": "\\ud83d"}', 400),
        (b'{"text": "\xff"}', 400),
        (b'{"text": "a", "min_confidence": NaN}', 400),
        (b'{"text": "a", "schema": {"maximum": 1e999}}', 400),
        (b"[" * 100 + b"]" * 100, 400),
        (b"[" * 100_000, 400),
        (b'{"text": "%s"}' % (b"x" * 2**23), 413),
        ([b" " * 2**20] * 9, 413),
        (b'{"text": "a\\u0000 Oslo"}', 200),
    ],
    ids=range(9),
)
def test_bodies(reviewer, content, status):
    assert (
        reviewer.post("/v1/extract", content=content, headers={"Content-Type": "application/json"}).status_code
        == status
    )


def test_other_sites_and_names_are_refused(server, ana):
    statuses = {
        ("Origin", server.url): 200,
        ("Origin", "http://other.example"): 403,
        ("Origin", "http://127.0.0.1:1"): 403,
        ("Origin", "null"): 403,
        ("Sec-Fetch-Site", "cross-site"): 403,
        ("Host", "other.example"): 421,
        ("Host", "localhost.other.example"): 421,
        ("Host", "localhost:1"): 200,
    }
    assert {header: ana.get("/v1/me", headers=[header]).status_code for header in statuses} == statuses
    assert ana.post("/v1/extract", content=b'{"text": "a"}', headers={"Content-Type": "text/plain"}).status_code == 415


def test_every_route_but_health_needs_a_key(server, ana):
    nobody = server.client("tenon_wrong")
    routes = [(method, path) for path, methods in nobody.read("/openapi.json")["paths"].items() for method in methods]
    assert len(routes) > 20
    assert [path for method, path in routes if nobody.request(method, path).status_code != 401] == ["/health"]


def test_loading_the_limits_and_draining(start, tmp_path):
    (tmp_path / "slow to load").touch()
    server = start(max_runs=1, max_wait=3, rate=60)
    client = server.owner()
    assert (client.get("/health").status_code, client.extract("in Oslo").json()["error"][:20]) == (
        503,
        "The model is loading",
    )
    server.release("loaded")
    assert server.ready() and client.read("/health") == {"status": "ready"}
    hasty, patient = server.people(None, None)

    with ThreadPoolExecutor(8) as pool:
        running = pool.submit(patient.extract, "hold:first Reykjavik")
        server.wait_for("held first")
        refusals = list(pool.map(lambda _: patient.extract(unique()), range(6)))
        assert {(one.status_code, one.headers["retry-after"]) for one in refusals} == {(429, "5")}
        assert sum(one.elapsed.total_seconds() >= 2.9 for one in refusals) == 4, "four wait, and the rest do not"

        answers = [hasty.get("/v1/me") for _ in range(100)]
        assert "60 requests a minute" in next(one for one in answers if one.status_code == 429).text
        assert patient.get("/v1/me").status_code == 200

        server.process.send_signal(signal.SIGTERM)
        until(lambda: client.get("/health").json() == {"status": "draining"})
        assert patient.extract("in Oslo").status_code == 503
        server.release("first")
        assert running.result().json()["value"] == {"city": "Reykjavik"}
    assert server.process.wait(60) == 0 and server.store.replicas.ids() == set()


def test_schemathesis_finds_nothing(server, tmp_path):
    (user,) = server.people("reviewer")
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
    command += ["--header", f"Authorization: Bearer {user.key}", "--max-examples", "5", "--seed", "1"]
    # A body can fit the description and still be unusable, such as a schema that is none.
    command += ["--exclude-checks", "positive_data_acceptance", "--phases", "examples,coverage,fuzzing"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


SLOW_KEYS = {"type": "object", "additionalProperties": False, "patternProperties": {"^(a|aa)+$": {}}}


@pytest.mark.parametrize(
    ("options", "form"),
    [
        ({"response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": SLOW_KEYS}}}, "%s"),
        (
            {"tools": [{"type": "function", "function": {"name": "a", "parameters": SLOW_KEYS}}]},
            '<tool_call>{"name": "a", "arguments": %s}</tool_call>',
        ),
    ],
)
def test_a_slow_pattern_for_keys_is_cut_short_in_a_completion(ana, options, form):
    messages = [{"role": "user", "content": "say:" + form % f'{{"{"a" * 60}!": 1}}'}]
    answer = ana.post("/v1/chat/completions", json={"model": "tenon", "messages": messages, **options})
    assert answer.status_code == 422 and "took more than 1 s" in answer.text


def test_the_schemas_of_a_completions_tools_have_a_limit_in_all(ana):
    large = {"type": "object", "description": "x" * 60_000}
    tools = [{"type": "function", "function": {"name": f"t{n}", "parameters": large}} for n in range(5)]
    body = {"model": "tenon", "messages": [{"role": "user", "content": "Hi"}], "tools": tools}
    answer = ana.post("/v1/chat/completions", json=body)
    assert answer.status_code == 400 and "the limit is 262,144" in answer.text
