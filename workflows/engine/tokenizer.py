"""A model's tokenizer: conversations into tokens, and tokens into bytes."""

import json
import re
import threading
import unicodedata
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from jinja2 import TemplateError
from llguidance import LLMatcher, LLParserLimits, LLTokenizer

from workflows.core.errors import ModelLoadError, SchemaError, UsageError, one_line
from workflows.core.quotes import fold_radicals
from workflows.engine.request import Message, ToolCall, ToolSpec
from workflows.engine.tool_prompt import alternating, escape_results, for_template, inline_tools
from workflows.parse.tool_formats import HERMES, TOOL_FORMATS, ToolFormat

# Put inside each special token's spelling in a message. The prompt is tokenized in pieces, cut at this
# noncharacter, so that `<|im_end|>` in a user's text stays text.
_CUT = "\ufdd0"
_LIMITS = LLParserLimits(initial_lexer_fuel=20_000_000, step_lexer_fuel=2_000_000, verbose_errors=False)
_UNICODE_FORMS = ("NFC", "NFD", "NFKC", "NFKD")


class ChatTokenizer:
    def __init__(self, hf_tokenizer: Any, logits: int, stop_tokens: Sequence[int]) -> None:
        self.hf_tokenizer = hf_tokenizer
        self.stop_tokens = list(dict.fromkeys(stop_tokens))
        if len(hf_tokenizer) > logits or not self.stop_tokens:
            raise ModelLoadError(f"The tokenizer {hf_tokenizer.name_or_path} does not belong to this model.")
        if not hf_tokenizer.is_fast:
            raise ModelLoadError(f"The tokenizer {hf_tokenizer.name_or_path} cannot be used: it has no tokenizer.json.")
        definition, self._unicode_forms = _without_unicode_forms(hf_tokenizer.backend_tokenizer)
        # Qwen pads its logits past the vocabulary.
        self.guide = LLTokenizer(definition, n_vocab=logits, eos_token=self.stop_tokens)
        is_real = np.arange(-(-logits // 32) * 32) < len(hf_tokenizer)
        self.real_tokens = np.packbits(is_real, bitorder="little").view(np.int32)
        """The mask of a reply with no grammar, in llguidance's form."""
        added = hf_tokenizer.get_added_vocab()
        self.special = {text: token for text, token in added.items() if self.guide.is_special_token(token)}
        self._spelt = {token: text.encode() for text, token in self.special.items()}
        self._special = re.compile("|".join(re.escape(text) for text in self.special if len(text) > 1) or "(?!)")
        self._lock = threading.Lock()  # A tokenizer changes its own settings as it encodes.
        self._compiled = lru_cache(maxsize=16)(self._compile)
        own_format = self._template_tool_format()
        self.has_tool_template, self.tool_format = own_format is not None, own_format or HERMES

    def bytes_of(self, token: int) -> bytes:
        if (spelling := self._spelt.get(token)) is None:
            spelling = self._spelt[token] = self.guide.decode_bytes([token])
        return spelling

    def as_read(self, text: str) -> str:
        """`text` in the characters that the model sees, and so will copy."""
        text = fold_radicals(text.encode(errors="replace").decode())
        for form in self._unicode_forms:
            text = unicodedata.normalize(form, text)
        return text

    def encode(self, text: str) -> list[int]:
        """Plain text, in which a special token's spelling is only text."""
        return self._encode_pieces(self._defused(text))

    def encode_chat(self, messages: Sequence[Message], tools: Sequence[ToolSpec] = ()) -> list[int]:
        safe = [Message.model_validate(self._defused(message.model_dump())) for message in escape_results(messages)]
        offered = [ToolSpec.model_validate(self._defused(tool.model_dump())) for tool in tools]
        if self.has_tool_template:
            safe = for_template(safe, bool(offered), self.tool_format)
        elif offered or any(one.calls or one.role == "tool" for one in safe):
            safe, offered = inline_tools(safe, offered), []
        return self._encode_pieces(self._render(safe, offered))

    def matcher(self, grammar: str) -> LLMatcher:
        return self._compiled(grammar).deep_copy()

    def _compile(self, grammar: str) -> LLMatcher:
        matcher = LLMatcher(self.guide, grammar, log_level=0, limits=_LIMITS)
        if matcher.is_error():
            raise SchemaError(f"The schema cannot be made into a grammar: {one_line(ValueError(matcher.get_error()))}")
        return matcher

    def _defused(self, data: Any) -> Any:
        if isinstance(data, str):
            whole = data.encode(errors="replace").decode().replace(_CUT, "?")  # Lone surrogates cannot be tokenized.
            return self._special.sub(lambda match: match[0][0] + _CUT + match[0][1:], whole)
        if isinstance(data, dict):
            return {self._defused(key): self._defused(item) for key, item in data.items()}
        return [self._defused(item) for item in data] if isinstance(data, list) else data

    def _encode_pieces(self, text: str) -> list[int]:
        with self._lock:
            pieces = self.hf_tokenizer(text.split(_CUT), add_special_tokens=False, verbose=False)["input_ids"]
        return [token for piece in pieces for token in piece]

    def _template_tool_format(self) -> ToolFormat | None:
        """None unless the chat template lists tools, and has a known form for calls."""
        tool, call = ToolSpec(name="probe", description="a tool to look for"), ToolCall(name="probe")
        turns = [Message(role="user", content="?"), Message(role="assistant", calls=[call])]
        try:
            text = self._apply_template([*turns, Message(role="tool", content="!")], [tool])
        except Exception:  # There is no template, or it fails on a call in a way of its own.
            return None
        known = (one for one in TOOL_FORMATS.values() if re.search(one.signature, text))
        return next(known, None) if tool.description in text else None

    def _render(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> str:
        if not self.hf_tokenizer.chat_template:
            return "".join(f"{message.role}: {message.content}\n" for message in messages) + "assistant:\n"
        with suppress(TemplateError):
            text = self._apply_template(messages, tools)
            # Mistral's templates leave out the system message when a result comes last.
            if (messages[0].role, messages[-1].role) != ("system", "tool") or messages[0].content.strip() in text:
                return text
        try:
            return self._apply_template(alternating(messages), tools)
        except TemplateError as error:
            raise UsageError(f"The model's chat template refuses this conversation: {one_line(error)}") from error

    def _apply_template(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> str:
        return str(
            self.hf_tokenizer.apply_chat_template(
                [_turn(message) for message in messages],
                tools=[tool.as_openai() for tool in tools] or None,
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=False,
            )
        )


def _without_unicode_forms(tokenizer: Any) -> tuple[str, list[Any]]:
    """A tokenizer whose tokens spell exactly what a grammar forces, and the normal forms taken out to make it so."""
    if tokenizer.normalizer is None and not (tokenizer.padding or tokenizer.truncation):
        return tokenizer.to_str(), []
    definition = json.loads(tokenizer.to_str())
    steps = normalizer.get("normalizers", [normalizer]) if (normalizer := definition["normalizer"]) else []
    forms = [step["type"] for step in steps if step["type"] in _UNICODE_FORMS]
    kept = [step for step in steps if step["type"] not in forms]
    normalizer = {"type": "Sequence", "normalizers": kept} if kept else None
    return json.dumps(definition | {"normalizer": normalizer, "padding": None, "truncation": None}), forms


def _turn(message: Message) -> dict[str, Any]:
    turn: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.calls:
        turn["tool_calls"] = [
            {"type": "function", "id": _short_id(call.id), "function": call.model_dump(exclude={"id"})}
            for call in message.calls
        ]
    if message.role == "tool":
        turn["tool_call_id"] = _short_id(message.call_id or "")
    return turn


def _short_id(call_id: str) -> str:
    """Mistral's templates refuse an id that is not nine letters and digits."""
    return f"{zlib.crc32(call_id.encode()):09x}"
