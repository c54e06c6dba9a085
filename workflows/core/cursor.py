"""Following JSON as it is written: which field a character belongs to."""

import json
import re
from typing import Literal

from workflows.core import pointer

_PLAIN = re.compile(r'[^"\\]+').match


class Cursor:
    """Reads JSON piece by piece. It trusts that the text is JSON, and ignores whatever follows the value."""

    def __init__(self) -> None:
        self.offset = 0
        self.state: Literal["value", "string", "word", "key", "in_key", "colon", "after", "done"] = "value"
        self.path: list[str | int] = []
        """The keys and indexes that lead to the value being written, or about to be."""
        self.starts: list[int] = []
        """Where each unfinished value began, outermost first."""
        self._key = ""
        self._escaped = False

    @property
    def pointer(self) -> str:
        return pointer.join(self.path)

    @property
    def in_scalar(self) -> bool:
        return self.state in ("string", "word")

    def copy(self) -> "Cursor":
        twin = Cursor.__new__(Cursor)  # `copy.copy` takes five times as long, and the engine copies at every step.
        twin.__dict__.update(self.__dict__)
        twin.path = self.path.copy()
        twin.starts = self.starts.copy()
        return twin

    def feed(self, text: str) -> list[tuple[str, int, int]]:
        """Read on, and return the pointer, start and end of each value that `text` finishes."""
        finished: list[tuple[str, int, int]] = []
        at = 0
        while at < len(text):
            if self.state in ("string", "in_key") and not self._escaped and (plain := _PLAIN(text, at)):
                at = plain.end()
                if self.state == "in_key":
                    self._key += plain[0]
                continue
            character = text[at]
            offset = self.offset + at
            if self.state == "word" and character in ",]} \t\r\n":
                finished.append(self._finish(offset))
            if self.state in ("string", "in_key"):
                if self._ends_string(character):
                    finished.append(self._finish(offset + 1))
            elif character in "]}" and self.path and self.state != "done":
                self.path.pop()
                finished.append(self._finish(offset + 1))
            elif self.state != "word" and not character.isspace():
                self._structure(character, offset)
            at += 1
        self.offset += len(text)
        return finished

    def close(self) -> list[tuple[str, int, int]]:
        """A number or a word at the top level ends only with the text."""
        return [self._finish(self.offset)] if self.state == "word" and not self.path else []

    def _ends_string(self, character: str) -> bool:
        closing = character == '"' and not self._escaped
        self._escaped = character == "\\" and not self._escaped
        if self.state == "string":
            return closing
        if closing:
            self.path[-1] = json.loads(f'"{self._key}"', strict=False) if "\\" in self._key else self._key
            self.state = "colon"
        self._key = "" if closing else self._key + character
        return False

    def _structure(self, character: str, offset: int) -> None:
        if self.state == "value":
            self.starts.append(offset)
            if character in "{[":
                self.path.append("" if character == "{" else 0)
                self.state = "key" if character == "{" else "value"
            else:
                self.state = "string" if character == '"' else "word"
        elif self.state == "key" and character == '"':
            self.state = "in_key"
        elif self.state == "colon":
            self.state = "value"
        elif self.state == "after" and character == ",":
            if isinstance(index := self.path[-1], int):
                self.path[-1], self.state = index + 1, "value"
            else:
                self.state = "key"

    def _finish(self, end: int) -> tuple[str, int, int]:
        self.state = "after" if self.path else "done"
        return self.pointer, self.starts.pop(), end
