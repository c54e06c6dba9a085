"""Numbers and amounts in a text: a numeral with its sign, its currency and its unit.

price-parser is not used: it drops scales and number words, so that it reads $2.5m as 2.5.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Context, Decimal, localcontext

from workflows.values.calendar_dates import date_spans
from workflows.values.conventions import UNKNOWN, Conventions
from workflows.values.mention import NumberMention
from workflows.values.numerals import (
    FIGURE,
    HAN_NUMERAL,
    NUMERAL_START,
    SCALE,
    SCALES,
    figure_value,
    numeral_at,
)
from workflows.values.patterns import GAP, HAN, compiled, normalize, one_line
from workflows.values.units import CENTS, CURRENCY_AFTER, CURRENCY_BEFORE, UNIT

_EXACT = Context(prec=200)  # The caller's own decimal context must not round a value.
_MONEY_SCALES = SCALES | {"m": 10**6, "mm": 10**6, "t": 10**12}

_SIGN = r"(?:-|\+|(?<![a-z])(?:minus|negative) |负 ?|零下)"
_BEFORE = compiled(
    rf"(?P<outer>{_SIGN})?(?:(?P<currency>{CURRENCY_BEFORE})(?:{GAP}| {{4,12}})(?P<bracket>\( ?)?"
    rf"|(?P<percent>百分之) ?)?(?P<inner>{_SIGN})?\Z"
)
_MILLIONS = compiled(rf" ?(mm|m|t)(?![a-z\d²³/])|{GAP}([km])(?=usd|eur|gbp|sek|chf|[€$])")
# A symbol between two numbers belongs to the second: "2 $5.00".
_CURRENCY = compiled(
    rf"(?!\s+(?:[$£¥] *|{CURRENCY_BEFORE})[-(]?\d| *\n *{CURRENCY_BEFORE} *\d)"
    rf"(?:[.,]--?)?\.?{GAP}({CURRENCY_AFTER})(?:{GAP}(?P<scale>{SCALE}))?"
)
_UNIT = compiled(rf"(?:-?| |{GAP}(?=[a-z]{{3}}|{HAN}))({UNIT})")
_HALF = compiled(rf"半(?P<unit>{UNIT})?|{GAP}and a half\b")
_CENTS = compiled(rf"{GAP}({CENTS})|(?P<tenths>[角毛])")
_CENTS_FOLLOW = compiled(rf",?{GAP}(?:and\b|又|零)?{GAP}")
_JIAO_FEN = compiled(
    r"零?(?:(?P<jiao>[\d零一二两三四五六七八九])[角毛])?零?(?:(?P<fen>[\d一二两三四五六七八九])分(?![钟之]))?"
)
_LAST_DIGIT = compiled(rf"(?<=[块角毛])[\d一二三四五六七八九](?![\d.]|{HAN})")
_EVEN = compiled(rf"[整正](?!{HAN})|(?<=[元圆])整")
_TRAILING_MINUS = compiled(r"(?<=[.,]\d\d)-(?!\S)")
_CLOSE = compiled(r" ?\)")
_OPEN = compiled(rf"{GAP}\( ?")
_OPENED = compiled(r"\( ?\Z")
_CELL_END = compiled(rf" ?(?:{CURRENCY_AFTER} ?)?(?:[\n\t|]|  |\Z|[-($€£¥]*\d)")

_STUCK_LEFT = compiled(r"(?:[\d_^]|(?<!\bx)(?<=[a-z])|[a-z\d][-/]|\d[.,:']|[几数周]|星期|礼拜)\Z")
_STUCK_RIGHT = compiled(r"[\w^⁰¹²³⁴-⁹]|(?<=\d)(?:[-/.,:']\d|[-.](?-i:[A-Z]{1,3})\b|@)|几|分之")
_LEADING_ZERO = compiled(r"0\d\d")
_HAN_CHARACTER = compiled(HAN)
_SKIP = compiled(rf"{FIGURE}|{HAN_NUMERAL}+|[a-z]+|.")
_RUN = compiled(r"(?<!\d)\d+(?:[.,]\d+)+")
_RANGE = compiled(rf"(?<![\d.,'/-])(?!\d{{3}}-\d{{4}}\b)({FIGURE})-(?!0\d)({FIGURE})(?![-/\d])")
_RANGE_WORD = compiled(r" ?(?:[-~至到]|to|and|or) ?")
_SPACED = compiled(r"(?<![\d.,])[1-9]\d{0,2}(?: \d{3}){1,6}(?!\d)")
_SETTLED_BY_WORDS = compiled(rf"[$£¥]|{HAN}|usd|gbp|dollar|[mb]illion\b")
_TWO_WAYS = compiled(r"\d[.,]\d{3}")

_HEDGES = compiled(
    r"(?:(?:about|around|approx(?:imately|\.)?|roughly|nearly|almost|some|over|under|up to|at (?:least|most)|only"
    r"|(?:not? )?(?:more|less) than|exactly|the|no\.|[~≈#x×]|大?约为?|大概|将?近|不?超过?|逾|不[低少高多]于"
    r"|不足|至[少多]|最[高低多少]|共计?|[合总累]计|第|每股) ?)*"
)
# Words after a number that would change its value, if they were dropped as a unit.
_CHANGES_VALUE = compiled(
    rf"\d|[¼-¾⅐-⅞⁰¹²³⁴-⁹^]|{HAN_NUMERAL}|[半几兆]|^ ?[成折点]|\b(?:(?:m|b|tr|quadr)il(?!es?\b|li[glms])"
    r"|hundred|thousand|tausend|duizend|tsd"
    r"|grand\b|gross\b|score\b|half|point \w|squared|cubed|[a-z]{3,}(?<!mon)(?<!leng)ths?\b)"
)


@dataclass(frozen=True)
class _Amount:
    start: int
    end: int
    bare: tuple[int, int] | None
    """The numeral with its sign, or None if it does not read the same without the rest."""
    readings: tuple[Decimal, ...]
    units: tuple[tuple[int, int], ...]
    numeral_end: int
    money: bool
    scaled: bool
    everyday: bool


def read_number(words: str, conventions: Conventions = UNKNOWN) -> tuple[Decimal, ...]:
    """Every reading of `words` as one number, the likeliest first. A currency or a unit beside it is left out."""
    text = re.sub(r"^- ", "-", one_line(words))
    with localcontext(_EXACT):
        amounts = list(_amounts(_prepared(text, space_groups=True), conventions, alone=True))
    if len(amounts) != 1:
        return ()
    before, after = text[: amounts[0].start], text[amounts[0].end :]
    harmless = len(after) <= 30 and len(after.split()) <= 4 and not _CHANGES_VALUE.search(after)
    return amounts[0].readings if harmless and _HEDGES.fullmatch(before) else ()


def find_numbers(text: str, conventions: Conventions = UNKNOWN) -> list[NumberMention]:
    """Every number in `text`, in order. The pieces of dates, times and identifiers are not numbers."""
    plain = _prepared(normalize(text), conventions.space_groups)
    with localcontext(_EXACT):
        amounts = list(_amounts(plain, conventions, alone=False))
    return [
        NumberMention(
            amount.start,
            amount.end,
            text[amount.start : amount.end],
            amount.readings,
            *(amount.bare or (amount.start, amount.end)),
            units=tuple(text[start:end] for start, end in amount.units),
            following=plain[amount.numeral_end : amount.numeral_end + 32],
        )
        for amount, following in zip(amounts, [*amounts[1:], None], strict=False)
        if not (following and _borrows_scale(plain, amount, following))
    ]


def _borrows_scale(text: str, low: _Amount, high: _Amount) -> bool:
    """The 10 of "10-20万" is not ten."""
    is_range = low.end == low.numeral_end and _RANGE_WORD.fullmatch(text, low.end, high.start)
    return bool(is_range) and high.scaled and not low.scaled and low.readings[0] * 1000 <= high.readings[0]


def _prepared(text: str, space_groups: bool) -> str:
    """`text`, at the same offsets, without its dates, and with each comma, space and hyphen between digits decided."""
    pieces, at = [], 0
    for start, end in date_spans(text):
        pieces += [text[at:start], "\t" * (end - start)]
        at = end
    text = "".join([*pieces, text[at:]])

    def grouped(found: re.Match[str]) -> str:
        # "2 100.00" is as likely a quantity and a price.
        sure = " 0" in found[0] or re.search("[$€£¥]", text[max(found.start() - 2, 0) : found.start()])
        return found[0].replace(" ", "'") if space_groups or sure else found[0]

    def listed(found: re.Match[str]) -> str:
        is_list = figure_value(found[0]) is None and not re.search(r",\d{3}(?!\d)", found[0])
        return found[0].replace(",", "\t") if is_list else found[0]

    def ranged(found: re.Match[str]) -> str:
        low, high = figure_value(found[1]), figure_value(found[2])
        is_range = low is not None and high is not None and low < high <= (low + 1) * 100
        return found[0].replace("-", "~") if is_range and not _LEADING_ZERO.match(found[1]) else found[0]

    return _RANGE.sub(ranged, _RUN.sub(listed, _SPACED.sub(grouped, text)))


def _amounts(text: str, conventions: Conventions, alone: bool) -> Iterator[_Amount]:
    """The amounts in a prepared text. `alone` says that the text is meant to be one number."""
    at = taken = 0
    while found := NUMERAL_START.search(text, at):
        amount = _amount_at(text, found.start(), taken, conventions)
        if amount:
            amount = _with_repetition(text, amount, conventions)
        if amount and _stands_free(text, amount, taken) and (alone or _is_meant(text, amount)):
            amount = _with_brackets(text, amount, taken, alone)
            yield amount
            at = taken = amount.end
        else:
            skipped = _SKIP.match(text, found.start())
            at = max(skipped.end() if skipped else found.end(), amount.numeral_end if amount else 0)


def _stands_free(text: str, amount: _Amount, taken: int) -> bool:
    """Whether the amount is no piece of an identifier or of a longer number."""
    after_unit = taken > 0 and amount.start - taken <= 1 and not text[taken - 1].isdigit()  # "2x5", "5kg/10kg"
    left = _STUCK_LEFT.search(text, max(amount.start - 2, 0), amount.start)
    if left and not after_unit and NUMERAL_START.match(text, amount.start):
        # 每周5天 has a number, but 周五 has none.
        han_word = left[0] and not left[0].isascii()
        if not (han_word and text[amount.start].isdigit()):
            return False
    if amount.end > amount.numeral_end or not text[amount.end - 1].isascii():
        return not text.startswith(("几", "分之"), amount.end)
    return not _STUCK_RIGHT.match(text, amount.end)


def _is_meant(text: str, amount: _Amount) -> bool:
    """Whether running text means these words as a number, and not as a code or a part of another word."""
    if amount.units:
        return True
    if amount.everyday:
        return not text[amount.start].isascii() and not _HAN_CHARACTER.search(
            text[max(amount.start - 1, 0) : amount.start] + text[amount.end : amount.end + 1]
        )
    return not _LEADING_ZERO.match(text, amount.start)


def _amount_at(text: str, start: int, taken: int, conventions: Conventions) -> _Amount | None:
    """The amount whose numeral is at `start`, with both readings if the decimal mark is unknown and matters."""
    amount = _marked_amount(text, start, taken, conventions.decimal_mark or ".")
    if not amount or conventions.decimal_mark or not _TWO_WAYS.search(text, start, amount.end):
        return amount
    other = _marked_amount(text, start, taken, ",")
    if not other or other.end != amount.end or other.readings == amount.readings:
        return amount
    if _SETTLED_BY_WORDS.search(text, amount.start, amount.end):
        return replace(amount, bare=None)
    return replace(amount, readings=amount.readings + other.readings)


def _marked_amount(text: str, start: int, taken: int, mark: str) -> _Amount | None:
    percent = text.startswith("百分之", start)
    start += 3 * percent
    if sign := percent and re.match(" ?[-负]?", text[start : start + 2]):
        start += sign.end()
    numeral = numeral_at(text, start, mark)
    before = _BEFORE.search(text, max(start - 24, taken), start)
    if numeral is None or before is None:
        return None
    first = before.start()
    signs = (before["outer"] or "") + (before["inner"] or "")
    if text[first : first + 1] == "-" and first and (first == taken or re.match(r"[\w%)-]", text[first - 1], re.ASCII)):
        first, signs = first + 1, signs[1:]  # A hyphen, not a sign.
    prefix = "currency" if before["currency"] else "percent" if before["percent"] else None
    units = [before.span(prefix)] if prefix else []
    bare_start = (before.start("inner") if before["inner"] else start) if prefix else first
    same_when_bare = not (prefix and before["outer"] and signs)
    value, end, money, scaled = numeral.value, numeral.end, bool(before["currency"]), numeral.scaled
    negative = bool(signs.strip("+"))
    if before["bracket"]:
        if not (close := _CLOSE.match(text, end)):
            first, units, money = bare_start, [], False
        else:
            end, negative, same_when_bare = close.end(), True, False
    if minus := _TRAILING_MINUS.match(text, end):
        end, negative = minus.end(), True

    others: list[Decimal] = []
    if not scaled and text[end - 1].isdigit() and (short := _MILLIONS.match(text, end)):
        letters = short[1] or short[2]
        large = value * _MONEY_SCALES[letters.lower()]
        large = Decimal(f"{large.normalize():f}")
        if money or letters == "M" or _CURRENCY.match(text, short.end()):
            value, end, scaled, same_when_bare = large, short.end(), True, same_when_bare and letters == "M"
        elif letters == "m":  # Metres, or millions.
            value, others = (value, [large]) if short[0].startswith(" ") else (large, [value])
            end, units = short.end(), [*units, short.span(1)]
            same_when_bare = False
    bare_end = end

    if currency := _CURRENCY.match(text, end):
        money, end = True, currency.end(1)
        units.append(currency.span(1))
        if currency["scale"] and not scaled:  # "75 USD million"
            value, end, scaled = value * SCALES[currency["scale"].lower()], currency.end(), True
        elif cents := _cents_after(text, end, mark):
            value, end = value + cents[0], cents[1]
        same_when_bare &= end == currency.end(1)
        end = even.end() if (even := _EVEN.match(text, end)) else end
    elif not money and (small := _CENTS.match(text, end)):
        # "50 cents" is 0.5 in a field of amounts, and 50 in a field of cents.
        value, others = value / (10 if small["tenths"] else 100), [value]
        units.append((small.end() - len(small[0].lstrip()), small.end()))
        end, same_when_bare = small.end(), False
    elif not money and not prefix and (unit := _UNIT.match(text, end)):
        units.append(unit.span(1))
        end = unit.end()
        if half := _HALF.match(text, end):
            units += [half.span("unit")] if half["unit"] else []
            value, end, same_when_bare = value + Decimal("0.5"), half.end(), False
    readings = tuple(-reading if negative else reading for reading in [value, *others])
    bare = (bare_start, bare_end) if same_when_bare else None
    return _Amount(first, end, bare, readings, tuple(units), bare_end, money, scaled, numeral.everyday)


def _cents_after(text: str, at: int, mark: str) -> tuple[Decimal, int] | None:
    """What "and 50 cents", 四角五分 or the 五 of 三块五 adds to the amount that ends at `at`, and where that ends."""
    if text[at - 1] in "元圆块" and (parts := _JIAO_FEN.match(text, at)):
        digits = [parts["jiao"] or "0", parts["fen"] or "0"]
        end = parts.end() if parts["jiao"] or parts["fen"] else at
        if last := _LAST_DIGIT.match(text, end):
            digits[bool(parts["jiao"])], end = last[0], last.end()
        if end > at:
            jiao, fen = (numeral.value if (numeral := numeral_at(digit, 0)) else 0 for digit in digits)
            return Decimal(jiao * 10 + fen).scaleb(-2), end
    joint = _CENTS_FOLLOW.match(text, at)
    count = numeral_at(text, joint.end(), mark) if joint else None
    name = _CENTS.match(text, count.end) if count else None
    return (count.value.scaleb(-2), name.end()) if count and name and name[1] and count.value < 100 else None


def _with_repetition(text: str, amount: _Amount, conventions: Conventions) -> _Amount:
    """Contracts say a number twice: "three (3) years", 壹万元（¥10,000）. If the two differ, both are readings."""
    opened = _OPEN.match(text, amount.end)
    found = NUMERAL_START.search(text, opened.end(), opened.end() + 24) if opened else None
    again = _amount_at(text, found.start(), opened.end(), conventions) if opened and found else None
    close = _CLOSE.match(text, again.end) if opened and again and again.start == opened.end() else None
    if not again or not close:
        return amount
    in_digits = [bool(re.search(r"\d", text[one.start : one.end])) for one in (amount, again)]
    agreed = tuple(reading for reading in again.readings if reading in amount.readings)
    alike = amount.money == again.money and bool(amount.units) == bool(again.units) and not amount.everyday
    if in_digits[0] == in_digits[1] or not (agreed or alike):
        return amount
    end, units = close.end(), amount.units + again.units
    if not units and (unit := _UNIT.match(text, end) or _CURRENCY.match(text, end)):
        end, units = unit.end(1), (unit.span(1),)
    return replace(
        amount,
        end=end,
        bare=(amount.start, close.end()),
        readings=agreed or amount.readings + again.readings,
        units=units,
        numeral_end=close.end(),
    )


def _with_brackets(text: str, amount: _Amount, taken: int, alone: bool) -> _Amount:
    """Accounts put a negative amount in brackets. In a sentence, brackets are only an aside."""
    opened = _OPENED.search(text, max(amount.start - 2, taken), amount.start)
    close = _CLOSE.match(text, amount.end)
    if not opened or not close:
        return amount
    inner = text[amount.start : amount.end]
    plain = amount.money or not amount.units
    is_amount = plain and amount.readings[0] > 0 and re.search(r"\d[\d.,']{2}|[$€£¥] ?\d", inner)
    is_year = re.fullmatch(r"(?:19|20)\d\d", inner)
    if is_amount and not is_year and (alone or (inner.isascii() or "€" in inner or "£" in inner)):
        if not alone and not _CELL_END.match(text, close.end()):
            return amount
        readings = tuple(-reading for reading in amount.readings)
    elif not alone:
        return amount
    elif amount.readings[0] > 0 and re.fullmatch(r"[\d.,]+ ?%?", inner):
        readings = amount.readings + tuple(-reading for reading in amount.readings)
    else:
        readings = amount.readings
    return replace(amount, start=opened.start(), end=close.end(), bare=None, readings=readings)
