import pytest

from workflows.llm.backend import ToolSpec
from workflows.parse import ReplyError, parse_tool_reply
from workflows.parse.tool_reply import ParsedCall, check_call, read_calls

ORDER = {"type": "object", "properties": {"id": {"type": "string", "x-verbatim": True}}, "required": ["id"]}
TOOLS = [ToolSpec(name="order", parameters=ORDER), {"type": "function", "function": {"name": "clock"}}]
CALL = '{"name": "order", "arguments": {"id": "A1"}}'


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        (f"Wait.<tool_call>{CALL}</tool_call>", "Wait."),
        (f"<tool_call>\n```json\n{CALL}\n```\n</tool_call>", ""),
        (f"<tool_call>[{CALL}]</tool_call>", ""),
        ("<tool_call>{'name': 'order', 'parameters': {'id': 'A1',}}</tool_call>", ""),
        ('<tool_call>{"function": {"name": "order", "arguments": "{\\"id\\": \\"A1\\"}"}}</tool_call>', ""),
        (f'<tool_call>{{"name": "clock"}}</tool_call></think>Now. <tool_call> {CALL} </tool_call>', "Now."),
        (f"```json\n{CALL}\n```", ""),
    ],
)
def test_a_call_is_read(reply, text):
    parsed = parse_tool_reply(reply, TOOLS)
    assert (parsed.text, parsed.calls) == (text, [ParsedCall("order", {"id": "A1"})])


@pytest.mark.parametrize(
    "reply", ["", "[]", "I write `<tool_call>` to call.", f"It would be {CALL}", '{"name": "order"}']
)
def test_text_stays_text(reply):
    parsed = parse_tool_reply(reply, TOOLS)
    assert (parsed.text, parsed.calls) == (reply, [])


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (f"<tool_call>{CALL}", "cut off"),
        ("Sure. <tool_call>", "cut off"),
        (f"<tool_call>{CALL}</tool_call>\n<tool_ca", "cut off"),
        (CALL[:-4], "cut off"),
        (f"{CALL}</tool_call>", "no opening"),
        ("<tool_call></tool_call>", "must be"),
        ('<tool_call>order(id="A1")</tool_call>', "broken"),
        ('<tool_call>{"name": "order", "id": "A1"}</tool_call>', "must be"),
        ('<tool_call>{"name": "order", "arguments": ["A1"]}</tool_call>', "JSON object"),
        ('<tool_call>{"name": "order", "arguments": "{\\"id\\": \\"A"}</tool_call>', "cut off"),
        ('<tool_call>{"name": "clock", "arguments": {"zone": 1}}</tool_call>', "/zone: is not an argument of clock"),
        ('<tool_call>{"name": "Order"}</tool_call>', 'no tool "Order" \\(there are: order, clock\\)'),
    ],
)
def test_a_bad_call_refuses_the_reply(reply, reason):
    with pytest.raises(ReplyError, match=reason):
        parse_tool_reply(reply, TOOLS)


def test_calls_can_be_read_first_and_checked_one_by_one():
    bad, good = read_calls(f'<tool_call>{{"name": "nope", "arguments": "x"}}{CALL}</tool_call>').calls
    assert bad == ParsedCall("nope", "x")
    assert check_call(good.name, good.arguments, TOOLS, source="order A1") == good
    with pytest.raises(ReplyError, match="not in the text"):
        check_call(good.name, good.arguments, TOOLS, source="order B2")
