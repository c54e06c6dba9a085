"""A reply as far as it is written: its tokens, its text, and where it stands in the grammar and in the JSON."""

import codecs
import copy
import math
from typing import Any

import numpy as np
from llguidance import LLMatcher

from workflows.core.cursor import Cursor
from workflows.core.errors import ModelError, one_line
from workflows.core.records import Adjustment
from workflows.engine.masks import Mask
from workflows.engine.request import AdjustmentName
from workflows.engine.tokenizer import ChatTokenizer


class DeadEndError(ModelError):
    """As when a field must quote five digits, and the text has none."""


class Sequence:
    def __init__(self, tokenizer: ChatTokenizer, matcher: LLMatcher | None, is_json: bool) -> None:
        self.tokenizer, self.matcher, self.is_json = tokenizer, matcher, is_json
        self.tokens: list[int] = []
        self.scores: list[float | None] = []
        """Each token's log-probability; None for a forced token that has not been scored."""
        self.ends: list[int] = []
        """The length of `text` after each token."""
        self.text = ""
        self.cursor = Cursor()
        self.values: list[tuple[str, int, int]] = []
        """The pointer, start and end of each finished value."""
        self.adjustments: tuple[Adjustment, ...] = ()
        self.stopped = False
        self._undecoded = b""  # A token can end inside a character.
        self._ends_in_forced = False

    def fork(self) -> "Sequence":
        twin = copy.copy(self)
        twin.tokens, twin.scores, twin.ends = self.tokens.copy(), self.scores.copy(), self.ends.copy()
        twin.cursor, twin.values = self.cursor.copy(), self.values.copy()
        twin.matcher = self.matcher and self.matcher.deep_copy()
        return twin

    @property
    def is_complete(self) -> bool:
        return self.stopped or (self.matcher is not None and self.matcher.is_stopped() and not self.matcher.is_error())

    def push(self, token: int, score: float | None = None) -> None:
        if token in self.tokenizer.stop_tokens:
            self._checked(None)
            self.stopped = True
            self.values += self.cursor.close()
            return
        if self.matcher is not None:
            self._checked(self.matcher.consume_token(token))
        self._ends_in_forced = False
        self._append(token, score)

    def _append(self, token: int, score: float | None) -> None:
        data = self._undecoded + self.tokenizer.bytes_of(token)
        piece, used = codecs.utf_8_decode(data, "ignore", False)
        self._undecoded = data[used:]
        self.text += piece
        self.tokens.append(token)
        self.scores.append(score)
        self.ends.append(len(self.text))
        if self.is_json:
            self.values += self.cursor.feed(piece)

    def note_adjustment(self, rule: AdjustmentName, place: str, score: float, old: Any = None) -> None:
        """`score` is the log-probability of what the model chose."""
        self.adjustments += (Adjustment(pointer=place, rule=rule, old=old, old_confidence=round(math.exp(score), 6)),)

    def push_forced(self) -> bool:
        """Append what the grammar forces. llguidance holds back a last token that could merge with the next."""
        if self.matcher is None or self._ends_in_forced:  # One call gives all that is forced.
            return False
        forced = self._checked(self.matcher.compute_ff_tokens())
        if forced:
            self._checked(self.matcher.consume_tokens(forced))
            self._ends_in_forced = True
        for token in forced:
            self._append(token, None)
        return bool(forced)

    def held_back(self) -> bytes:
        """Forced bytes that are not tokens yet."""
        return self.matcher.compute_ff_bytes() if self.matcher is not None else b""

    def ahead(self) -> tuple[str, Cursor]:
        """The text and the cursor as they will be after the bytes that are held back. Do not feed the cursor."""
        piece = (self._undecoded + self.held_back()).decode(errors="ignore")
        if not piece:
            return self.text, self.cursor
        cursor = self.cursor.copy()
        cursor.feed(piece)
        return self.text + piece, cursor

    def remainder(self, text: str) -> bytes | None:
        """The bytes that would make this reply read `text`, or None if it has gone another way."""
        written, wanted = self.text.encode() + self._undecoded, text.encode()
        return wanted[len(written) :] if wanted.startswith(written) else None

    def forced_in_values(self) -> list[int]:
        """The places of the tokens that have no score yet, though they are part of a value and not of structure."""
        in_value = np.zeros(len(self.text) + 1, bool)
        for _, start, end in self.values:
            if self.text[start] not in "[{" or end - start == 2:
                in_value[start:end] = True
        starts = [0, *self.ends]
        return [
            at
            for at, score in enumerate(self.scores)
            if score is None and in_value[starts[at] : max(starts[at + 1], starts[at] + 1)].any()
        ]

    def accepts(self, tokens: list[int]) -> bool:
        return self.matcher is None or self.matcher.validate_tokens(tokens) == len(tokens)

    def opening_quote_for(self, token: int) -> int | None:
        """The token that begins a string, if `token` begins a number where only a string can hold one.

        A lone space is how a number begins. After it, a model finds both a quotation mark and null all but impossible.
        """
        if self.matcher is None or self.cursor.state != "value" or self.tokenizer.bytes_of(token) != b" ":
            return None
        split = self.tokenizer.guide.tokenize_bytes
        if len(quote := split(b' "')) != 1 or not self.is_json or not self.accepts(quote):
            return None
        return None if any(self.accepts([token, *split(bytes([one]))]) for one in b"-0123456789") else quote[0]

    @property
    def mask(self) -> Mask:
        """The tokens that may come next. A grammar that fails here is reported by `push`."""
        return Mask(self.matcher, self.tokenizer.real_tokens)

    def _checked(self, result: Any) -> Any:
        if self.matcher is not None and self.matcher.is_error():
            if "NoExtension" in self.matcher.get_error():
                raise DeadEndError("Nothing that the schema allows can be written next.")
            raise ModelError(f"The grammar cannot go on: {one_line(ValueError(self.matcher.get_error()))}")
        return result
