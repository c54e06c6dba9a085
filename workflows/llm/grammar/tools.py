"""The grammar of an agent's turn: plain text, then any number of valid calls to the given tools."""

from collections.abc import Mapping, Sequence

from workflows.core.pointer import to_json
from workflows.llm.backend import ToolSpec
from workflows.llm.grammar.rules import Lark, ValueRules
from workflows.llm.grammar.terminals import literal
from workflows.shape.kinds import shape_of

OPEN, CLOSE = "<tool_call>", "</tool_call>"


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
    if OPEN in special:
        text = lark.terminal(f"/(?s:.+)/ & ~/(?s:.*){OPEN}(?s:.*)/")
        return lark.finish(f"{text} | {text}? {opening} {call} {more}")
    lark.lines += ["TEXT: /(?s:.*)/", f"head[lazy]: TEXT {opening}"]
    return lark.finish(f"TEXT | head {call} {more}")
