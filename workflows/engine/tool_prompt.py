"""Tools and calls written into plain messages, for a model whose chat template has no place for them."""

from collections.abc import Sequence
from itertools import groupby

from workflows.core.pointer import to_json
from workflows.core.prompts import Language, Prompts, language_of
from workflows.engine.request import Message, ToolSpec


def inline_tools(
    messages: Sequence[Message], tools: Sequence[ToolSpec], prompts: Prompts | None = None
) -> list[Message]:
    """`messages` with only system, user and assistant turns, in Qwen2.5's form for tools, calls and results."""
    prompts, language = prompts or Prompts(), conversation_language(messages)
    plain: list[Message] = []
    for are_results, turns in groupby(messages, lambda message: message.role == "tool"):
        if are_results:
            # With no word on what to do next, a small model writes a result of its own.
            parts = [*map(_result, turns), prompts.render("tools_results", language).strip()]
            plain.append(Message(role="user", content="\n".join(parts)))
        else:
            plain += map(_with_calls, turns)
    if not tools:
        return plain
    listed = [tool.as_openai() for tool in tools]
    return with_system(plain, prompts.render("tools", language, tools=listed))


def conversation_language(messages: Sequence[Message]) -> Language:
    """That of the first user's turn, so that the prompt's prefix stays the same as a conversation grows."""
    return language_of(next((message.content for message in messages if message.role == "user"), ""))


def with_system(messages: Sequence[Message], text: str) -> list[Message]:
    """`messages` with `text` at the end of the system message."""
    if messages and messages[0].role == "system":
        return [Message(role="system", content=f"{messages[0].content}\n\n{text}".strip()), *messages[1:]]
    return [Message(role="system", content=text), *messages]


def _with_calls(message: Message) -> Message:
    if not message.calls:
        return message
    calls = [to_json({"name": call.name, "arguments": call.arguments}) for call in message.calls]
    parts = [message.content, *(f"<tool_call>\n{call}\n</tool_call>" for call in calls)]
    return Message(role=message.role, content="\n".join(filter(None, parts)))


def _result(message: Message) -> str:
    named = f" id={to_json(message.call_id)}" if message.call_id else ""
    # A result must not be able to close its own block and go on as the user.
    content = message.content.replace("</tool_response", "<\\/tool_response")
    return f"<tool_response{named}>\n{content}\n</tool_response>"
