"""Conversations with tools, made fit for a chat template: one that has a form for them, or one that has none."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from workflows.core.pointer import to_json
from workflows.core.prompts import Language, Prompts, language_of
from workflows.engine.request import Message, Request, ToolSpec
from workflows.parse.tool_formats import HERMES, ToolFormat, escape_result
from workflows.shape.shape import Shape


def shown_tools(request: Request) -> list[ToolSpec]:
    """The tools with their parameters as the model writes them: a quoted number or date is a string."""
    if request.source is None:
        return request.tools
    return [tool.model_copy(update={"parameters": Shape(tool.parameters).reply_schema}) for tool in request.tools]


def inline_tools(
    messages: Sequence[Message], tools: Sequence[ToolSpec], prompts: Prompts | None = None
) -> list[Message]:
    """`messages` with only system, user and assistant turns, in Hermes' form for tools, calls and results."""
    prompts, language = prompts or Prompts(), conversation_language(messages)
    plain: list[Message] = []
    for are_results, turns in groupby(escape_results(messages), lambda message: message.role == "tool"):
        if are_results:
            # With no word on what to do next, a small model writes a result of its own.
            parts = [*map(_result, turns), prompts.render("tools_results", language).strip()]
            plain.append(Message(role="user", content="\n".join(parts)))
        else:
            plain += (_with_calls(message, HERMES) for message in turns)
    if not tools:
        return plain
    listed = [tool.as_openai() for tool in tools]
    return with_system(plain, prompts.render("tools", language, tools=listed))


def for_template(messages: Sequence[Message], has_tools: bool, tool_format: ToolFormat) -> list[Message]:
    """`messages` with what a chat template of this format would leave out or refuse put right."""
    turns = list(_one_call_a_turn(messages) if tool_format.layout == "single" else messages)
    if not tool_format.template_writes_calls:
        turns = [_with_calls(message, tool_format) for message in turns]
    if has_tools and tool_format.system_prompt and turns[0].role == "system":
        language, opening = conversation_language(turns), tool_format.openings[0]
        turns = with_system(turns, Prompts().render(tool_format.system_prompt, language, opening=opening))
    return turns


def alternating(messages: Sequence[Message]) -> list[Message]:
    """For a template that has no system turn, or that wants an assistant's turn before each further user's."""
    turns: list[Message] = []
    for message in messages:
        role = "user" if message.role == "system" else message.role
        before = turns[-1].role if turns and role == "user" else None
        if before == "tool":
            turns.append(Message(role="assistant", content="…"))
        content = f"{turns.pop().content}\n\n{message.content}" if before == "user" else message.content
        turns.append(message.model_copy(update={"role": role, "content": content}))
    return turns


def escape_results(messages: Sequence[Message]) -> list[Message]:
    return [
        message.model_copy(update={"content": escape_result(message.content)}) if message.role == "tool" else message
        for message in messages
    ]


def conversation_language(messages: Sequence[Message]) -> Language:
    """That of the first user's turn, so that the prompt's prefix stays the same as a conversation grows."""
    return language_of(next((message.content for message in messages if message.role == "user"), ""))


def with_system(messages: Sequence[Message], text: str) -> list[Message]:
    """`messages` with `text` at the end of the system message."""
    if messages and messages[0].role == "system":
        return [Message(role="system", content=f"{messages[0].content}\n\n{text}".strip()), *messages[1:]]
    return [Message(role="system", content=text), *messages]


def _one_call_a_turn(messages: Sequence[Message]) -> Iterator[Message]:
    """A turn's further calls each move to just before their result."""
    waiting: list[Message] = []
    for message in messages:
        if message.role == "tool":
            yield from (turn for turn in waiting if turn.calls[0].id == message.call_id)
        elif message.calls:
            waiting = [Message(role="assistant", calls=[call]) for call in message.calls[1:]]
        yield message.model_copy(update={"calls": message.calls[:1]})


def _with_calls(message: Message, tool_format: ToolFormat) -> Message:
    if not message.calls:
        return message
    calls = tool_format.write((call.name, call.arguments) for call in message.calls)
    return Message(role=message.role, content="\n".join(filter(None, [message.content, calls])))


def _result(message: Message) -> str:
    opening, closing = HERMES.result_tags
    named = f" id={to_json(message.call_id)}" if message.call_id else ""
    return f"{opening[:-1]}{named}>\n{message.content}\n{closing}"
