"""One amount of a normalized text: a numeral with its sign, its currency and its unit.

price-parser is not used: it drops scales and number words, so that it reads $2.5m as 2.5.
"""

import re
from dataclasses import dataclass, field
from decimal import Decimal

from workflows.values.conventions import Conventions, DecimalMark
from workflows.values.numerals import NUMERAL_START, SCALE, SCALES, numeral_at, without_exponent
from workflows.values.patterns import GAP, HAN, compiled
from workflows.values.units import CENTS, CURRENCY_AFTER, CURRENCY_BEFORE, UNIT

_SHORT_SCALES = {"k": 10**3, "m": 10**6, "mm": 10**6, "cr": 10**7, "b": 10**9, "t": 10**12}

_SIGN = r"(?:-|\+|(?<![a-z])(?:minus|negative) |负 ?|零下)"
_BEFORE = compiled(
    rf"(?P<outer>{_SIGN})?(?:(?P<unit>(?P<currency>{CURRENCY_BEFORE})|百分之)(?:{GAP}| {{4,12}}))?"
    rf"(?P<inner>(?(currency)\( ?|(?!))|{_SIGN})?\Z"
)
_HYPHEN = compiled(r"(?<=[\w%)-])-")
_TRAILING_MINUS = compiled(r"(?<=[.,]\d\d)-(?!\S)")
_SHORT_SCALE = compiled(
    rf"(?<=\d)(?! [a-z]-[a-z])(?: ?(k|mm|m|cr|b|t)(?![a-z\d²³&]|/s\b|-\d)|{GAP}([km])(?=usd|eur|gbp|sek|chf))"
)
_BEFORE_NAME = compiled(r"(?-i: [KM] [A-Z][a-z])")
_SIDE = compiled(r" ?(?:\((cr|dr)\)|(cr\b|dr\b(?!\.? (?-i:[A-Z][a-z]))))")
_WITH_CENTS = compiled(r"(?<=[.,]\d\d)")
_PARTS = {"‰": 1000, "‱": 10_000}
_RUPEES = compiled("inr|rs|₹")
# A symbol between two numbers belongs to the second: "2 $5.00".
_CURRENCY = compiled(
    rf"(?!\s+(?:[$£¥] *|{CURRENCY_BEFORE})[-(]?\d(?!\d? cents?\b)| *\n *{CURRENCY_BEFORE} *\d)"
    rf"(?:[.,]--?)?\.?{GAP}(?!(?:euro|us) ?cent)({CURRENCY_AFTER})(?:{GAP}(?P<scale>{SCALE}))?"
)
_EVEN = compiled(rf"[整正](?!{HAN})|(?<=[元圆])整")
_UNIT = compiled(rf"(?:-?| |{GAP}(?=[a-z]{{3}}|{HAN}))({UNIT})")
_HALF = compiled(rf"半(?P<unit>{UNIT})?|{GAP}and a half\b")
_CENTS = compiled(rf"{GAP}({CENTS}|(?P<tenths>[角毛]))")
_CENTS_FIRST = compiled(rf"{CENTS} (?=[a-z])")
_CENTS_FOLLOW = compiled(rf",?{GAP}(?:and\b|又|零)?{GAP}")
_DIGIT = r"[\d一二两三四五六七八九]"
# 四角五分, 零五分 and, with the last unit left out, 三块五 and 三块五毛五.
_JIAO_FEN = compiled(
    rf"(?<=[元圆块]) ?(?:零(?! ?[角毛分]))?(?:(?P<jiao>{_DIGIT}|零)(?: ?[角毛]|(?<=块.)(?![\d.]|{HAN})))?"
    rf"(?: ?(?:零(?! ?分))?(?P<fen>{_DIGIT}|零)(?: ?分(?![钟之])|(?<=[角毛].)(?![\d.]|{HAN})))?"
)
_OPEN = compiled(rf"{GAP}\( ?")
CLOSE = compiled(r" ?\)")
_TWO_WAYS = compiled(r"\d[.,]\d{3}")
_WRITTEN_WITH_POINT = compiled(rf"[$£¥]|{HAN}|usd|gbp|dollar|[mb]illion\b")


@dataclass
class Amount:
    """An amount at `start:end`, whose numeral with its sign and scale is at `bare_start:bare_end`."""

    start: int
    end: int
    bare_start: int
    bare_end: int
    readings: list[Decimal]
    scaled: bool
    everyday: bool
    units: list[tuple[int, int]] = field(default_factory=list)
    money: bool = False
    reads_bare: bool = True
    """Whether `bare_start:bare_end` reads the same. The "2.5m" of "$2.5m" may be metres."""

    def negate(self) -> None:
        self.readings = [-reading for reading in self.readings]


