"""The chat-completions format: a Request as a body, and a server's answer, streamed or whole, as a Reply."""

import json
import re
from collections.abc import AsyncGenerator, AsyncIterator
from io import StringIO
from typing import Any

from workflows.core.pointer import to_json
from workflows.core.records import Usage
from workflows.engine.tool_prompt import escape_results, inline_tools, shown_tools
from workflows.llm.backend import Message, Reply, Request, ToolCall
from workflows.llm.remote.logprobs import ranges_of
from workflows.llm.remote.tool_schema import plain_schema

MAX_RESPONSE_BYTES = 64_000_000
DONE: dict[str, Any] = {}
_DATA = ("const", "enum", "default", "examples")
_FORMATS = ("date", "time", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "uri", "uuid")
_LOOKAROUND = re.compile(r"\(\?<?[=!]")

# Settings that some servers refuse, and the words by which a refusal names each.
OPTIONAL = {
    "stream_options": "stream_options|include_usage",
    "logprobs": "logprobs",
    "top_k": "top_k",
    "repetition_penalty": "repetition_penalty",
    "chat_template_kwargs": "chat_template",
    "seed": r"\bseed\b",
    "max_tokens": "max_completion_tokens",
    "tools": r"tool.choice|support.{0,20}\btools\b|\btools\b.{0,30}(support|require)",
    "response_format": "response_format|json.?schema|grammar|guided|structured.output",
    "stream": r"\bstream(ing)?\b",
}


def request_body(
    request: Request, model: str, max_tokens: int | None, refused: set[str], extra: dict[str, Any]
) -> dict[str, Any]:
    """`refused` names the OPTIONAL settings to do without. `extra` holds the user's fields, which win.

    With no `max_tokens`, the server allows what the prompt leaves of its window.
    """
    sampling, tools = request.sampling, shown_tools(request)
    native = bool(tools) and "tools" not in refused
    messages = escape_results(request.messages) if native else inline_tools(request.messages, tools)
    body: dict[str, Any] = {
        "model": model,
        "messages": [_message(message) for message in messages],
        "temperature": sampling.temperature,
        "max_completion_tokens" if "max_tokens" in refused else "max_tokens": max_tokens,
        "seed": sampling.seed,
        "repetition_penalty": 1.0,  # Or vLLM takes the model's own, and Qwen's harms copying.
        "chat_template_kwargs": {"enable_thinking": False},
        "stream": True,
        "stream_options": None if "stream" in refused else {"include_usage": True},
    }
    if sampling.temperature > 0:
        body |= {"top_p": sampling.top_p, "top_k": sampling.top_k or None}
    if native:
        body["tools"] = [
            tool.model_copy(update={"parameters": plain_schema(tool.parameters)}).as_openai() for tool in tools
        ]
    if request.shape is not None and not request.tools:  # A format would leave no way to call a tool.
        name = re.sub("[^A-Za-z0-9_-]", "", request.shape.name)[:64] or "result"
        whole = request.shape.json_schema if request.source is None else request.shape.reply_schema
        schema = {"name": name, "schema": _compilable(whole)}
        body |= {"response_format": {"type": "json_schema", "json_schema": schema}, "logprobs": True}
    body = {key: value for key, value in body.items() if key not in refused}
    for key, value in extra.items():
        body[key] = body[key] | value if isinstance(body.get(key), dict) and isinstance(value, dict) else value
    return {key: value for key, value in body.items() if value is not None}


def _compilable(schema: Any) -> Any:
    """Without the rules that servers' grammars refuse, such as those of a Decimal. Validation still checks them."""
    if isinstance(schema, list):
        return [_compilable(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {key: item if key in _DATA else _compilable(item) for key, item in schema.items()}
    if isinstance(kept.get("pattern"), str) and _LOOKAROUND.search(kept["pattern"]):
        del kept["pattern"]
    if isinstance(kept.get("format"), str) and kept["format"] not in _FORMATS:
        del kept["format"]
    return kept


def _message(message: Message) -> dict[str, Any]:
    plain: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.calls:
        plain["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": _encoded(call.arguments)}}
            for call in message.calls
        ]
    return plain if message.call_id is None else plain | {"tool_call_id": message.call_id}


