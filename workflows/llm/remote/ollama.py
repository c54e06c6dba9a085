"""Ollama's own chat API, translated from and to OpenAI's.

Its /v1 endpoint cannot set the window, cuts a longer prompt without a word, and always penalises repetition.
"""

import json
import re
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any

from workflows.llm.remote.protocol import DONE, read_lines

# Relative to /v1.
VERSION_PATH, SHOW_PATH, CHAT_PATH = "../api/version", "../api/show", "../api/chat"

_OWN_FIELDS = ("model", "stream", "tools", "logprobs", "think", "keep_alive", "truncate", "shift")
_OPTION_NAMES = {"max_tokens": "num_predict", "repetition_penalty": "repeat_penalty"}


def window_of(shown: dict[str, Any], configured: int | None, default: int) -> int:
    """The window to ask for: the entry's, the Modelfile's or `default`, but no more than the model was trained for."""
    details = shown["model_info"]
    trained = details.get(f"{details.get('general.architecture')}.context_length")
    in_modelfile = re.search(r"^num_ctx +([1-9]\d*)", shown.get("parameters") or "", re.MULTILINE)
    wanted = configured or (int(in_modelfile[1]) if in_modelfile else default)
    return min(wanted, trained or wanted)


def request_body(openai_body: dict[str, Any], window: int) -> dict[str, Any]:
    """A field that Ollama does not have at the top is one of its options."""
    fields = {name: value for name, value in openai_body.items() if name != "stream_options"}
    thinks = fields.pop("chat_template_kwargs", {}).get("enable_thinking", False)
    effort = fields.pop("reasoning_effort", "none")
    body = {
        "messages": [_message(message) for message in fields.pop("messages")],
        "format": fields.pop("response_format", {}).get("json_schema", {}).get("schema"),
        "think": thinks if effort == "none" else effort,
        "truncate": False,  # A prompt that does not fit is refused, and a reply ends where the window does.
        "shift": False,
    }
    body |= {name: fields.pop(name) for name in _OWN_FIELDS if name in fields}
    own_options = fields.pop("options", {})
    options = {_OPTION_NAMES.get(name, name): value for name, value in fields.items()}
    body["options"] = {"num_ctx": window, **options, **own_options}
    return {name: value for name, value in body.items() if value is not None}


def _message(message: dict[str, Any]) -> dict[str, Any]:
    calls = [
        call | {"function": call["function"] | {"arguments": json.loads(call["function"]["arguments"])}}
        for call in message.get("tool_calls", ())
    ]
    return message | {"tool_calls": calls} if calls else message


async def read_events(chunks: AsyncIterator[bytes]) -> AsyncGenerator[Any, None]:
    """Each line as an event of a chat completion."""
    async for line in read_lines(chunks):
        if not line.endswith(b"\n"):  # The connection broke inside it.
            return
        part = json.loads(line)
        choice = {"delta": part.get("message"), "finish_reason": part.get("done_reason")}
        usage = {"prompt_tokens": part.get("prompt_eval_count"), "completion_tokens": part.get("eval_count")}
        choices = [choice | {"logprobs": {"content": part.get("logprobs")}}]
        yield {"error": part.get("error"), "choices": choices, "usage": usage}
        if part.get("done"):
            yield DONE
