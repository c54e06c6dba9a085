"""A reply's raw deltas → the text that the user may see while the model is still writing."""

import re
from collections.abc import Callable

from workflows.agent.events import TextEvent, TextWithdrawnEvent
from workflows.agent.guards.claims import Facts, mentions_action, sentences
from workflows.events import Event
from workflows.parse.preview import ReplyBuffer

_THOUGHT = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
_MARKUP = re.compile(r"</?(?:tool_call|tool_response|think)|\A(?:[{\[]|```)")
# What may yet turn out to be a tag or a word of a claim.
_UNFINISHED = re.compile(r"(?:</?[a-z_]{0,13}|[A-Za-z]{1,20}|[\u3400-\u9fff]|`{1,2}|\s{1,20})\Z")


class TextStream:
    """Streams one reply. Calls and thoughts are left out, and a sentence about an action waits until it is checked."""

    def __init__(self, facts: Facts, emit: Callable[[Event], None]) -> None:
        self._facts, self._emit = facts, emit
        self._buffer, self._sent = ReplyBuffer(), ""
        self._checked = 0
        self._stopped = False

    def feed(self, delta: str) -> None:
        if self._stopped or (raw := self._buffer.add(delta)) is None:
            return
        text = _THOUGHT.sub("", raw).lstrip()
        if markup := _MARKUP.search(text):
            text = text[: markup.start()]
        *whole, last = [*sentences(text[self._checked :])] or [""]
        for sentence in whole:
            if self._facts.false_claim(sentence):
                self._stopped = True
                return
            self._checked += len(sentence)
        unfinished = _UNFINISHED.search(last, max(len(last) - 20, 0))
        safe = "" if mentions_action(last) else last[: unfinished.start() if unfinished else None]
        self._send((text[: self._checked] + safe).rstrip())

    def finish(self, text: str) -> None:
        """Make what was streamed add up to `text`, which is empty for a reply that cannot be used."""
        if not text.startswith(self._sent):
            self._emit(TextWithdrawnEvent(text=self._sent))
            self._sent = ""
        self._send(text)

    def _send(self, text: str) -> None:
        if len(text) > len(self._sent) and text.startswith(self._sent):
            self._emit(TextEvent(delta=text[len(self._sent) :]))
            self._sent = text
