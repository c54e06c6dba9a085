"""Finding the pieces of JSON in a reply's prose, in one pass. A part of a larger value is never a piece."""

import re
from dataclasses import dataclass
from typing import Any

from workflows.core.errors import ReplyError
from workflows.parse.lenient import LITERAL, NUMBER, read_value
from workflows.parse.syntax import BARE_KEY, COMMENT, QUOTED_KEY, QUOTES, JSONSyntaxError
from workflows.parse.thinking import THINK_TAG, after_thinking, closes_thinking

MAX_CANDIDATES = 1000

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_START = re.compile(
    rf"(?P<think>{THINK_TAG})"
    rf"|(?:^|(?<=think>))[ \t]*+(?P<scalar>{_STRING}|'[^'\n]*+'|{NUMBER}|{LITERAL})[ \t\r]*+$"
    rf'|(?<!\\)(?=\"[{{\[]{{1,2}}\\")(?P<encoded>{_STRING})'
    r"|(?P<mention>(?P<quote>[\"'])[{\[](?P=quote)(?![^\s.,;)，。]))"
    rf"|(?P<json>[{{｛]{{1,2}}\s*+(?:[}}｝\\{QUOTES}]|\Z|{COMMENT}|{BARE_KEY})|[\[［]\s*+(?:[{{\[｛［{QUOTES}]|\Z))"
    r"|(?P<bracket>[\[［])",
    re.MULTILINE,
)
_NESTING = re.compile(rf"(?<!\\){_STRING}|[{{}}\[\]｛｝［］]")
_CITATION = re.compile(r"\[[0-9]{1,3}\]")
_INSIDE_BEFORE = re.compile(r"(?:[\"'”][ \t]*[:：]|[,\[])\s*\Z")
_INSIDE_AFTER = re.compile(rf"\s*+(?:[}}\]]|,\s*+[{{\[{QUOTES}])")
_GOES_ON = re.compile(rf"[}}\]\s]*+[,，]\s*+{QUOTED_KEY}")
_INTRODUCED = re.compile(r"(?:^|[:：>]|```\w*)[ \t`*]*\Z", re.MULTILINE)
_LAST = re.compile(r"[\s`*.。]*+\Z")
_NEARBY = 40


@dataclass(frozen=True)
class Candidate:
    """A value, or else the `fault` of JSON that could not be read. A `sketch` has placeholders for values."""

    data: Any = None
    fault: JSONSyntaxError | None = None

    @property
    def sketch(self) -> bool:
        return self.fault is not None and self.fault.placeholder


def candidates(text: str) -> list[Candidate]:
    """In order. Raises ReplyError if the reply is cut off, whatever came before."""
    found: list[Candidate] = []
    position = 0
    while start := _START.search(text, position):
        if start["think"]:
            found = [] if closes_thinking(start) else found
            position = after_thinking(text, start)
            continue
        piece, position = _piece(text, start)
        found += [] if piece is None else [piece]
        if len(found) > MAX_CANDIDATES:
            raise ReplyError(f"The reply holds more than {MAX_CANDIDATES:,} separate pieces of JSON")
    return found


def _piece(text: str, start: re.Match[str]) -> tuple[Candidate | None, int]:
    if start["mention"]:
        return None, start.end()
    if scalar := start["scalar"] or start["encoded"]:
        try:
            return Candidate(read_value(scalar, 0)[0]), start.end()
        except JSONSyntaxError as fault:
            return Candidate(fault=JSONSyntaxError(fault.reason, start.start(), placeholder=True)), start.end()
    try:
        data, end = read_value(text, start.start())
    except JSONSyntaxError as fault:
        if fault.position >= len(text):
            raise fault.explain(text) from None
        if start["bracket"] and not _is_list(text, start.start(), fault):
            return None, max(fault.position, start.end())
        return Candidate(fault=fault), _after_broken(text, start.start(), fault)
    if _is_fragment(text, start.start(), end):
        raise JSONSyntaxError("its brackets or quotes do not pair up", end - 1).explain(text)
    return None if _is_punctuation(text, start.start(), end, data) else Candidate(data), end


def _is_list(text: str, start: int, fault: JSONSyntaxError) -> bool:
    """Whether a bracket that began like prose got far enough to be a broken list. "[0, 1)" is an interval."""
    return "," in text[start : fault.position] and text[fault.position] != ")"


def _after_broken(text: str, start: int, fault: JSONSyntaxError) -> int:
    depth = 0
    for mark in _NESTING.finditer(text, start):
        if mark[0][0] != '"':
            depth += 1 if mark[0] in "{[｛［" else -1
            if depth <= 0 and mark.end() > fault.position:
                return mark.end()
    raise fault.explain(text)


def _is_fragment(text: str, start: int, end: int) -> bool:
    before = text[max(start - _NEARBY, 0) : start]
    if text[end : end + 1] == '"' and not before.endswith('"'):
        return True
    return bool(_GOES_ON.match(text, end) or (_INSIDE_BEFORE.search(before) and _INSIDE_AFTER.match(text, end)))


def _is_punctuation(text: str, start: int, end: int, data: Any) -> bool:
    """A citation such as [2], a checkbox, or the brackets of `string[]`, in the middle of a sentence."""
    if data and not _CITATION.fullmatch(text, start, end):
        return False
    rest_of_line = text[end : end + _NEARBY].partition("\n")[0]
    if _INTRODUCED.search(text, max(start - _NEARBY, 0), start) and _LAST.match(rest_of_line):
        return False
    return bool(data) or text[start - 1].isalnum() or not _LAST.match(text, end)