def amount_at(text: str, start: int, floor: int, conventions: Conventions) -> Amount | None:
    """The amount whose numeral is at `start`. What stands before `floor` belongs to another."""
    amount = _in_either_mark(text, start, floor, conventions)
    if amount and (opened := _OPEN.match(text, amount.end)):
        found = NUMERAL_START.search(text, opened.end(), opened.end() + 24)
        again = found and _in_either_mark(text, found.start(), opened.end(), conventions)
        if again and again.start == opened.end() and (close := CLOSE.match(text, again.end)):
            _add_repetition(text, amount, again, close.end())
    if amount:
        _add_side(text, amount, conventions.is_statement)
    return amount


def _add_side(text: str, amount: Amount, is_statement: bool) -> None:
    """CR or DR. A credit is negative on a bill and positive on a bank's statement, so both signs are readings."""
    side = _SIDE.match(text, amount.end)
    if not side or amount.scaled or not (amount.money or _WITH_CENTS.match(text, amount.end)):
        return
    opposites = [-reading for reading in amount.readings if reading]
    if "c" in side[0].lower() and not is_statement:
        amount.readings = opposites + amount.readings
    else:
        amount.readings += opposites
    amount.end = side.end()
    amount.reads_bare = False


def _add_repetition(text: str, amount: Amount, again: Amount, end: int) -> None:
    """Contracts say a number twice: "three (3) years", 壹万元（¥10,000）. If the two differ, both are readings."""
    first_in_digits, second_in_digits = (bool(re.search(r"\d", text[one.start : one.end])) for one in (amount, again))
    agreed = [reading for reading in again.readings if reading in amount.readings]
    alike = amount.money == again.money and bool(amount.units) == bool(again.units) and not amount.everyday
    if first_in_digits == second_in_digits or not (agreed or alike):
        return
    amount.readings = agreed or amount.readings + again.readings
    amount.bare_start, amount.bare_end, amount.end, amount.reads_bare = amount.start, end, end, True
    amount.units += again.units
    if not amount.units and (unit := _UNIT.match(text, end) or _CURRENCY.match(text, end)):
        amount.end, amount.units = unit.end(1), [unit.span(1)]


def _in_either_mark(text: str, start: int, floor: int, conventions: Conventions) -> Amount | None:
    mark = conventions.decimal_mark
    amount = _in_mark(text, start, floor, mark or ".", conventions.is_statement)
    if amount and not mark and _TWO_WAYS.search(text, start, amount.end):
        other = _in_mark(text, start, floor, ",", conventions.is_statement)
        if other and other.end == amount.end and other.readings != amount.readings:
            if _WRITTEN_WITH_POINT.search(text, amount.start, amount.end):
                amount.reads_bare = False
            else:
                amount.readings += other.readings
    return amount


def _in_mark(text: str, start: int, floor: int, mark: DecimalMark, is_statement: bool) -> Amount | None:
    numeral = numeral_at(text, start, mark)
    if numeral is None:
        return None
    amount = Amount(start, numeral.end, start, numeral.end, [numeral.value], numeral.scaled, numeral.everyday)
    amount.reads_bare = text[start : numeral.end].lower() not in ("a", "an", "百")  # "a year", 百分之百
    negative = _add_prefix(text, amount, floor)
    if minus := _TRAILING_MINUS.match(text, amount.end):
        amount.end, negative = minus.end(), True
    if not amount.scaled:
        _add_short_scale(text, amount, is_statement)
    amount.bare_end = amount.end
    _add_currency(text, amount)
    if amount.money or (numeral.scaled and not amount.units):
        _add_cents(text, amount, mark)
    if not amount.units:
        _add_unit(text, amount)
    if negative:
        amount.negate()
    return amount


def _add_prefix(text: str, amount: Amount, floor: int) -> bool:
    """Take in the sign and the currency before the numeral. Returns whether the amount is negative."""
    before = _BEFORE.search(text, max(amount.start - 24, floor), amount.start)
    if before and before[0].startswith("-") and (0 < floor == before.start() or _HYPHEN.match(text, before.start())):
        before = _BEFORE.search(text, before.start() + 1, amount.start)
    if not before:
        return False
    outer, inner = (before[side] or "" for side in ("outer", "inner"))
    if inner.startswith("("):  # "$(1,200)"
        if not (close := CLOSE.match(text, amount.end)):
            return False
        amount.end, amount.reads_bare = close.end(), False
    if before["unit"]:
        amount.units, amount.money = [before.span("unit")], bool(before["currency"])
        amount.reads_bare &= not outer
    amount.start, amount.bare_start = before.start(), amount.start - len(inner if before["unit"] else before[0])
    return bool((outer + inner).strip("+"))


