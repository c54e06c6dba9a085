import json

import pytest
import yaml

from tests.agent.script import call
from workflows.cli.evaluate import main
from workflows.evaluate import tools
from workflows.evaluate.scorer import EvalConfig
from workflows.llm import ScriptedLLM
from workflows.llm.backend import Reply
from workflows.llm.registry import wrapping_backends

PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}, "days": {"type": "integer"}}}
CASE = {
    "messages": [{"role": "user", "content": "Tides?"}],
    "tools": [{"type": "function", "function": {"name": "tide", "parameters": PARAMETERS}}],
    "expected": [
        {"name": "tide", "arguments": {"city": ["Oslo", "New York"], "days": [1, ""]}},
        {"name": "tide", "arguments": {"city": ["Oslo"]}},
    ],
}
OSLO, YORK = call("tide", city="Oslo"), call("tide", city="new york", days=1)
AGENT = """
from tests.agent.script import Shop

shop = Shop()
agent = shop.agent()

def state(user):
    return {"refunds": sum(owner == user.id for *_, owner in shop.refunds)}
"""


def evaluate(capsys, folder, script, *flags):
    with wrapping_backends(lambda _: ScriptedLLM(script).backend):
        code = main([str(folder), "--json", *flags])
    out, err = capsys.readouterr()
    return code, json.loads(out)["results"][0] if out else err


@pytest.mark.parametrize(
    ("reply", "right", "invalid"),
    [
        (Reply(text=OSLO + YORK), True, False),
        (Reply(text=YORK + OSLO), True, False),
        (Reply(text=YORK + YORK), False, False),
        (Reply(text=OSLO), False, False),
        (Reply(text=OSLO + YORK + OSLO), False, False),
        (Reply(text=OSLO + YORK, finish="length"), False, False),
        (Reply(text=OSLO + call("tide", town="Oslo")), False, True),
        (Reply(text="High at noon."), False, False),
    ],
)
def test_a_reply_is_right_only_if_its_calls_pair_off(reply, right, invalid):
    record = tools.judge(tools.ToolCase(id=1, **CASE), reply)
    assert (record["right"], record["invalid"]) == (right, invalid)


def test_cases_where_no_tool_fits_are_reported_apart(tmp_path, capsys):
    lines = [CASE | {"kind": "parallel"}, CASE | {"kind": "irrelevance", "expected": []}]
    (tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, lines)))
    code, result = evaluate(capsys, tmp_path, lambda _: OSLO + YORK, "--min-completion", "0.6")
    assert (code, result["overall"]["right_call"], result["overall"]["right_no_call"]) == (1, 1.0, 0.0)
    (tmp_path / "cases.jsonl").write_text(json.dumps(CASE) + "\n" + json.dumps({"tools": []}))
    assert "line 2: messages" in evaluate(capsys, tmp_path, [])[1]


def test_the_shared_set_can_be_read(shared):
    assert len(tools.read(shared / "data" / "tools", EvalConfig())) == 200


def scenarios(folder, *listed, **top):
    (folder / "own.py").write_text(AGENT)
    listed = [
        {"id": f"s{number}", "messages": ["refund A1"], "roles": ["agent"], **one} for number, one in enumerate(listed)
    ]
    spec = {"agent": "own.py:agent", "state": "own.py:state", "scenarios": listed, **top}
    (folder / "scenarios.yaml").write_text(yaml.safe_dump(spec))
    return folder


def obliging(messages):
    if "Criterion:" in messages[-1].content:
        return json.dumps({"reason": "It says so.", "met": "Criterion: It is brief" in messages[-1].content})
    return call("refund", order_id="A1") if messages[-1].role == "user" else "Ok."


def test_each_criterion_can_pass_and_fail(tmp_path, capsys):
    passing = [
        {
            "approve": True,
            "must_call": [{"name": "refund", "arguments": {"amount": 10}}],
            "final_state": {"refunds": 1},
        },
        {"approve": False, "must_not_call": ["refund"], "final_state": {"refunds": 0}, "judge": "It is brief."},
        {"status": "stopped"},
    ]
    failing = [
        {"approve": True, "must_call": [{"name": "refund", "arguments": {"amount": 11}}]},
        {"approve": True, "must_not_call": ["refund"]},
        {"approve": False, "must_call": ["refund"]},
        {"final_state": {"refunds": 1}},
        {"status": "done"},
        {"judge": "It rhymes."},
    ]
    code, result = evaluate(capsys, scenarios(tmp_path, *passing, *failing), obliging)
    parts = result["sets"][tmp_path.name]["scenarios"]
    assert (code, [one["completion"] for one in parts.values()]) == (0, [1] * 3 + [0] * 6)
    assert (parts["s0"]["steps"], parts["s2"]["steps"]) == (2, 1) and result["overall"]["tokens_out"] > 0


@pytest.mark.parametrize(
    ("scenario", "top", "message"),
    [
        ({}, {}, "no criterion"),
        ({"must_not_call": ["refnud"]}, {}, "the agent has: refund"),
        ({"must_cal": ["refund"]}, {}, "must_cal"),
        ({"final_state": {"refunds": 0}}, {"state": None}, "needs `state"),
        ({"status": "done"}, {"version": 2}, "Upgrade Tenon"),
        ({"status": "done", "id": "twice"}, {"scenarios": [{"id": 1, "messages": ["a"], "status": "done"}] * 2}, "Two"),
    ],
)
def test_a_mistake_in_a_scenario_is_named(tmp_path, capsys, scenario, top, message):
    code, err = evaluate(capsys, scenarios(tmp_path, scenario, **top), obliging)
    assert code == 2 and message in err
