"""Reading a reply while it is being written, at a cost in proportion to its length."""

import re
from typing import Any

from pydantic_core import from_json

SHORT_REPLY = 2000
"""Up to this many characters, a reply is read again at every piece."""


class ReplyBuffer:
    """Collects a reply's pieces, and says when the whole is worth reading again.

    A long reply is read each time it has grown by `growth` of its length beyond SHORT_REPLY. All the readings together
    then cover about `1 / growth` times its length, where a reading at every piece would cover the square of it.
    """

    def __init__(self, growth: float = 1 / 128) -> None:
        self._growth = growth
        self._pieces: list[str] = []
        self._length = self._read = 0

    def add(self, piece: str) -> str | None:
        """The text so far, if it is time to read it."""
        self._pieces.append(piece)
        self._length += len(piece)
        if self._length - self._read < (self._read - SHORT_REPLY) * self._growth:
            return None
        self._pieces, self._read = ["".join(self._pieces)], self._length
        return self._pieces[0]


class PartialParser:
    """The JSON value that a reply holds so far. It begins at the first of the `openings`."""

    def __init__(self, openings: str = "{[") -> None:
        self._opening = re.compile(f"[{re.escape(openings)}]")
        self._buffer = ReplyBuffer(growth=1 / 32)  # Each preview is a copy of the value, which a listener may keep.
        self._shown: Any = None

    def feed(self, piece: str) -> Any:
        """The next preview, or None if there is nothing new to show."""
        if (text := self._buffer.add(piece)) is None or not (opening := self._opening.search(text)):
            return None
        try:
            value = from_json(text[opening.start() :], allow_partial="trailing-strings", allow_inf_nan=False)
        except ValueError:
            return None
        if not value or value == self._shown:
            return None
        self._shown = value
        return value
