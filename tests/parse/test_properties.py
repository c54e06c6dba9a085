import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workflows.parse import ReplyError, parse_reply, parse_tool_reply
from workflows.parse.lenient import read_value

seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)
MARKS = [*"{}[]\"',:\\/*#\n “”，：｛｝a1-", "//", "```", "null", "<think>", "</think>", "<tool_call>", "</tool_call>"]
noise = st.lists(st.sampled_from(MARKS), max_size=12).map("".join)
strings = noise | st.text(max_size=6)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | strings,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(strings, inner, max_size=3),
    max_leaves=8,
)
objects = st.dictionaries(strings, values, min_size=1, max_size=3)
TOOLS = [{"name": "note", "parameters": {"type": "object", "additionalProperties": True}}]


@seeded
@given(values, st.booleans(), st.sampled_from([None, 2]))
def test_the_lenient_reader_agrees_with_json(value, escaped, indent):
    text = json.dumps(value, ensure_ascii=escaped, indent=indent)
    assert read_value(text, 0) == (value, len(text))


@seeded
@given(objects, st.sampled_from(["```json\n%s\n```", "Here {it} is [1]: %s Done.", "<think>{}</think>%s", "%s\n"]))
def test_wrapping_never_changes_a_value(value, wrapper):
    assert parse_reply(wrapper % json.dumps(value, ensure_ascii=False)).value == value


@seeded
@given(objects)
def test_no_cut_gives_a_value_or_a_call(value):
    text = json.dumps(value, ensure_ascii=False)
    call = f'<tool_call>{{"name": "note", "arguments": {text}}}</tool_call>'
    assert parse_tool_reply(call, TOOLS).calls[0].arguments == value
    for end in range(len(text)):
        with pytest.raises(ReplyError):
            parse_reply(text[:end])
    for end in range(len("<tool"), len(call)):
        with pytest.raises(ReplyError):
            parse_tool_reply(call[:end], TOOLS)


@settings(seeded, max_examples=600)
@given(st.lists(noise | st.just("\ud800") | st.just('{"a": 1}'), max_size=5).map("".join))
def test_noise_gives_printable_json_or_a_reply_error(text):
    try:
        json.dumps(parse_reply(text).value, ensure_ascii=False, allow_nan=False).encode()
    except ReplyError as error:
        assert str(error).encode()
    with suppress(ReplyError):
        assert isinstance(parse_tool_reply(text, TOOLS).text, str)
