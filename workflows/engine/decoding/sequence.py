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
        self.tokenizer = tokenizer
        self.matcher = matcher
        self.is_json = is_json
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
        self.is_complete = matcher is not None and matcher.is_stopped()
        self._undecoded = b""  # A token can end inside a character.
        self._ends_in_forced = False

    def fork(self) -> "Sequence":
        twin = copy.copy(self)
        twin.tokens = self.tokens.copy()
        twin.scores = self.scores.copy()
        twin.ends = self.ends.copy()
        twin.cursor = self.cursor.copy()
        twin.values = self.values.copy()
        twin.matcher = self.matcher and self.matcher.deep_copy()
        return twin

    def push(self, token: int, score: float | None = None) -> None:
        if token in self.tokenizer.stop_tokens:
            self._note_stop()
            self.is_complete = True
            self.values += self.cursor.close()
            return
        self._ends_in_forced = False
        self._append([token], score)

    def _append(self, tokens: list[int], score: float | None) -> None:
        if self.matcher is not None:
            self.matcher.consume_tokens(tokens)
            self._note_stop()
        text = ""
        for token in tokens:
            data = self._undecoded + self.tokenizer.bytes_of(token)
            piece, used = codecs.utf_8_decode(data, "ignore", False)
            self._undecoded = data[used:]
            text += piece
            self.scores.append(score)
            self.ends.append(len(self.text) + len(text))
        self.tokens += tokens
        self.text += text
        if self.is_json:
            self.values += self.cursor.feed(text)

    def note_adjustment(self, rule: AdjustmentName, place: str, score: float, old: Any = None) -> None:
        """`score` is the log-probability of what the model chose."""
        self.adjustments += (Adjustment(pointer=place, rule=rule, old=old, old_confidence=round(math.exp(score), 6)),)

    def push_forced(self) -> bool:
        """Append what the grammar forces. llguidance holds back a last token that could merge with the next."""
        if self.matcher is None or self._ends_in_forced:  # One call gives all that is forced.
            return False
        if forced := self.matcher.compute_ff_tokens():
            self._append(forced, None)
            self._ends_in_forced = True
        else:
            self._note_stop()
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

    def _note_stop(self) -> None:
        """A matcher stops at the end of its grammar, and at an error."""
        if self.matcher is None or not self.matcher.is_stopped():
            return
        if "NoExtension" in self.matcher.get_error():
            raise DeadEndError("Nothing that the schema allows can be written next.")
        if self.matcher.is_error():
            raise ModelError(f"The grammar cannot go on: {one_line(ValueError(self.matcher.get_error()))}")
        self.is_complete = True
