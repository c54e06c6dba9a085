import json

import pytest

from workflows.parse import ReplyError, parse_reply, parse_tool_reply


def outcomes(file, parse):
    for line in file.read_text(encoding="utf-8").splitlines():
        case = json.loads(line)
        try:
            yield case, parse(case)
        except ReplyError as error:
            yield case, error


def value_of(case):
    return parse_reply(case["reply"], case["schema"]).value


def calls_of(case):
    reply = parse_tool_reply(case["reply"], case["tools"])
    return {"calls": [{"name": call.name, "arguments": call.arguments} for call in reply.calls], "text": reply.text}


@pytest.mark.parametrize(("name", "parse"), [("replies", value_of), ("tool_replies", calls_of)])
def test_every_case(shared, name, parse):
    results = list(outcomes(shared / "cases" / f"{name}.jsonl", parse))
    wrong = {
        case["id"]: got
        for case, got in results
        if not (isinstance(got, ReplyError) if "refuse" in case else got == case["expect"])
    }
    assert results
    assert wrong == {}