def _add_short_scale(text: str, amount: Amount, is_statement: bool) -> None:
    """The letter of 5k or $2.5m. Without a currency most are units (5mm) or labels (Rule 12b)."""
    if not (short := _SHORT_SCALE.match(text, amount.end)):
        return
    letters, value = short[1] or short[2], amount.readings[0]
    large = without_exponent(value * _SHORT_SCALES[letters.lower()])
    plainly = bool(short[1]) and (letters in ("k", "K", "M") or (letters in ("b", "B") and value != int(value)))
    if letters.lower() == "cr" and (is_statement or not _RUPEES.match(text, amount.start)):  # A credit, not crores.
        return
    if not amount.money and _BEFORE_NAME.match(text, amount.end):  # "24 K Cups", or "24 K Users".
        amount.readings = [value, large]
        amount.end = short.end()
        amount.reads_bare = False
    elif plainly or amount.money or _CURRENCY.match(text, short.end()):
        amount.readings, amount.end, amount.scaled = [large], short.end(), True
        amount.reads_bare &= plainly
    elif letters == "m":  # Metres, or millions.
        amount.readings = [value, large] if short[0].startswith(" ") else [large, value]
        amount.end = short.end()
        amount.units.append(short.span(1))


def _add_currency(text: str, amount: Amount) -> None:
    if len(amount.readings) == 1 and (currency := _CURRENCY.match(text, amount.end)):
        amount.money, amount.end = True, currency.end(1)
        amount.units.append(currency.span(1))
        if currency["scale"] and not amount.scaled:  # "75 USD million"
            amount.readings = [without_exponent(amount.readings[0] * SCALES[currency["scale"].lower()])]
            amount.end, amount.scaled, amount.reads_bare = currency.end(), True, False


def _add_cents(text: str, amount: Amount, mark: DecimalMark) -> None:
    """What "and 50 cents" or 四角五分 adds to a whole amount."""
    cents, end = Decimal(0), amount.end
    if (parts := _JIAO_FEN.match(text, end)) and (parts["jiao"] or parts["fen"]):
        jiao, fen = (numeral_at(digit, 0) for digit in parts.groups("0"))
        cents, end = (jiao.value * 10 + fen.value if jiao and fen else cents), parts.end()
    elif joint := _CENTS_FOLLOW.match(text, end):
        cents, end = _named_cents(text, joint.end(), mark) or (cents, end)
    if end > amount.end and amount.readings[0] == int(amount.readings[0]):
        amount.readings, amount.end, amount.reads_bare = [amount.readings[0] + cents.scaleb(-2)], end, False
    if amount.money and (even := _EVEN.match(text, amount.end)):
        amount.end = even.end()


def _named_cents(text: str, start: int, mark: DecimalMark) -> tuple[Decimal, int] | None:
    """The count and the end of "fifty cents" or, as on a cheque, of "cents fifty"."""
    first = _CENTS_FIRST.match(text, start)
    count = numeral_at(text, first.end() if first else start, mark)
    if count is None or count.value >= 100:
        return None
    if first:
        return count.value, count.end
    name = _CENTS.match(text, count.end)
    return (count.value, name.end()) if name and not name["tenths"] else None


def _add_unit(text: str, amount: Amount) -> None:
    value = amount.readings[0]
    if unit := _CENTS.match(text, amount.end):
        # "50 cents" is 0.5 in a field of amounts, and 50 in a field of cents.
        amount.readings, amount.reads_bare = [value / (10 if unit["tenths"] else 100), value], False
    elif not (unit := _UNIT.match(text, amount.end)):
        return
    elif unit[1] in _PARTS:
        # 5‰ is 0.005, as 千分之五 is, and 5 in a field of such rates.
        amount.readings = [value / _PARTS[unit[1]], value]
        amount.reads_bare = False
    amount.end, amount.units = unit.end(), [unit.span(1)]
    if len(amount.readings) == 1 and (half := _HALF.match(text, amount.end)):
        amount.readings, amount.end, amount.reads_bare = [value + Decimal("0.5")], half.end(), False
        amount.units += [half.span("unit")] if half["unit"] else []
