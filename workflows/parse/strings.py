"""Reading one quoted string, whose writer may have used other quotes, or left inner ones unescaped."""

import re
from typing import Literal

from workflows.parse.syntax import BARE_KEY, COMMENT, QUOTED_KEY, QUOTES, SURROGATE, JSONSyntaxError

Place = Literal["key", "member", "item", "alone"]

# A comment that touches a quote must hold none itself, or `"the "//" operator"` would end at its second quote.
_TOUCHING_COMMENT = rf"//[^\n{QUOTES}]*+\n|/\*[^*{QUOTES}]*+\*/"
# What follows the quote that really ends a string. Valid JSON always fits.
_ENDS: dict[Place, re.Pattern[str]] = {
    "key": re.compile(""),
    "member": re.compile(
        rf"\s*+(?:[}}｝]|\Z|[,，]\s*+(?:[}}｝{QUOTES}]|\Z|{COMMENT}|{BARE_KEY}))"
        rf"|\s++(?:{COMMENT}|{QUOTED_KEY})|{_TOUCHING_COMMENT}"
    ),
    "item": re.compile(
        rf"\s*+(?:[\]］]|\Z|[,，]\s*+(?:[-+.\d\[\]{{［］｛{QUOTES}]|\Z|{COMMENT}|(?i:true|false|null|none)\b))"
        rf"|\s++{COMMENT}|{_TOUCHING_COMMENT}"
    ),
    "alone": re.compile(r"\s*+\Z"),
}
_STOPS = {
    quote: re.compile(rf"\\.|[{stops}]", re.DOTALL)
    for quote, stops in {'"': '"', "'": "'", "＂": "＂", "“": '“”"', "‘": "‘’"}.items()
}
_COLON = re.compile(r"\s*+[:：]")
_WORD_NEXT = re.compile(r" ?\w")
_QUOTATION_NEXT = re.compile(r"[\w$¥€£@(（《]")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_ESCAPED = {'"': '"', "'": "'", "\\": "\\", "/": "/", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}


def read_string(text: str, start: int, place: Place) -> tuple[str, int]:
    """The string whose quote is at `start`, and the position after it."""
    end = (_curly_end if text[start] in "“‘" else _straight_end)(text, start, place)
    return _unescaped(text[start + 1 : end], start), end + 1


def _straight_end(text: str, start: int, place: Place) -> int:
    """Inner quotes count as text only where they are a well-formed quotation, an apostrophe or an inch mark."""
    quoting = False
    for stop in _STOPS[text[start]].finditer(text, start + 1):
        at = stop.start()
        if len(stop[0]) > 1:
            continue
        if _ENDS[place].match(text, at + 1):
            if not quoting:
                return at
        elif _COLON.match(text, at + 1):
            pass  # This may as well be the next key, after a lost quote or comma.
        elif _is_mark(text, at, quoting):
            continue
        elif not text[at - 1].isspace() if quoting else _QUOTATION_NEXT.match(text, at + 1):
            quoting = not quoting
            continue
        raise JSONSyntaxError("it is unclear where a string ends; escape the quotes inside it", at)
    raise JSONSyntaxError("a string never ends", len(text))


def _is_mark(text: str, at: int, quoting: bool) -> bool:
    before, after = text[at - 1], text[at + 1 : at + 2]
    if text[at] != "'":
        return not quoting and before.isdigit() and after == " " and bool(_WORD_NEXT.match(text, at + 1))
    return before.isalnum() and (after.isalpha() or (not quoting and bool(_WORD_NEXT.match(text, at + 1))))


def _curly_end(text: str, start: int, place: Place) -> int:
    depth = 0
    for stop in _STOPS[text[start]].finditer(text, start + 1):
        if len(stop[0]) > 1:
            continue
        if depth == 0 and _ENDS[place].match(text, stop.end()) and stop[0] != text[start]:
            return stop.start()
        if stop[0] == text[start]:
            depth += 1
        elif stop[0] != '"' and not (stop[0] == "’" and text[stop.end() : stop.end() + 1].isalpha() and not depth):
            depth -= 1
        if depth < 0 or (stop[0] != text[start] and _COLON.match(text, stop.end())):
            raise JSONSyntaxError("it is unclear where a string ends; use straight double quotes", stop.start())
    raise JSONSyntaxError("a string never ends", len(text))


def _unescaped(body: str, position: int) -> str:
    escapes = set(_ESCAPE.findall(body))
    unknown = {escape for escape in escapes if len(escape) == 1 and escape not in _ESCAPED}
    if not unknown:
        body = _ESCAPE.sub(lambda escape: _ESCAPED.get(escape[1]) or chr(int(escape[1][1:], 16)), body)
    elif unknown != escapes or unknown & {"u", "x"} or not any(map(str.isalnum, unknown)):
        # "\d+" and "D:\data" can only mean their backslashes. In "C:\data\new", the "\n" could mean either.
        raise JSONSyntaxError(f"a string has the broken escape \\{SURROGATE.sub('?', min(unknown))}", position)
    try:
        return body.encode("utf-16", "surrogatepass").decode("utf-16") if SURROGATE.search(body) else body
    except UnicodeError:
        raise JSONSyntaxError("a string holds half of a surrogate pair", position) from None
