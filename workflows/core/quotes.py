"""The one rule for what a quote is. The grammar, validation, the agent's guard and sources all use it.

A quote is a stretch of the text that cuts no word and no number. It may be written without the text's line breaks,
with a plain space for any other, and in other Unicode forms of the same characters.
"""

import unicodedata
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import accumulate

import regex

Range = tuple[int, int]

# Scripts that put no spaces between words. Korean does, but joins particles to its names.
_UNSPACED = (
    r"[\p{Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
    r"\u3000-\u303f，；：！？（）]"
)
_LETTERS = rf"[[\p{{L}}--{_UNSPACED}]\p{{M}}\u00ad\u200c]+"
_HYPHENS = "-\u2010\u2011\u00ad"
_WORD = rf"{_LETTERS}(?:[{_HYPHENS}][^\S\n]*\n[^\S\n]*(?=\p{{Ll}}){_LETTERS})*|\p{{Katakana}}[\p{{Katakana}}ー]+"
_DIGITS = "|".join(
    [
        r"\d{1,3}(?:(?:,\d\d)*(?:,\d{3})+|(?:['’٬\u00a0\u2009\u202f]\d{3})+)(?!\d)(?:[.,٫]\d+)?",  # 1,234.5
        r"\d{1,3}(?:(?:\.\d{3})+|(?: \d{3})+),\d+|\d{1,3}(?: \d{3}){2,}(?![\d.])",  # 1.234,5 and 1 234 567
        r"(?<!\d,|/\d\d/)\d+,\d{1,4}(?![,:]?\d)",  # 717,97, but not 1,2,3 or 77123,77124 or 02/17/14,02:21
        r"\d+(?:[.．٫]\d+)*(?:[eE][+-]?\d{1,3}(?!\w))?|(?<!\S)\.\d+",
    ]
)
_NUMBER = rf"(?:(?<![^\s(:：=$€£¥￥])[-−])?(?:{_DIGITS})(?:[⁻⁰¹²³⁴-⁹]+|[百千]?[万亿萬億]+)?"
# Numerals also stand in names and words (张三, 周一, 十分), so a run of them is a number only in a number's form.
_ONE, _TEN = "[零〇一二两三四五六七八九壹贰叁肆伍陆柒捌玖]", "[十百千万亿萬億拾佰仟]"
_NUMERAL = (
    rf"(?<!周|星期|礼拜)(?:(?:{_ONE}|[十拾])(?!十分(?![钟之]))(?:{_TEN}+|(?<=[十拾]))(?:{_ONE}+{_TEN}*)*|{_ONE}{{4,}})"
    rf"(?:点{_ONE}+{_TEN}+)?"
)
_UNIT = regex.compile(rf"{_WORD}|{_NUMBER}|{_NUMERAL}|\X", regex.V1)
_CONTEXT = 48  # Characters before an offset that decide whether it lies inside a number.

_GAP = regex.compile(rf"([{_HYPHENS}\s]+)")
_UNUSUAL_SPACE = regex.compile(r"\n|\s\s|(?<!\d)[^\S ]|[^\S ](?!\d)")  # A single one can group digits.
_IS_UNSPACED = regex.compile(_UNSPACED, regex.V1).match
_RADICAL = regex.compile("[\u2e80-\u2fd5\uf900-\ufad9]")


def fold_radicals(text: str) -> str:
    """Replace the look-alike radicals of PDFs (⼈ for 人), one character for one, so that offsets hold."""
    return _RADICAL.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)


def units(text: str) -> list[str]:
    """The text as the words, numbers and single characters that a quote is made of."""
    return _UNIT.findall(text)


def spellings(text: str) -> list[list[str]]:
    """The text's units as they stand, and in one line with plain spaces. A quote is a run of one of these."""
    own = units(text)
    if not _UNUSUAL_SPACE.search(text):
        return [own]
    gaps = [gap for gap in _GAP.finditer(text) if _UNUSUAL_SPACE.search(text, gap.start(), gap.end() + 1)]
    ends = list(accumulate(map(len, own)))
    found = [own]
    for choice in (0, -1):  # A hyphen at a line's end may belong to the word or not.
        joined = own.copy()
        for match in reversed(gaps):
            start, end = match.span()
            ways = _joins(text[start - 1 : start], match[0], text[end : end + 1])
            first, last = bisect_right(ends, start), bisect_left(ends, end)
            offset = ends[first] - len(own[first])
            # Later breaks have been joined already, so only the front of a unit still lies at its offset.
            rest = joined[last][end - (ends[last] - len(own[last])) :]
            joined[first : last + 1] = [own[first][: start - offset] + ways[choice] + rest, *[""] * (last - first)]
        if (kept := list(filter(None, joined))) not in found:
            found.append(kept)
    return found


def _joins(before: str, gap: str, after: str) -> list[str]:
    """What may be written for a run of spaces and hyphens between two characters, the most usual first."""
    marks = "".join(gap.split())
    if "\n" in gap and len(marks) == 1 and gap[0] == marks:
        return ["", "-"] if before.isalpha() and after.isalpha() and not _IS_UNSPACED(after) else ["-"]
    if "\n" in gap and not marks and (_IS_UNSPACED(before) or _IS_UNSPACED(after)):
        return ["", " "]
    return ["", "-"] if gap == "\u00ad" else [gap if marks else " "]


def _plain(gap: str) -> str:
    return regex.sub(r"\S", "-", regex.sub(r"\s+", " ", gap))


