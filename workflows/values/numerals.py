"""One numeral of a normalized text: digits, English words or Chinese characters, with fractions and scales.

cn2an is not used: it refuses mixed forms such as 1.5亿3千万, and reads 三四 ("three or four") as 34.
"""
# ruff: noqa: SIM905

import re
import unicodedata
from decimal import Context, Decimal
from typing import NamedTuple

from workflows.values.patterns import GAP, HAN, any_of, compiled
from workflows.values.units import CENTS

_CARDINALS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety"
).split()
_ORDINALS = (
    "zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth "
    "fifteenth sixteenth seventeenth eighteenth nineteenth twentieth thirtieth fortieth fiftieth sixtieth seventieth "
    "eightieth ninetieth"
).split()
_VALUES = [*range(20), *range(20, 100, 10)]
_WORDS = dict(zip(_CARDINALS + _ORDINALS, _VALUES * 2, strict=True)) | {"nought": 0, "naught": 0, "nil": 0, "oh": 0}
_PARTS = {word: _WORDS[word] for word in _ORDINALS[3:]} | {"half": 2, "halve": 2, "quarter": 4, "hundredth": 100}
SCALES = {
    word: scale
    for scale, words in {
        12: "dozen dozens doz dz dzs 打",
        10: "十",
        100: "hundred hundreds 百",
        10**3: "thousand thousands 千",
        10**4: "万",
        10**5: "lakh lakhs lac lacs",
        10**6: "million millions millionen mil mn mln mio",
        10**7: "crore crores",
        10**8: "亿",
        10**9: "billion billions bn bln milliard milliards milliarden mrd",
        10**12: "trillion trillions tn trn 兆",
    }.items()
    for word in words.split()
}
_HAN_DIGITS = str.maketrans("零一二两三四五六七八九", "01223456789")
_QUOTIENTS = Context(prec=28)

_JOIN = rf"(?: ?- ?|{GAP})"
_TENS = any_of(_CARDINALS[20:])
CARDINAL = rf"(?:{_TENS}{_JOIN}{any_of(_CARDINALS[1:10])}|{any_of([*_CARDINALS, 'nought', 'naught', 'nil'])})\b"
ORDINAL = rf"(?:{_TENS}{_JOIN}{any_of(_ORDINALS[1:10])}|{any_of(_ORDINALS[1:])})\b"
SCALE = rf"{any_of(word for word in SCALES if word.isascii())}(?![a-z&])"
HAN_NUMERAL = "[零一二两三四五六七八九十百千万亿廿卅]"
FIGURE = r"(?:\d+(?:[.,']\d+)*|\.\d+)"

