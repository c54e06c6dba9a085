"""One LlamaIndex-style call on a Backend: keyword arguments → a Request, and its stream → responses or objects."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import Any
from uuid import uuid4

from llama_index.core.base.llms.types import ChatMessage, ChatResponse
from pydantic import BaseModel, ValidationError

from workflows.core.errors import ModelError, UsageError
from workflows.core.prompts import Prompts
from workflows.engine.tool_prompt import conversation_language, with_system
from workflows.llm.backend import Backend, Message, Reply, Request, Sampling, ToolCall, complete
from workflows.llm.generation import finished
from workflows.llm.llamaindex.messages import from_chat_message, spec_of, to_chat_message
from workflows.llm.tool_choice import request_with_tools
from workflows.parse.preview import PartialParser, ReplyBuffer
from workflows.parse.reply import parse_reply
from workflows.parse.tool_formats import TOOL_FORMATS, ToolFormat
from workflows.parse.tool_reply import read_arguments, read_calls
from workflows.shape.deadline import run_cancellable
from workflows.shape.kinds import shape_of

SAMPLING_TEMPERATURE = 0.7
_TOOL_OPTIONS = {"tools", "tool_choice", "parallel_tool_calls"}


async def get_response(backend: Backend, messages: Sequence[ChatMessage], options: dict[str, Any]) -> ChatResponse:
    request = await _request(backend, messages, options)
    return _response(request, await complete(backend, request), options, await _tool_format(backend))


async def stream_responses(
    backend: Backend, messages: Sequence[ChatMessage], options: dict[str, Any]
) -> AsyncGenerator[ChatResponse, None]:
    """The text so far, with calls held back, and last the whole response."""
    request, tool_format = await _request(backend, messages, options), await _tool_format(backend)
    buffer, shown = ReplyBuffer(), ""
    async with aclosing(backend.stream(request)) as stream:
        async for item in stream:
            if isinstance(item, Reply):
                response = _response(request, item, options, tool_format)
                content, shown = response.message.content or "", shown.lstrip() if request.tools else shown
                response.delta = content[len(shown) :] if content.startswith(shown) else ""
                yield response
                return
            if request.shape:
                continue
            visible = tool_format.before_markup(buffer.add(item.text) or "") if request.tools else shown + item.text
            if len(visible) > len(shown):
                yield ChatResponse(message=ChatMessage(role="assistant", content=visible), delta=visible[len(shown) :])
                shown = visible
    raise ModelError("The model's stream ended without a reply.")


async def stream_objects(
    backend: Backend,
    messages: Sequence[ChatMessage],
    output_cls: type[BaseModel],
    options: dict[str, Any],
    *,
    previews: bool,
) -> AsyncGenerator[Any, None]:
    """Unvalidated previews while the model writes, if they are wanted, and last the validated object."""
    from llama_index.core.program.utils import create_flexible_model

    request, shape = await _request(backend, messages, options), shape_of(output_cls)
    source = "\n".join(message.content for message in request.messages if message.role != "assistant")
    prompt = Prompts().render("structured", conversation_language(request.messages), schema=shape.reply_schema)
    request = replace(request, messages=with_system(request.messages, prompt), shape=shape, source=source)
    flexible = create_flexible_model(output_cls) if previews else None
    parser = PartialParser("{")
    async with aclosing(backend.stream(request)) as stream:
        async for item in stream:
            if isinstance(item, Reply):
                parse = partial(parse_reply, finished(item).text, shape, source=source)
                yield (await run_cancellable(parse, len(item.text))).value
                return
            if flexible is not None and (data := parser.feed(item.text)):
                yield flexible.model_validate(data)
    raise ModelError("The model's stream ended without a reply.")


async def _request(backend: Backend, messages: Sequence[ChatMessage], options: dict[str, Any]) -> Request:
    sampling = _sampling((await backend.info()).sampling, options)
    turns = [from_chat_message(message) for message in messages]
    tools = [spec_of(tool) for tool in options.get("tools") or ()]
    return request_with_tools(turns, tools, options.get("tool_choice") or None, sampling=sampling)


def _sampling(configured: Sampling, options: dict[str, Any]) -> Sampling:
    given = {name: value for name, value in options.items() if value is not None and name not in _TOOL_OPTIONS}
    if "max_new_tokens" in given:
        given["max_tokens"] = given.pop("max_new_tokens")
    if "do_sample" in given:
        wanted = given.get("temperature", configured.temperature or SAMPLING_TEMPERATURE)
        given["temperature"] = wanted if given.pop("do_sample") else 0.0
    try:
        return Sampling.model_validate(configured.model_dump() | given)
    except ValidationError as error:
        first = error.errors()[0]
        known = ", ".join([*Sampling.model_fields, "do_sample"])
        raise UsageError(f"Cannot use {first['loc'][0]}: {first['msg']}. A call's settings are: {known}.") from None


def _response(request: Request, reply: Reply, options: dict[str, Any], tool_format: ToolFormat) -> ChatResponse:
    text, calls = reply.text, reply.calls
    if request.shape is not None:
        finished(reply)
        text, calls = "", calls or [ToolCall(**parse_reply(text, request.shape).value)]
    elif request.tools:
        if calls or tool_format.has_call(text):
            finished(reply)
        read = read_calls(text, tool_format)
        text, calls = read.text, calls or [ToolCall(name=call.name, arguments=call.arguments) for call in read.calls]
    calls = [
        ToolCall(id=call.id or f"call_{uuid4().hex[:12]}", name=call.name, arguments=read_arguments(call.arguments))
        for call in (calls if options.get("parallel_tool_calls", True) else calls[:1])
    ]
    return ChatResponse(
        message=to_chat_message(Message(role="assistant", content=text, calls=calls)),
        raw=reply,
        additional_kwargs={"finish_reason": reply.finish, **reply.usage.model_dump()},
    )


async def _tool_format(backend: Backend) -> ToolFormat:
    return TOOL_FORMATS[(await backend.info()).tool_format]
