"""The grammar of an agent's turn: plain text, then any number of valid calls to the given tools."""

from collections.abc import Mapping, Sequence

from workflows.core.pointer import to_json
from workflows.engine.grammar.rules import Lark, ValueRules
from workflows.engine.grammar.terminals import literal
from workflows.engine.request import ToolSpec
from workflows.shape.kinds import shape_of

OPEN, CLOSE = "<tool_call>", "</tool_call>"

# Text must not hold what the parser takes for a call: a tag, or JSON with the tags left out.
_TAG = r"/(?s:.*)<\/?tool_call>(?s:.*)/"
_JSON = r"/([\s,\[]|```(json)?)*\{(?s:.*)/"
_ARGUMENTS = r"/(?s:.*)(arguments|parameters)['\"]?\s*:(?s:.*)/"
_CUT_TAG = r"/(?s:.*)<tool[_cal]*\s*/"


def tool_grammar(tools: Sequence[ToolSpec], source: str | None, special: Mapping[str, int]) -> str:
    """`special` holds the tokenizer's special tokens: Qwen's tags are among them, and other models spell them out."""
    lark = Lark(source)
    calls = []
    for tool in tools:
        parameters = shape_of({"type": "object", "properties": {}, **tool.parameters})
        head = literal(f'\n{{"name": {to_json(tool.name)}, "arguments": ')
        calls.append(f"{head} {ValueRules(lark, parameters.outline).root()}")
    opening, closing = (f"<[{special[tag]}]>" if tag in special else literal(tag) for tag in (OPEN, CLOSE))
    call = lark.rule(f'({" | ".join(calls)}) "}}\\n" {closing}')
    more = f'("\\n" {opening} {call})*'
    # A model that was trained on the tags may mean its JSON as an answer. Any other is turned away at the brace.
    untagged = f"({_JSON} & {_ARGUMENTS})" if OPEN in special else _JSON
    text = lark.terminal(f"/(?s:.*)/ & ~{_TAG} & ~{untagged}")
    answer = lark.terminal(f"{text} & /(?s:.+)/ & ~{_CUT_TAG}")
    if OPEN in special:
        return lark.finish(f"{answer} | {answer}? {opening} {call} {more}")
    lark.lines.append(f"head[lazy]: {text} {opening}")
    return lark.finish(f"{answer} | head {call} {more}")
