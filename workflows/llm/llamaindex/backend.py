"""Any LlamaIndex LLM as a Backend. It gets the prompt and nothing else: no grammar, and its own sampling."""

import asyncio
import inspect
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from llama_index.core.base.llms.types import ChatResponse, LLMMetadata
from llama_index.core.llms import LLM, CustomLLM
from llama_index.core.llms.function_calling import FunctionCallingLLM
from llama_index.core.tools import FunctionTool, ToolMetadata

from workflows.core.errors import ModelError, TenonError, one_line
from workflows.core.records import Usage
from workflows.engine.tool_prompt import escape_results, inline_tools, shown_tools
from workflows.llm.backend import Delta, ModelInfo, Reply, Request, ToolCall, ToolSpec
from workflows.llm.llamaindex.messages import calls_in, to_chat_message

_UNSTATED_WINDOW, _UNSTATED_MAX_TOKENS = 8192, 2048
# The providers' own words for the same things.
_FINISH_KEYS = ("finish_reason", "stop_reason", "done_reason", "finishReason", "stopReason")
_CUT = {"length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded", "content_filter"}
_USAGE_KEYS = {
    "prompt_tokens": ("prompt_tokens", "input_tokens", "prompt_eval_count", "prompt_token_count"),
    "completion_tokens": ("completion_tokens", "output_tokens", "eval_count", "candidates_token_count"),
    "cached_tokens": ("cached_tokens", "cache_read_input_tokens"),
}
_INNER_KEYS = ("choices", "candidates", "delta", "usage", "usage_metadata", "prompt_tokens_details")


