"""The grammar of an agent's turn: plain text, then any number of valid calls to the given tools."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from workflows.core.pointer import to_json
from workflows.engine.grammar.rules import COMMA, Lark, ValueRules
from workflows.engine.grammar.terminals import literal
from workflows.engine.request import ToolSpec
from workflows.parse.tool_formats import HERMES, ToolFormat
from workflows.shape.kinds import shape_of

_ANYTHING = "/(?s:.*)/"
_JSON = r"/([\s,\[]|```(json)?)*\{(?s:.*)/"
_ARGUMENTS = r"/(?s:.*)(arguments|parameters)['\"]?\s*:(?s:.*)/"


def tool_grammar(
    tools: Sequence[ToolSpec],
    source: str | None,
    special: Mapping[str, int],
    tool_format: ToolFormat = HERMES,
    context: dict[str, Any] | None = None,
) -> str:
    """`special` holds the tokenizer's special tokens: Qwen's tags are among them, and other models spell them out."""
    lark = Lark(source, context)
    tags = {tag: f"<[{special[tag]}]>" if tag in special else literal(tag) for tag in tool_format.tags}
    calls = lark.rule(_after_opening(_call(lark, tools, tool_format), tags, tool_format))
    # Text must not hold what the parser takes for a call: a tag, or JSON with the tags left out.
    # A model that was trained on the tags may mean its JSON as an answer. Any other is turned away at the brace.
    has_own_tag = tool_format.layout != "single" and tool_format.openings[0] in special
    untagged = f"({_JSON} & {_ARGUMENTS})" if has_own_tag else _JSON
    text = lark.terminal(f"{_ANYTHING} & ~({_ANYTHING} {_any_of(tags)} {_ANYTHING}) & ~{untagged}")
    answer = lark.terminal(rf"{text} & /(?s:.+)/ & ~({_ANYTHING} {_any_of(tool_format.cut_openings())} /\s*/)")
    replies = [answer, calls] if tool_format.layout == "single" else [answer]
    for tag in tool_format.openings:
        if tag in special:
            replies.append(f"{answer}? {tags[tag]} {calls}")
        else:
            lark.lines.append(f"{(head := lark.new_name())}[lazy]: {text} {tags[tag]}")
            replies.append(f"{head} {calls}")
    return lark.finish(" | ".join(replies))


def _call(lark: Lark, tools: Sequence[ToolSpec], tool_format: ToolFormat) -> str:
    options = []
    for tool in tools:
        parameters = shape_of({"type": "object", "properties": {}, **tool.parameters})
        head = literal(f'{{"name": {to_json(tool.name)}, "{tool_format.arguments_key}": ')
        options.append(f"{head} {ValueRules(lark, parameters.outline).root()}")
    return lark.rule(f'({" | ".join(options)}) "}}"')


def _after_opening(call: str, tags: Mapping[str, str], tool_format: ToolFormat) -> str:
    if tool_format.layout == "blocks":
        block = f'"\\n" {call} "\\n" {tags[tool_format.closing]}'
        return f'{block} ("\\n" {tags[tool_format.openings[0]]} {block})*'
    if tool_format.layout == "list":  # Mistral's older tokenizers put a space before the list.
        return f'("[" | " [") {call} ({COMMA} {call})* "]"'
    return call


def _any_of(texts: Iterable[str]) -> str:
    return f"({' | '.join(map(literal, texts))})"