@lru_cache(maxsize=8192)
def _fold(character: str) -> str:
    """Decomposed, so that "é" matches "e" with a combining accent although each character is folded alone."""
    if _GAP.match(character):
        return ""
    is_raised_digit = character.isdigit() and not character.isdecimal()  # 10⁶ is not 106.
    return character if is_raised_digit else unicodedata.normalize("NFKD", character)


class Source:
    """A text in which quotes are looked up. With `cuts`, as for labels that people gave, they may cut a word."""

    def __init__(self, text: str, *, cuts: bool = False) -> None:
        self.text, self._cuts, self._exact = text, cuts, _Searched(text)
        self._found: dict[str, list[Range]] = {}

    def find(self, quote: str) -> list[Range]:
        """Where `quote` stands, in order."""
        if (quote := quote.strip()) not in self._found:
            self._found[quote] = self._find(quote) if quote else []
        return self._found[quote]

    def surrounding(self, quote: str) -> str | None:
        """For a quote that cuts a word or a number, the shortest one around it that does not."""
        start, end = next(self._exact.places(quote.strip() or "\0"), (0, 0))
        return self.text[self._unit_at(start)[0] : self._unit_at(end - 1)[1]] if end else None

    def _find(self, quote: str) -> list[Range]:
        found = _apart(filter(self._is_whole, self._exact.places(quote)))
        found = found or _apart(filter(self._is_whole, self._respelled(quote)))
        return found or (_apart(self._exact.places(quote)) if self._cuts else [])

    def _is_whole(self, place: Range) -> bool:
        return all(self._is_edge(offset) for offset in place)

    def _is_edge(self, offset: int) -> bool:
        before, at = self.text[max(offset - 2, 0) : offset], self.text[offset : offset + 1]
        if (
            not (before and at)
            or (before[-1].isalpha() and at == " ")
            or (before[0].isalpha() and before[1:] == " " and at.isalnum())
        ):
            return True
        return self._unit_at(offset)[0] == offset

    def _unit_at(self, offset: int) -> Range:
        start = max(offset - _CONTEXT, 0)
        found = _UNIT.finditer(self.text, start, offset + _CONTEXT)
        return next(match.span() for match in found if match.end() > offset)

    @cached_property
    def _folded(self) -> tuple["_Searched", "array[int]"]:
        """The text without spaces and hyphens, in compatibility forms, and its length after each character."""
        pieces = list(map(_fold, self.text))
        return _Searched("".join(pieces)), array("q", accumulate(map(len, pieces)))

    def _respelled(self, quote: str) -> Iterator[Range]:
        folded, ends = self._folded
        if not (key := "".join(map(_fold, quote))):
            return
        # A hyphen at either end, such as a minus sign, is not in the key.
        pieces = _GAP.split(quote)
        lead, trail = "" if pieces[0] else pieces[1], "" if pieces[-1] else pieces[-2]
        for low, high in folded.places(key):
            start, end = bisect_right(ends, low), bisect_left(ends, high) + 1
            if (ends[start - 1] if start else 0, ends[end - 1]) != (low, high):
                continue
            before = _hyphens(lead, self.text[max(start - _CONTEXT, 0) : start][::-1])
            after = _hyphens(trail, self.text[end : end + _CONTEXT])
            if before and after and _same_gaps(self.text[start:end], quote[len(lead) : len(quote) - len(trail)]):
                yield start - before.end(), end + after.end()


def _hyphens(gap: str, text: str) -> "regex.Match[str] | None":
    """The start of `text`, if it has as many hyphens as `gap`."""
    return regex.match(rf"(?:\s*[{_HYPHENS}]){{{len(''.join(gap.split()))}}}", text)


def _same_gaps(original: str, quote: str) -> bool:
    ours, theirs = _gaps(original), _gaps(quote)
    return ours.keys() >= theirs.keys() and all(
        _plain(theirs.get(at, ("", "", ""))[1]) in (_plain(gap[1]), *_joins(*gap)) for at, gap in ours.items()
    )


def _gaps(text: str) -> dict[int, tuple[str, str, str]]:
    """Each run of spaces and hyphens with the characters beside it, by its offset in the folded text."""
    pieces = _GAP.split(text)
    offsets = accumulate(len("".join(map(_fold, piece))) for piece in pieces[::2])
    return {
        offset: (pieces[at - 1][-1:], pieces[at], pieces[at + 1][:1])
        for offset, at in zip(offsets, range(1, len(pieces), 2), strict=False)
    }


def _apart(places: Iterable[Range]) -> list[Range]:
    kept: list[Range] = []
    for place in places:
        if not kept or place[0] >= kept[-1][1]:
            kept.append(place)
    return kept


class _Searched:
    """A long text is indexed once it has been searched so often that an index would have been cheaper."""

    def __init__(self, text: str) -> None:
        self.text, self._searches = text, 0

    def places(self, value: str) -> Iterator[Range]:
        self._searches += 1
        indexed = self._searches > 100 and len(self.text) > 50_000
        return ((start, start + len(value)) for start in (self._index(value) if indexed else self._scan(value)))

    def _scan(self, value: str) -> Iterator[int]:
        start = self.text.find(value)
        while start >= 0:
            yield start
            start = self.text.find(value, start + 1)

    @cached_property
    def _index(self) -> Callable[[str], list[int]]:
        from workflows.core.trigrams import Trigrams

        return Trigrams(self.text).starts