class LlamaIndexBackend:
    def __init__(self, llm: LLM) -> None:
        self.llm = llm
        self._metadata: LLMMetadata | None = None

    async def info(self) -> ModelInfo:
        metadata = await self._read_metadata()
        window = metadata.context_window if metadata.context_window > 0 else _UNSTATED_WINDOW
        limit = metadata.num_output if metadata.num_output > 0 else _UNSTATED_MAX_TOKENS
        name = type(self.llm).__name__ if metadata.model_name == "unknown" else metadata.model_name
        return ModelInfo(name=name, window=window, max_tokens=min(limit, window // 2))

    async def stream(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        name, has_tools = (await self.info()).name, (await self._read_metadata()).is_function_calling_model
        native = bool(request.tools) and has_tools and isinstance(self.llm, FunctionCallingLLM)
        text, cut, last = "", False, None
        counts: dict[str, int] = {}
        try:
            async with aclosing(self._responses(request, native)) as responses:
                async for last in responses:
                    piece = last.delta if last.delta is not None else (last.message.content or "").removeprefix(text)
                    if piece:
                        text += piece
                        yield Delta(text=piece)
                    reports = _reports([last.raw, last.additional_kwargs, last.message.additional_kwargs])
                    cut = cut or _is_cut(reports)
                    counts |= _token_counts(reports)
            calls = self._calls(last) if native and last is not None and not cut else []
        except TenonError:
            raise
        except Exception as error:
            raise ModelError(f"The model {name} failed: {type(error).__name__}: {one_line(error)}") from error
        text = text or (last and last.message.content) or ""
        yield Reply(text=text, calls=calls, finish="length" if cut else "stop", usage=Usage(**counts), model=name)

    async def _read_metadata(self) -> LLMMetadata:
        if self._metadata is None:
            try:
                self._metadata = await asyncio.to_thread(lambda: self.llm.metadata)  # Some ask their server.
            except Exception as error:
                raise ModelError(f"{type(self.llm).__name__} cannot describe its model: {one_line(error)}") from error
        return self._metadata

    async def _responses(self, request: Request, native: bool) -> AsyncGenerator[ChatResponse, None]:
        tools = shown_tools(request)
        messages = escape_results(request.messages) if native else inline_tools(request.messages, tools)
        history = [*map(to_chat_message, messages)]
        blocking = _is_blocking(self.llm)

        async def ask(method: str) -> Any:
            function = getattr(self.llm, ("" if blocking else "a") + method + ("_with_tools" if native else ""))
            argument = [*map(_tool, tools)] if native else history
            extras = {"chat_history": list(history), "allow_parallel_tool_calls": True} if native else {}
            return await (asyncio.to_thread(function, argument, **extras) if blocking else function(argument, **extras))

        streamed = False
        if blocking or _unwrapped_code(type(self.llm), "astream_chat") is not _unwrapped_code(
            CustomLLM, "astream_chat"
        ):
            try:
                stream = await ask("stream_chat")
                async with aclosing(_in_threads(stream) if blocking else stream) as responses:
                    async for response in responses:
                        streamed = True
                        yield response
            except (NotImplementedError, TypeError, AttributeError):  # The last two: a stub that returns None.
                if streamed:
                    raise
        if not streamed:
            response = await ask("chat")
            yield response.model_copy(update={"delta": None})

    def _calls(self, response: ChatResponse) -> list[ToolCall]:
        """Raw arguments where there are any: the library's own reading completes JSON that was cut off."""
        if calls := calls_in(response.message):
            return calls
        listed = response.message.additional_kwargs.get("tool_calls") or []
        if listed and all(_get(_get(call, "function"), "name") for call in listed):
            pairs = [(_get(call, "id") or "", _get(call, "function")) for call in listed]
            return [ToolCall(id=id_, name=_get(one, "name"), arguments=_get(one, "arguments")) for id_, one in pairs]
        assert isinstance(self.llm, FunctionCallingLLM)
        chosen = self.llm.get_tool_calls_from_response(response, error_on_no_tool_call=False)
        return [ToolCall(id=one.tool_id, name=one.tool_name, arguments=one.tool_kwargs) for one in chosen]


def _unwrapped_code(kind: type, method: str) -> CodeType:
    """A method's code, under its decorators. The library's callbacks keep theirs in a closure, as `f`."""
    function: Any = getattr(kind, method)
    while callable(inner := getattr(function, "__wrapped__", None) or _enclosed(function)):
        function = inner
    code: CodeType = function.__code__
    return code


def _enclosed(function: Any) -> Any:
    return inspect.getclosurevars(function).nonlocals.get("f")


def _is_blocking(llm: LLM) -> bool:
    """Whether `achat` only calls a blocking twin, as that of CustomLLM and of many integrations does."""
    return not {"chat", "complete"}.isdisjoint(_unwrapped_code(type(llm), "achat").co_names)


async def _in_threads(stream: Any) -> AsyncGenerator[ChatResponse, None]:
    items = iter(stream)
    try:
        while (item := await asyncio.to_thread(next, items, None)) is not None:
            yield item
    finally:
        with suppress(ValueError, AttributeError):  # Its thread may be inside it still; then it stops when dropped.
            items.close()


@dataclass
class _SchemaMetadata(ToolMetadata):
    parameters: dict[str, Any] = field(default_factory=dict)

    def get_parameters_dict(self) -> dict[str, Any]:
        return dict(self.parameters)


def _tool(spec: ToolSpec) -> FunctionTool:
    """Only its description is used: the agent runs the real tool."""
    return FunctionTool(lambda: None, _SchemaMetadata(spec.description, spec.name, parameters=spec.parameters))


def _get(holder: Any, key: str) -> Any:
    return holder.get(key) if isinstance(holder, dict) else getattr(holder, key, None)


def _reports(holders: list[Any], depth: int = 3) -> list[Any]:
    """The places in a provider's raw response that may say how it ended and what it cost."""
    inner = [value for holder in holders for key in _INNER_KEYS if (value := _get(holder, key))]
    inner = [value[0] if isinstance(value, list) else value for value in inner]
    return holders + (_reports(inner, depth - 1) if inner and depth else [])


def _is_cut(reports: list[Any]) -> bool:
    reasons = [_get(report, key) for report in reports for key in _FINISH_KEYS]
    return any(str(getattr(reason, "name", reason)).lower() in _CUT for reason in reasons)


def _token_counts(reports: list[Any]) -> dict[str, int]:
    found = ((name, _get(report, key)) for name, keys in _USAGE_KEYS.items() for key in keys for report in reports)
    return {name: count for name, count in found if isinstance(count, int) and count > 0}