_PART = any_of(_PARTS)
_WORD_FRACTION = rf"(?:(?:an?|one){_JOIN}{_PART}|{CARDINAL}{_JOIN}{_PART}s|half)\b"
_FRACTION = rf"(?:{_WORD_FRACTION}|\d{{1,3}}[/⁄]\d{{1,4}}(?![.,/]?\d)|[¼-¾⅐-⅞])"
_ONE = rf"an?\b(?={GAP}(?:{SCALE}|(?:year|month|week|dollar|euro)\b))"
_DECIMALS = rf"point(?:{GAP}(?:{CARDINAL}|oh\b)){{1,20}}"
_COUNT = compiled(
    rf"(?P<alone>{_FRACTION})(?:{GAP}(?:of{GAP})?{_ONE})?|(?P<ordinal>{ORDINAL})|{_ONE}"
    rf"|(?:(?P<figure>{FIGURE})(?P<exponent>e[-+]?\d\d?(?!\w))?(?P<nth>(?:st|nd|rd|th)\b)?|(?P<word>{CARDINAL})"
    rf"|(?=point\b))(?:{GAP}(?P<decimals>{_DECIMALS})|(?:{_JOIN}and{_JOIN}| ?)(?P<fraction>{_FRACTION}))?"
)
_SCALE = compiled(rf"{_JOIN}({SCALE})")
_CENTS = compiled(GAP + CENTS)
_AND = compiled(rf",?{_JOIN}(and\b{GAP})?")
_HAN_SCALE = r"十|百(?!分点)|千(?![克米瓦卡帕焦伏赫])|[万亿]|兆(?![瓦帕赫字])|打(?![折开算电包造印])"
_HAN_TOKEN = compiled(
    rf"(?P<gap>{GAP})(?:(?:[多余]|个(?=亿))?(?P<scale>{_HAN_SCALE})|(?P<figure>{FIGURE})|(?P<tens>[廿卅])"
    rf"|点(?P<decimals>(?: ?[零一二三四五六七八九]){{1,20}}+)(?![十刻])|(?P<zero>零)"
    rf"|(?P<digit>[一二两三四五六七八九]))"
)
_HAN_START = compiled(rf"{HAN_NUMERAL}|{FIGURE}{GAP}[多余]?(?:{_HAN_SCALE}|个亿|分之|又)")
_HAN_DIGIT_BY_DIGIT = compiled(rf"[零一二三四五六七八九]{{3,30}}+(?!{HAN_NUMERAL})")
_HAN_PARTS = compiled(rf"[十百千万](?={GAP}分之)|(?<=百分之)百(?!{HAN_NUMERAL})")
_HAN_OVER = compiled(rf"{GAP}分之{GAP}")
_ONE_OF = compiled(rf"一(?![元块点]){HAN}")
_WRITTEN = {
    mark: compiled(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:(?:[{group}]\d{{3}})+|(?:'\d{{3}})+)|[1-9]\d?(?:,\d\d)+[{group}]\d{{3}})"
        rf"(?:[{mark}]\d+)?"
    )
    for mark, group in (".,", ",.")
}
NUMERAL_START = compiled(
    rf"\d|(?<![\w.])\.\d|(?!零下|百分之){HAN_NUMERAL}|[半¼-¾⅐-⅞]"
    rf"|\b(?=[aefhnostz])(?:{CARDINAL}|{ORDINAL}|half\b|{_ONE}|an?\b{_JOIN}{_PART}\b)"
)


class Numeral(NamedTuple):
    value: Decimal
    end: int
    scaled: bool = False
    everyday: bool = False
    """Whether the words are mostly no number at all, as in "a third party" and 一般."""


class _Term(NamedTuple):
    """A part of a sum: "two thousand" is `value` 2000 at `scale` 1000. The next term is less than `scale`."""

    value: Decimal
    scale: int
    end: int


def numeral_at(text: str, start: int, mark: str = ".") -> Numeral | None:
    """The longest numeral at `start`. `mark` is taken for the decimal mark where the digits allow both."""
    if text.startswith("半", start) and not _HAN_TOKEN.match(text, start + 1):
        return Numeral(Decimal("0.5"), start + 1, everyday=True)
    return (_chinese_fraction if _HAN_START.match(text, start) else _english)(text, start, mark)


def whole_number(words: str) -> int | None:
    """What all of the normalized `words` read as, if that is a whole number."""
    numeral = numeral_at(words, 0)
    return int(numeral.value) if numeral and numeral.end == len(words) and numeral.value == int(numeral.value) else None


def figure_value(figure: str, mark: str = ".") -> Decimal | None:
    """Digits with their separators, such as 1,234.5 or 1.234,5."""
    for tried in (mark, "," if mark == "." else "."):
        if len(figure) <= 40 and _WRITTEN[tried].fullmatch(figure):
            return Decimal(re.sub(rf"[^\d{tried}]", "", figure).replace(",", "."))
    return None


def without_exponent(value: Decimal) -> Decimal:
    """A product as people write it: 7.3 × 10,000 is 73000, neither 73000.0 nor 7.3E+4."""
    return Decimal(f"{value.normalize():f}")


def _scaled(terms: list[_Term], count: Decimal | None, scale: int, end: int) -> list[_Term] | None:
    """`terms` followed by `count` and a scale, which also multiplies the terms of lower scales before it."""
    higher = [term for term in terms if term.scale >= scale]
    lower = terms[len(higher) :]
    if count is None and not lower:
        twice = len(higher) == 1 and higher[0].scale == scale == 10**4  # 万万 is 亿.
        return [_Term(higher[0].value * scale, scale * scale, end)] if twice else None
    value = (sum(term.value for term in lower) + (count or Decimal(0))) * scale
    if (higher and value >= higher[-1].scale) or (count and lower and lower[-1].scale > 1000):
        return None
    return [*higher, _Term(value, scale, end)]


def _total(terms: list[_Term]) -> Numeral | None:
    if not terms:
        return None
    value = sum((term.value for term in terms[1:]), terms[0].value)
    scaled = terms[0].scale > 1
    return Numeral(without_exponent(value) if scaled else value, terms[-1].end, scaled)


def _english(text: str, start: int, mark: str) -> Numeral | None:
    terms: list[_Term] = []
    at, after_and = start, False
    while (count := _COUNT.match(text, at)) and count[0] and (value := _count_value(count, mark)) is not None:
        scale = None if count["ordinal"] or count["nth"] else _SCALE.match(text, count.end())
        if not scale:
            if not terms:
                everyday = bool(count["ordinal"] or re.match("a|half|nil", count[0], re.IGNORECASE))
                return Numeral(value, count.end(), everyday=everyday)
            is_smaller = value < (1 if count["alone"] else terms[-1].scale)
            is_cents = after_and and _CENTS.match(text, count.end())
            if is_smaller and not is_cents and _ends_sum(count, terms[-1].scale, text[start].isalpha(), after_and):
                terms.append(_Term(value, 1, count.end()))
            break
        multiplier: Decimal | None = value
        while scale:
            size = SCALES[scale[1].lower()]
            if not (longer := _scaled(terms, multiplier, size, scale.end())):
                return _total([term for term in terms if term.scale >= size] or terms)
            terms, multiplier, scale = longer, None, _SCALE.match(text, scale.end())
        joint = _AND.match(text, terms[-1].end)
        if not joint or terms[-1].scale == 12 or (joint[0].startswith(",") and not text[start].isalpha()):
            break
        at, after_and = joint.end(), bool(joint[1])
    return _total(terms)


def _ends_sum(count: re.Match[str], scale: int, in_words: bool, after_and: bool) -> bool:
    """Whether a count with no scale belongs to the sum before it. It does not in "$5 million and two directors"."""
    if count["alone"]:
        return after_and and (scale == 100 or count["alone"].endswith("/100"))
    if count["figure"]:
        return after_and and scale == 100
    return scale == 100 if count["ordinal"] else in_words or scale == 100


def _count_value(count: re.Match[str], mark: str) -> Decimal | None:
    if count["alone"]:
        return _fraction_value(count["alone"])
    value: Decimal | None
    if count["figure"]:
        value = figure_value(count["figure"], mark)
    elif count[0].lower() in ("a", "an"):
        value = Decimal(1)
    else:
        value = Decimal(_words_value(count["word"] or count["ordinal"] or ""))
    if value is not None and count["exponent"]:
        value = without_exponent(value.scaleb(int(count["exponent"][1:])))
    if value is not None and count["decimals"]:
        places = re.findall(rf"{CARDINAL}|oh", count["decimals"][5:].lower())
        return value + Decimal("0." + "".join(str(_words_value(place)) for place in places))
    if value is not None and count["fraction"]:
        part = _fraction_value(count["fraction"])
        return value + part if part is not None and part < 1 and value == int(value) else None
    return value


_WORD = compiled(any_of(_WORDS))
_FRACTION_WORDS = compiled(rf"(.*?)({_PART})s?")


def _words_value(words: str) -> int:
    return sum(_WORDS[word.lower()] for word in _WORD.findall(words))


def _fraction_value(fraction: str) -> Decimal | None:
    if words := _FRACTION_WORDS.fullmatch(" ".join(fraction.split())):
        return _QUOTIENTS.divide(_words_value(words[1]) or 1, _PARTS[words[2].lower()])
    top, bottom = map(int, re.split("[/⁄]", unicodedata.normalize("NFKC", fraction)))
    return _QUOTIENTS.divide(top, bottom) if bottom else None


def _chinese_fraction(text: str, start: int, mark: str) -> Numeral | None:
    """A Chinese numeral, a fraction (三分之二, 千分之五), or both (一又二分之一)."""
    parts = _HAN_PARTS.match(text, start)
    first = Numeral(Decimal(SCALES[parts[0]]), parts.end()) if parts else _chinese(text, start, mark)
    if first is None:
        return None
    mixed = _chinese(text, first.end + 1, mark) if text.startswith("又", first.end) else None
    bottom = mixed or first
    if not (over := _HAN_OVER.match(text, bottom.end)):
        return first
    top = _chinese(text, over.end(), mark)
    if top is None or not bottom.value:
        return None
    return Numeral((first.value if mixed else 0) + _QUOTIENTS.divide(top.value, bottom.value), top.end)


def _chinese(text: str, start: int, mark: str) -> Numeral | None:
    if digits := _HAN_DIGIT_BY_DIGIT.match(text, start):
        return Numeral(Decimal(digits[0].translate(_HAN_DIGITS)), digits.end())
    terms: list[_Term] = []
    count: Decimal | None = None
    # A lone digit after a scale stands one place below it: 一千三 is 1300, but 一千零三 is 1003.
    place, at, end, zero = 1, start, start, False
    while token := _HAN_TOKEN.match(text, at):
        longer = terms
        if token["scale"]:
            scale = SCALES[token["scale"]]
            if count is not None and terms and terms[-1].scale < scale:
                count *= place
            elif scale == 10 and not count:
                count = Decimal(1)
            if scaled := _scaled(terms, count, scale, token.end()):
                terms, count, place, zero, at, end = scaled, None, 1, False, token.end(), token.end()
                continue
            # In "100万 200万" the second number has begun. 万一 and 一百百 are no numbers.
            kept = [term for term in terms if term.scale >= scale] or terms
            return _total(kept) if kept and text[kept[-1].end].isspace() else None
        if token["decimals"]:
            places = token["decimals"].replace(" ", "").translate(_HAN_DIGITS)
            count, place = (count or 0) * place + Decimal(f"0.{places}"), 1
        elif count is not None and not (token["zero"] and zero):
            if token["gap"] or token["figure"] or text[at - 1].isdigit():
                break
            return None  # 三四 and 七八十 are "three or four" and "seventy or eighty".
        elif token["zero"]:
            zero, count = True, None if terms else Decimal(0)
        elif token["tens"]:
            longer = [*terms, _Term(Decimal(20 if token["tens"] == "廿" else 30), 10, token.end())]
        else:
            figure = token["figure"] or token["digit"].translate(_HAN_DIGITS)
            last = bool(terms) and not ((then := _HAN_TOKEN.match(text, token.end())) and then["scale"])
            if last and token["figure"] and token["gap"]:
                break
            if len(figure) == 1 and terms and not zero:
                place = max(terms[-1].scale // 10, 1)
                if place > 1 and last and _ONE_OF.match(text, token.end() - 1):  # 两万一年 is 20,000 a year.
                    break
            if (count := figure_value(figure, mark)) is None:
                return None
        terms, at = longer, token.end()
        if not (token["zero"] and terms) or text.startswith(("元", "圆"), at):  # A cheque's 贰拾零元.
            end = at
    if count is not None and not (terms and count * place >= terms[-1].scale):
        terms = [*terms, _Term(count * place, 1, end)]
    elif terms and text.startswith("零", end - 1):
        terms[-1] = terms[-1]._replace(end=end)
    numeral = _total(terms)
    return numeral and numeral._replace(everyday=numeral.end == start + 1 and not text[start].isdigit())
