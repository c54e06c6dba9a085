"""The tokens with which the engine would write a given value, to train a model on."""

from bisect import bisect_left
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from workflows.core.cursor import Cursor
from workflows.core.errors import FieldError
from workflows.core.pointer import to_json
from workflows.engine.decoding.json_prefix import json_prefix_for
from workflows.engine.decoding.sequence import DeadEndError, Sequence
from workflows.engine.grammar.values import value_grammar
from workflows.engine.request import Request
from workflows.engine.tokenizer import ChatTokenizer

_AHEAD = 96  # Bytes that are split to find the next token.


@dataclass(frozen=True)
class TrainingSequence:
    tokens: list[int]
    """The prompt and the reply, as far as the last token that is judged."""
    judged: list[int]
    """The places of the tokens whose probability the engine reads: choices and values, but not forced structure."""


def teacher_force(
    tokenizer: ChatTokenizer, request: Request, value: Any, unknown: Collection[str] = ()
) -> TrainingSequence:
    """What stands at the `unknown` pointers is not judged. Raises FieldError where the grammar cannot write `value`."""
    assert request.shape is not None
    opening = json_prefix_for(request)
    prompt = tokenizer.encode_chat(request.messages) + tokenizer.encode(opening)
    grammar = value_grammar(request.shape, tokenizer.as_read(request.source or ""), framed=bool(opening))
    sequence, reply = Sequence(tokenizer, tokenizer.matcher(grammar), is_json=True), to_json(_as_read(tokenizer, value))
    reply = f" {reply}}}" if opening else reply
    try:
        while rest := sequence.remainder(reply):
            if not sequence.push_forced():
                if not sequence.accepts(following := tokenizer.guide.tokenize_bytes(rest[:_AHEAD])[:1]):
                    break
                sequence.push(following[0], 0.0)
    except DeadEndError:
        pass
    if sequence.text != reply:
        raise FieldError(_parting(reply, sequence.text), "cannot be decoded as it stands; a quote must be whole words")
    chosen = {at for at, score in enumerate(sequence.scores) if score is not None}
    chosen |= set(sequence.forced_in_values())
    for place, start, end in sequence.values:
        if place in unknown:  # From the space before it, which tells a number from null.
            chosen -= set(range(bisect_left(sequence.ends, start), bisect_left(sequence.ends, end) + 1))
    judged = [len(prompt) + at for at in sorted(chosen)]
    return TrainingSequence((prompt + sequence.tokens)[: max(judged, default=0) + 1], judged)


def _as_read(tokenizer: ChatTokenizer, value: Any) -> Any:
    """Keys keep the schema's spelling."""
    if isinstance(value, dict):
        return {key: _as_read(tokenizer, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_read(tokenizer, item) for item in value]
    return tokenizer.as_read(value) if isinstance(value, str) else value


def _parting(reply: str, written: str) -> str:
    same = next((at for at, pair in enumerate(zip(reply, written, strict=False)) if pair[0] != pair[1]), len(written))
    cursor = Cursor()
    cursor.feed(reply[: same if reply[same : same + 1] in '",' else same + 1])
    return cursor.pointer.rstrip("/")
