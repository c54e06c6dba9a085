"""The one spelling of a text that the readers' patterns are written for, and the pieces that they share."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any, cast

MAX_WORDS = 200
"""No value is written with more characters than this."""

BLANK = "\x1f"
"""Stands for each underscore of a form's blank, in a normalized text."""

GAP = rf"(?: ?{BLANK}{{1,40}})? {{0,3}}(?:\n {{0,8}})?"
"""What may stand between the words of one value. A tab or a blank line parts two values."""

HAN = r"[\u3400-\u9fff]"

_VARIANTS = dict(
    zip(
        "壹贰貳弍叁參叄弎肆伍陆陸柒捌玖拾佰仟萬億兩〇○點負圓塊幣歐鎊號週個後禮這兩餘約國華單臺−–‐‑’〜\r\f",
        "一二二二三三三三四五六六七八九十百千万亿两零零点负圆块币欧镑号周个后礼这两余约国华单台----'~ \n",
        strict=True,
    )
)
# Between digits, these part the thousands. Elsewhere a full-width comma ends a clause.
_GROUP_SPACE = re.compile(r"(?<=\d)[\xa0\u2009\u202f](?=\d{3}(?!\d))")
_GROUP_COMMA = re.compile(r"(?<=\d)，(?=\d{3}(?!\d))")

# A value that was filled into a form: 【120】万元, $[120] million, (5)月(25)日 and __120__万元.
_ENTRY = r" ?[\d零一二两三四五六七八九十][\d,.零一二两三四五六七八九十百千万亿]{0,30} ?"
_BRACKETED = re.compile(
    rf"【{_ENTRY}】|(?<!\d)\[{_ENTRY}\](?= ?(?:{HAN}|%|[mb]illion|day|month|year)|, \d{{4}})|(?<=[$€£¥])\[{_ENTRY}\]"
    rf"|[〔「]{_ENTRY}[〕」](?=[万亿元年月日%])|\({_ENTRY}\)(?=[年月] ?\()|(?<=月)\({_ENTRY}\)(?=日)"
)
_UNDERLINED = re.compile(rf"(?<![A-Za-z\d_])(_{{0,40}})({_ENTRY})(_{{1,40}})(?![A-Za-z\d_])")
# A cheque prints every place, and the empty ones are filled with a zero or crossed out.
_EMPTY_FIRST_PLACES = re.compile(
    r"(?<![一二三四五六七八九十百千万亿])(?:[零⊗×] ?[十百千万亿] ?){1,9}(?=[一二三四五六七八九])"
)
_EMPTY_PLACE = re.compile(r"(?<=万) ?零 ?千|(?<=千) ?零 ?百|(?<=百) ?零 ?十(?![万亿])")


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
    """`text` without full-width, traditional and capital forms, or a form's blanks. Each character keeps its offset."""
    text = _GROUP_COMMA.sub(",", _GROUP_SPACE.sub("'", text)).translate(_SPELLINGS)
    text = _BRACKETED.sub(lambda found: f" {found[0][1:-1]} ", text)
    text = _UNDERLINED.sub(lambda found: found[0].replace("_", BLANK), text)
    text = _EMPTY_FIRST_PLACES.sub(lambda found: BLANK * len(found[0]), text)
    return _EMPTY_PLACE.sub(lambda found: "零" * len(found[0]), text)


def with_brackets(text: str, start: int, end: int) -> tuple[int, int]:
    """The stretch of the original text, with the other half of a form's bracket that it cuts."""
    words = text[start:end]
    for opening, closing in ("【】", "〔〕", "「」", "[]", "()", "（）"):
        if text.endswith(opening, 0, start) and closing in words.partition(opening)[0]:
            start -= 1
        if text.startswith(closing, end) and opening in words.rpartition(closing)[2]:
            end += 1
    return start, end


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
