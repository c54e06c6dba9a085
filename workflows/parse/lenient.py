"""JSON as models write it: comments, trailing commas, Python's literals, bare keys and full-width punctuation.

It reads forward once and never rewrites the text, so nothing inside a string can be changed by a repair.
"""

import re
from typing import Any

from workflows.core.errors import ReplyError
from workflows.core.pointer import to_json
from workflows.parse.strings import Place, read_string
from workflows.parse.syntax import BARE_KEY, MAX_DEPTH, QUOTED_KEY, QUOTES, JSONSyntaxError, number, same

NUMBER = r"[-+]?(?:(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"
LITERAL = r"(?i:true|false|null)|None"

_GAP = re.compile(r"(?:\s++|(?://|#(?=\s))[^\n]*+|/\*.*?(?:\*/|\Z))*+", re.DOTALL)
_NUMBER = re.compile(NUMBER)
_LITERAL = re.compile(rf"(?:{LITERAL})\b")
_NOT_FINITE = re.compile(r"[-+]?(?i:nan|inf|infinity)\b")
_BARE_KEY = re.compile(BARE_KEY)
_QUOTED_KEY = re.compile(QUOTED_KEY)


def read_value(text: str, start: int) -> tuple[Any, int]:
    """The value that begins at `start`, and the position after it. Raises JSONSyntaxError."""
    reader = _Reader(text, start)
    return reader.value("alone", 0), reader.at


class _Reader:
    def __init__(self, text: str, at: int) -> None:
        self.text, self.at = text, at

    def value(self, place: Place, depth: int) -> Any:
        first = self._peek()
        if first in "{｛[［":
            if depth >= MAX_DEPTH:
                raise ReplyError(f"The reply is nested more than {MAX_DEPTH} levels deep")
            self.at += 1
            return self._object(depth + 1) if first in "{｛" else self._array(depth + 1)
        if first in QUOTES:
            string, self.at = read_string(self.text, self.at, place)
            return string
        if word := self._match(_LITERAL):
            return {"true": True, "false": False}.get(word.lower())
        if digits := self._match(_NUMBER):
            try:
                return number(digits)
            except ValueError as error:
                raise JSONSyntaxError(str(error), self.at - len(digits)) from None
        if _NOT_FINITE.match(self.text, self.at):
            raise JSONSyntaxError("NaN and Infinity are not JSON numbers", self.at)
        raise JSONSyntaxError("a value was expected", self.at, placeholder=True)

    def _object(self, depth: int) -> Any:
        if self._peek() == "{":  # Braces doubled, as in a format string.
            inner = self.value("member", depth)
            self._expect("}")
            return inner
        members: dict[str, Any] = {}
        while not self._take("}｝"):
            start, key = self.at, self._key()
            self._expect(":：")
            value = self.value("member", depth)
            if key in members and not same(members[key], value):
                raise JSONSyntaxError(f"the key {to_json(key[:80])} has two different values", start)
            members[key] = value
            end = self.at
            if self._peek() not in "}｝" and not (self.at > end and _QUOTED_KEY.match(self.text, self.at)):
                self._expect(",，")
        return members

    def _array(self, depth: int) -> list[Any]:
        items = []
        while not self._take("]］"):
            items.append(self.value("item", depth))
            if self._peek() not in "]］":
                self._expect(",，")
        return items

    def _key(self) -> str:
        if self._peek() in QUOTES:
            key, self.at = read_string(self.text, self.at, "key")
            return key
        if key := self._match(_BARE_KEY):
            return key
        raise JSONSyntaxError("a key was expected", self.at)

    def _peek(self) -> str:
        """The next character that is neither space nor comment."""
        self._match(_GAP)
        if self.at >= len(self.text):
            raise JSONSyntaxError("the text ends", self.at)
        return self.text[self.at]

    def _match(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self.text, self.at)
        if found is None:
            return ""
        self.at = found.end()
        return found[0]

    def _take(self, marks: str) -> bool:
        if taken := self._peek() in marks:
            self.at += 1
        return taken

    def _expect(self, marks: str) -> None:
        if not self._take(marks):
            raise JSONSyntaxError(f'"{marks[0]}" was expected', self.at)