def _encoded(arguments: Any) -> str:
    """vLLM decodes earlier calls' arguments, and refuses the whole request if one is not a JSON object."""
    try:
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        return "{}"
    return to_json(arguments) if isinstance(arguments, dict) else "{}"


async def read_events(chunks: AsyncIterator[bytes]) -> AsyncGenerator[Any, None]:
    """Each server-sent event's JSON, and DONE for the end mark; or the one JSON body of an unstreamed answer."""
    data, is_whole = bytearray(), None
    async for line in read_lines(chunks):
        if is_whole is None and line.strip():
            is_whole = not line.lstrip().startswith((b"d", b"e", b"i", b"r", b":"))
        if is_whole or line.startswith(b"data:"):
            data += line if is_whole else line[5:]
        elif not line.strip() and data.strip():
            yield DONE if data.strip() == b"[DONE]" else json.loads(data)
            data.clear()
    if is_whole:
        yield json.loads(data)
    if is_whole or data.strip() == b"[DONE]":
        yield DONE


async def read_lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Lines with their ends. httpx's `aiter_lines` also splits at U+2028, which JSON strings may hold."""
    pending, size = bytearray(), 0
    async for chunk in chunks:
        if (size := size + len(chunk)) > MAX_RESPONSE_BYTES:
            raise ValueError(f"it is over {MAX_RESPONSE_BYTES // 1_000_000} MB")
        pending += chunk
        if b"\n" in chunk:
            *lines, pending = pending.split(b"\n")
            for line in lines:
                yield bytes(line + b"\n")
    if pending:
        yield bytes(pending)


class ReplyBuilder:
    """A reply being put together from events."""

    def __init__(self) -> None:
        self.text = StringIO()
        self.finish: str | None = None
        self.has_choices = False
        self._usage = Usage()
        self._calls: dict[int, dict[str, Any]] = {}
        self._tokens: list[tuple[bytes, float]] = []

    def add(self, event: dict[str, Any]) -> str:
        """The event's piece of the text."""
        piece = ""
        if usage := event.get("usage"):
            self._usage = Usage(
                prompt_tokens=usage.get("prompt_tokens") or 0,
                completion_tokens=usage.get("completion_tokens") or 0,
                cached_tokens=(usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0,
            )
        for choice in (event.get("choices") or [])[:1]:
            part = choice.get("delta") or choice.get("message") or {}
            self.has_choices = True
            self.text.write(piece := part.get("content") or part.get("refusal") or "")
            self.finish = choice.get("finish_reason") or self.finish
            for call in part.get("tool_calls") or []:
                self._add_call(call)
            for token in (choice.get("logprobs") or {}).get("content") or []:
                spelling = bytes(token["bytes"]) if token.get("bytes") else token["token"].encode(errors="replace")
                self._tokens.append((spelling, min(float(token["logprob"] or 0), 0.0)))
        return piece

    def _add_call(self, part: dict[str, Any]) -> None:
        function = part.get("function") or {}
        index = part.get("index")
        if index is None:
            index = len(self._calls) - (0 if function.get("name") else 1)
        call = self._calls.setdefault(index, {"id": "", "name": "", "arguments": []})
        if part.get("id") and call["id"] not in ("", part["id"]) and function.get("name"):
            # Some servers give every call the index 0.
            self._calls = {-place - 1: one for place, one in enumerate(self._calls.values())}
            call = self._calls[index] = {"id": "", "name": "", "arguments": []}
        call["id"], call["name"] = call["id"] or part.get("id") or "", call["name"] or function.get("name") or ""
        arguments = function.get("arguments") or ""
        call["arguments"].append(arguments if isinstance(arguments, str) else to_json(arguments))

    def reply(self, model: str) -> Reply:
        return Reply(
            text=self.text.getvalue(),
            calls=[ToolCall(**call | {"arguments": "".join(call["arguments"])}) for call in self._calls.values()],
            finish="length" if self.finish in ("length", "max_tokens", "model_length") else "stop",
            logprobs=ranges_of(self.text.getvalue(), self._tokens),
            usage=self._usage,
            model=model,
        )
