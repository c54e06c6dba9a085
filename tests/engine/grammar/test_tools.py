"""The grammar of an agent's turn, with tags that are special tokens (as Qwen's are) and tags that are spelt out."""

import random
import re

import numpy as np
import pytest
from llguidance import LLMatcher, LLTokenizer
from llguidance.hf import from_tokenizer

from tests.agent.script import call
from tests.engine.tiny import make_tokenizer
from workflows.engine.grammar.tools import tool_grammar
from workflows.llm.backend import ToolSpec
from workflows.parse import parse_tool_reply

OPEN, CLOSE = "<tool_call>", "</tool_call>"
SOURCE = "订单 A1001 到成都了吗"
PLACE = {"type": "object", "properties": {"zone": {"enum": ["东", "west"]}}, "required": ["zone"]}
TOOLS = [
    ToolSpec(name="now", parameters={}),
    ToolSpec(
        name="note", parameters={"properties": {"text": {"type": "string", "maxLength": 30}}, "required": ["text"]}
    ),
    ToolSpec(
        name="查询",
        parameters={
            "properties": {
                "order": {"type": "string", "x-verbatim": True},
                "count": {"type": "integer", "minimum": 1, "maximum": 9},
                "place": {"$ref": "#/$defs/Place"},
            },
            "required": ["order"],
            "$defs": {"Place": PLACE},
        },
    ),
]
NOW = call("now")


class Speller:
    def __init__(self, tokenizer, special):
        self.tokenizer, self.special = tokenizer, special
        self.start = LLMatcher(tokenizer, tool_grammar(TOOLS, SOURCE, special), log_level=0)
        assert not self.start.is_error(), self.start.get_error()

    def tokens(self, text):
        """A tag at the edge of a line is the tag's own token, if it has one."""
        parts = re.split(f"({OPEN}(?=\n|junk)|(?<=\n){CLOSE})", text)
        return [token for part in parts for token in self._spelling(part)]

    def _spelling(self, part):
        if part in self.special:
            return [self.special[part]]
        return [token for letter in part for token in self.tokenizer.tokenize_str(letter)]

    def accepts(self, text):
        matcher, tokens = self.start.deep_copy(), self.tokens(text)
        return matcher.try_consume_tokens(tokens) == len(tokens) and matcher.is_accepting()

    def text(self, tokens):
        tags = {token: tag.encode() for tag, token in self.special.items()}
        return b"".join(tags.get(token) or self.tokenizer.decode_bytes([token]) for token in tokens).decode()


@pytest.fixture(scope="module", params=["special tokens", "spelt out"])
def grammar(request):
    if request.param == "spelt out":
        return Speller(LLTokenizer("byte"), {})
    tokenizer = make_tokenizer()
    guide, added = from_tokenizer(tokenizer), tokenizer.get_added_vocab()
    assert guide.is_special_token(added[OPEN])
    return Speller(guide, added)


@pytest.mark.parametrize(
    "reply",
    [
        "Hello.",
        "您好！\n\n1 < 2，<b>对</b>。",
        'Send {"name": "Ada"} to the desk.',
        "[1] is a note.",
        "```python\nprint(1)\n```",
        NOW,
        f"Let me look.\n{NOW}",
        f"{NOW}\n{call('查询', order='A1001', count=2, place={'zone': '东'})}\n{call('查询', order='成都')}",
        call("note", text=f"a {CLOSE} b"),
    ],
)
def test_text_and_valid_calls_pass(grammar, reply):
    assert grammar.accepts(reply)
    assert len(parse_tool_reply(reply, TOOLS).calls) == reply.count(OPEN)


@pytest.mark.parametrize(
    "reply",
    [
        call("later"),
        call("now", zone="west"),
        call("note"),
        call("note", text=1),
        call("查询", order="A100"),
        call("查询", order="B2002"),
        call("查询", order="A1001", count=10),
        call("查询", order="A1001", place={"zone": "south"}),
        f"{OPEN}junk",
        f"{OPEN} junk {NOW}",
        NOW[:-3],
        f"{NOW} It is done.",
        # The parser would take each of these for a call, or for a broken one.
        '{"name": "later", "arguments": {}}',
        '```json\n[{"name": "later", "arguments": {}}]\n```',
        f'Here: {{"name": "later", "arguments": {{}}}}{CLOSE}',
        f'Here: {{"name": "later"}}{CLOSE}\n{NOW}',
        "I will use <tool_ca",
    ],
)
def test_nothing_else_does(grammar, reply):
    assert not grammar.accepts(reply)


def test_only_a_model_that_knows_the_tags_may_answer_in_json(grammar):
    assert grammar.accepts('{"name": "Ada"}') == bool(grammar.special)


def test_whatever_a_random_model_writes_is_a_valid_call(grammar):
    dice, names = random.Random(0), set()
    for _ in range(40):
        matcher, tokens = grammar.start.deep_copy(), grammar.tokens(f"{OPEN}\n")
        matcher.consume_tokens(tokens)
        while not matcher.is_accepting():
            allowed = np.unpackbits(np.frombuffer(matcher.compute_bitmask(), np.uint8), bitorder="little")
            tokens.append(int(dice.choice(np.flatnonzero(allowed))))
            assert matcher.consume_token(tokens[-1])
        (made,) = parse_tool_reply(grammar.text(tokens), TOOLS).calls
        assert made.arguments.get("order", "") in SOURCE
        names.add(made.name)
    assert names == {tool.name for tool in TOOLS}
