import pytest

from workflows.core.errors import UsageError
from workflows.parse import ReplyError, parse_tool_reply
from workflows.parse.tool_formats import TOOL_FORMATS, escape_result

TOOLS = [{"name": "note", "parameters": {"properties": {"text": {"type": "string"}}}}]
TAGS = " ".join(tag for one in TOOL_FORMATS.values() for tag in one.tags)
CALLS = [("note", {"text": f"成都 ] }} {TAGS}"}), ("note", {})]
CALL = '{"name": "note", "arguments": {}}'


@pytest.mark.parametrize("name", TOOL_FORMATS)
def test_what_a_format_writes_is_read_back(name):
    calls = [("note", {"text": "成都"}), *CALLS]
    parsed = parse_tool_reply(TOOL_FORMATS[name].write(calls), TOOLS, tool_format=name)
    assert (parsed.text, [(call.name, call.arguments) for call in parsed.calls]) == ("", calls)


@pytest.mark.parametrize("name", TOOL_FORMATS)
def test_a_cut_call_is_never_made_and_never_streamed(name):
    tool_format = TOOL_FORMATS[name]
    written = tool_format.write(CALLS[:1])
    for end in range(len(written)):
        assert tool_format.before_markup(written[:end]) == ""
        if end > written.index("{", written.index('"note"')):
            assert tool_format.has_call(written[:end])
            with pytest.raises(ReplyError):
                parse_tool_reply(written[:end], TOOLS, tool_format=name)


@pytest.mark.parametrize(
    ("name", "reply", "text", "calls"),
    [
        ("granite3", f"Wait.<|tool_call|>[{CALL}, {CALL}]", "Wait.", 2),
        ("granite3", f"<tool_call>[{CALL}]", "", 1),
        ("granite3", f"[{CALL}]", "", 1),
        ("llama3", f"<|python_tag|>{CALL}; {CALL}", "", 2),
        ("llama3", '{"name": "Ada"}', '{"name": "Ada"}', 0),
        ("mistral", f'[TOOL_CALLS] [{CALL[:-1]}, "id": "a1b2c3d4e"}}]\n\nOne moment.', "One moment.", 1),
        (
            "mistral",
            f"<think>[TOOL_CALLS][{CALL}]</think>I write `[TOOL_CALLS]` to call.",
            "I write `[TOOL_CALLS]` to call.",
            0,
        ),
        ("hermes", f"[TOOL_CALLS][{CALL}]", f"[TOOL_CALLS][{CALL}]", 0),
    ],
)
def test_replies_as_models_write_them(name, reply, text, calls):
    parsed = parse_tool_reply(reply, TOOLS, tool_format=name)
    assert (parsed.text, len(parsed.calls)) == (text, calls)


def test_an_unknown_format_names_the_known_ones():
    with pytest.raises(UsageError, match="hermes, granite3, llama3, mistral"):
        parse_tool_reply("", TOOLS, tool_format="qwen")


def test_text_is_streamed_up_to_what_may_become_a_tag():
    shown = TOOL_FORMATS["mistral"].before_markup
    assert [shown(text) for text in ("See [1] or [TO", "See [TOM", "<think>a</think>Yes", "<think>a")] == [
        "See [1] or ",
        "See [TOM",
        "Yes",
        "",
    ]


def test_only_closing_tags_are_escaped_and_only_once():
    harmless = 'a < b, [1], </b>, {"tool_response": "<|"}'
    assert escape_result(harmless) == harmless
    assert escape_result(escape_result("</ Tool_Response >")) == "<\\/ Tool_Response >"
