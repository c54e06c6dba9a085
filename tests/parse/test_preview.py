import json

import pytest

from workflows.agent import streaming
from workflows.agent.guards.claims import Facts
from workflows.extract import PartialValueEvent, StructuredOutputWorkflow
from workflows.llm import ScriptedLLM
from workflows.parse.preview import SHORT_REPLY, PartialParser, ReplyBuffer


def pieces(text, size=4):
    return [text[start : start + size] for start in range(0, len(text), size)]


def test_a_short_reply_gives_a_preview_at_every_piece():
    parser, words = PartialParser(), "x" * (SHORT_REPLY - 30)
    assert parser.feed('Here it is: {"a": "') == {"a": ""}
    assert [parser.feed(letter) for letter in words] == [{"a": words[: at + 1]} for at in range(len(words))]


def test_a_long_reply_is_read_a_fixed_number_of_times_over_and_never_far_behind():
    buffer, text = ReplyBuffer(), "word " * 100_000
    lengths = [len(read) for piece in pieces(text) if (read := buffer.add(piece))]
    assert sum(lengths) < 150 * len(text) and lengths[-1] > 0.99 * len(text)


@pytest.mark.parametrize("value", [{"a": [{"name": f"Part {n}"} for n in range(2000)]}, {"a": "word " * 10_000}])
async def test_the_previews_of_an_extraction_are_in_proportion_to_its_reply(value):
    reply = json.dumps(value)
    handler = StructuredOutputWorkflow({"type": "object"}, llm=ScriptedLLM([reply])).run(text="An invoice.")
    sizes = [len(json.dumps(one.value)) async for one in handler.stream_events() if isinstance(one, PartialValueEvent)]
    assert (await handler).value == value
    assert sum(sizes) < 60 * len(reply) and sizes[-1] > 0.95 * len(reply)


def test_an_agent_does_not_read_a_long_call_again_at_every_piece(monkeypatch):
    readings = []
    monkeypatch.setattr(streaming, "mentions_action", readings.append)
    stream = streaming.TextStream(Facts(), lambda event: None)
    for piece in pieces('<tool_call>{"name": "note", "arguments": {"text": "' + "word " * 20_000):
        stream.feed(piece)
    assert 0 < len(readings) < 2000
