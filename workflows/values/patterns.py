"""The one spelling of a text that the readers' patterns are written for, and the pieces that they share."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any, cast

MAX_WORDS = 200
"""No value is written with more characters than this."""

GAP = r" {0,3}(?:\n {0,8})?"
"""What may stand between the words of one value. A tab or a blank line parts two values."""

HAN = r"[\u3400-\u9fff]"

_VARIANTS = dict(
    zip(
        "壹贰貳弍叁參叄弎肆伍陆陸柒捌玖拾佰仟萬億兩〇○點負圓塊幣歐鎊號週個後禮這兩餘約−–‐‑’〜\r\f",
        "一二二二三三三三四五六六七八九十百千万亿两零零点负圆块币欧镑号周个后礼这两余约----'~ \n",
        strict=True,
    )
)
# Between digits, these part the thousands. Elsewhere a full-width comma ends a clause.
_GROUP_SPACE = re.compile(r"(?<=\d)[\xa0\u2009\u202f](?=\d{3}(?!\d))")
_GROUP_COMMA = re.compile(r"(?<=\d)，(?=\d{3}(?!\d))")


class _Spellings(dict[int, str]):
    def __missing__(self, code: int) -> str:
        character = chr(code)
        plain = str(int(character)) if character.isdecimal() else unicodedata.normalize("NFKC", character)
        # A raised or circled digit is no part of the number beside it.
        if len(plain) != 1 or character == "，" or unicodedata.category(character) == "No":
            plain = character
        self[code] = plain = _VARIANTS.get(plain, plain)
        return plain


_SPELLINGS = _Spellings()


def normalize(text: str) -> str:
    """`text` without full-width, traditional and capital forms. Each character keeps its offset."""
    return _GROUP_COMMA.sub(",", _GROUP_SPACE.sub("'", text)).translate(_SPELLINGS)


def one_line(words: str) -> str:
    """`words` normalized and unwrapped, or "" if they are too many to be one value."""
    return " ".join(normalize(words).split()) if len(words) <= MAX_WORDS else ""


class _LazyPattern:
    """Compiles on first use: all the patterns together would add a quarter of a second to every command."""

    def __init__(self, source: str) -> None:
        self._source = source

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(re.compile(self._source, re.ASCII | re.IGNORECASE), name)
        setattr(self, name, attribute)
        return attribute


def compiled(pattern: str) -> re.Pattern[str]:
    """Case is ignored, and a Chinese character is not a letter: there is a word boundary in 共5kg."""
    return cast(re.Pattern[str], _LazyPattern(pattern))


def any_of(words: Iterable[str]) -> str:
    """A pattern for the longest of `words` that matches. A space in one may be a line break."""
    return f"(?:{'|'.join(re.escape(word) for word in sorted(words, key=len, reverse=True))})".replace("\\ ", GAP)
