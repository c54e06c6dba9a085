"""A model's tokenizer: conversations into tokens, and tokens into bytes."""

import re
import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from jinja2 import TemplateError
from llguidance import LLMatcher, LLParserLimits
from llguidance.hf import from_tokenizer

from workflows.core.errors import ModelLoadError, SchemaError, UsageError, one_line
from workflows.engine.request import Message, ToolSpec
from workflows.engine.tool_prompt import inline_tools

# Put inside each special token's spelling in a message. The prompt is tokenized in pieces, cut at this
# noncharacter, so that `<|im_end|>` in a user's text stays text.
_CUT = "\ufdd0"
_LIMITS = LLParserLimits(initial_lexer_fuel=20_000_000, step_lexer_fuel=2_000_000, verbose_errors=False)


class ChatTokenizer:
    def __init__(self, hf_tokenizer: Any, logits: int, stop_tokens: Sequence[int]) -> None:
        self.hf_tokenizer = hf_tokenizer
        self.stop_tokens = list(dict.fromkeys(stop_tokens))
        if len(hf_tokenizer) > logits or not self.stop_tokens:
            raise ModelLoadError(f"The tokenizer {hf_tokenizer.name_or_path} does not belong to this model.")
        # Qwen pads its logits past the vocabulary.
        self.guide = from_tokenizer(hf_tokenizer, n_vocab=logits, eos_token=self.stop_tokens)
        self.real_tokens = np.packbits(
            np.arange(-(-logits // 32) * 32) < len(hf_tokenizer), bitorder="little"
        ).tobytes()
        """The mask of a reply with no grammar, in llguidance's form."""
        added = hf_tokenizer.get_added_vocab()
        self.special = {text: token for text, token in added.items() if self.guide.is_special_token(token)}
        self._spelt = {token: text.encode() for text, token in self.special.items()}
        self._special = re.compile("|".join(re.escape(text) for text in self.special if len(text) > 1) or "(?!)")
        self._lock = threading.Lock()  # A tokenizer changes its own settings as it encodes.
        self._compiled = lru_cache(maxsize=16)(self._compile)
        probe = ToolSpec(name="a_tool_to_look_for")
        self.has_tool_template = bool(hf_tokenizer.chat_template) and all(
            word in self._render([Message(role="user", content="?")], [probe]) for word in (probe.name, "<tool_call>")
        )

    def bytes_of(self, token: int) -> bytes:
        return self._spelt.get(token) or self.guide.decode_bytes([token])

    def encode(self, text: str) -> list[int]:
        """Plain text, in which a special token's spelling is only text."""
        return self._encode_pieces(self._defused(text))

    def encode_chat(self, messages: Sequence[Message], tools: Sequence[ToolSpec] = ()) -> list[int]:
        safe = [Message.model_validate(self._defused(message.model_dump())) for message in messages]
        offered = [ToolSpec.model_validate(self._defused(tool.model_dump())) for tool in tools]
        if not self.has_tool_template and (offered or any(one.calls or one.role == "tool" for one in safe)):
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
            whole = data.encode(errors="replace").decode()  # Lone surrogates cannot be tokenized.
            return self._special.sub(lambda match: match[0][0] + _CUT + match[0][1:], whole)
        if isinstance(data, dict):
            return {self._defused(key): self._defused(item) for key, item in data.items()}
        return [self._defused(item) for item in data] if isinstance(data, list) else data

    def _encode_pieces(self, text: str) -> list[int]:
        with self._lock:
            pieces = self.hf_tokenizer(text.split(_CUT), add_special_tokens=False, verbose=False)["input_ids"]
        return [token for piece in pieces for token in piece]

    def _render(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> str:
        if not self.hf_tokenizer.chat_template:
            return "".join(f"{message.role}: {message.content}\n" for message in messages) + "assistant:\n"
        try:
            return str(
                self.hf_tokenizer.apply_chat_template(
                    [_turn(message) for message in messages],
                    tools=[tool.as_openai() for tool in tools] or None,
                    tokenize=False,
                    add_generation_prompt=True,
                    enable_thinking=False,
                )
            )
        except TemplateError as error:
            if len(messages) > 1 and messages[0].role == "system":  # Some templates have no system turn.
                joined = messages[1].model_copy(update={"content": f"{messages[0].content}\n\n{messages[1].content}"})
                return self._render([joined, *messages[2:]], tools)
            raise UsageError(f"The model's chat template refuses this conversation: {one_line(error)}") from error


def _turn(message: Message) -> dict[str, Any]:
    turn: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.calls:
        turn["tool_calls"] = [
            {"type": "function", "id": call.id, "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.calls
        ]
    if message.call_id:
        turn["tool_call_id"] = message.call_id
    return turn
