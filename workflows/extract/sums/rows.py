"""A text as rows, each with its numbers and their labels."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from itertools import pairwise, permutations

import regex

from workflows.extract.sums.labels import AmountLabel, label_of
from workflows.shape.quoted import QuoteType, ValueSource, bare_range
from workflows.values import NumberMention

_WORD = regex.compile(r"\p{L}{2}|\p{Han}")
_CLAUSE_END = regex.compile(r"[，；。]|[,;.] (?=\p{L})")
_CURRENCY = regex.compile(r"\p{Sc}|[元圆]|\b(?:EUR|USD|GBP|RMB|CNY|CHF|RM)\b")
_ROWS_TO_A_LABEL = 2  # How far above an amount its label may stand.
_MAX_FACTORS = 8  # In a row with more numbers, a product would be found by chance.


@dataclass(eq=False)
class PrintedNumber:
    """A number of the text. `start:end` includes its currency and unit."""

    value: Decimal
    mention: NumberMention
    row: int
    oddness: float = 0.0
    """From 0, for a number that is written as this text writes its amounts, to 3 and more."""
    caption: str = ""
    """The words before it."""

    @property
    def start(self) -> int:
        return self.mention.start

    @property
    def end(self) -> int:
        return self.mention.end

    @property
    def decimals(self) -> int:
        return max(-int(self.value.as_tuple().exponent), 0)

    @cached_property
    def is_percent(self) -> bool:
        return "%" in self.mention.text or "％" in self.mention.text

    @cached_property
    def has_currency(self) -> bool:
        return _CURRENCY.search(self.mention.text) is not None

    @property
    def is_amount(self) -> bool:
        return self.oddness <= 1

    @cached_property
    def label(self) -> AmountLabel | None:
        return label_of(self.caption)


@dataclass(eq=False)
class TextRow:
    """A line of the text or, in running text, a clause that ends with a number."""

    start: int
    end: int
    text: str
    numbers: list[PrintedNumber] = field(default_factory=list)

    @property
    def amounts(self) -> list[PrintedNumber]:
        return [number for number in self.numbers if number.is_amount]

    @property
    def last_amounts(self) -> list[PrintedNumber]:
        """The amounts after which no word stands."""
        return [number for number in self.amounts if not has_words(self.text[number.end - self.start :])]

    @property
    def is_summary(self) -> bool:
        return any(number.label and number.label.is_plain for number in self.amounts)

    @cached_property
    def product(self) -> tuple[PrintedNumber, ...]:
        """Two numbers and their product, if the row has such, as a quantity, a price and an amount are."""
        numbers = [number for number in self.numbers if not number.is_percent and number.value]
        for result in reversed(self.amounts) if len(numbers) <= _MAX_FACTORS else ():
            for left, right in permutations([one for one in numbers if one.start < result.start], 2):
                if abs(left.value * right.value - result.value) <= Decimal("0.01") < abs(result.value):
                    return left, right, result
        return ()

    @cached_property
    def likeliest_amount(self) -> PrintedNumber | None:
        """What the row would add to a sum: its product, or else its last amount, unless that is the tax on another."""
        if self.product:
            return self.product[-1]
        if not (amounts := self.amounts):
            return None
        rates = [number.value / 100 for number in self.numbers if number.is_percent]
        for before, last in pairwise(amounts[-2:]):
            if any(abs(before.value * rate - last.value) <= Decimal("0.01") for rate in rates):
                return before
        return min(reversed(amounts), key=lambda number: number.oddness)


class TextRows:
    def __init__(self, source: ValueSource) -> None:
        self.text = source.text
        mentions = [one for one in source.mentions(QuoteType("decimal")) if isinstance(one, NumberMention)]
        clause_ends = (_CLAUSE_END.match(self.text, mention.end) for mention in mentions)
        ends = [*regex.finditer(r"\n", self.text), *filter(None, clause_ends)]
        self._starts = sorted({0, *(end.end() for end in ends)})
        self.rows = [
            TextRow(start, end, self.text[start:end]) for start, end in pairwise([*self._starts, len(self.text)])
        ]
        self.numbers = [PrintedNumber(one.readings[0], one, self.row_at(bare_range(one)[0])) for one in mentions]
        self._by_value: dict[Decimal, list[PrintedNumber]] = defaultdict(list)
        writes_cents = any(number.decimals == 2 and not number.is_percent for number in self.numbers)
        writes_currency = sum(number.has_currency for number in self.numbers) > 1
        for number in self.numbers:
            number.oddness = _oddness(number, writes_cents, writes_currency)
            self.rows[number.row].numbers.append(number)
            self._by_value[number.value].append(number)
        for index in range(len(self.rows)):
            self._add_captions(index)

    def row_at(self, offset: int) -> int:
        return bisect_right(self._starts, offset) - 1

    def with_value(self, value: Decimal | None) -> list[PrintedNumber]:
        return [] if value is None else self._by_value.get(value, [])

    def _add_captions(self, index: int) -> None:
        """An amount's caption begins after the amount before it. One that has no words takes those before them."""
        row = self.rows[index]
        start = row.start
        caption = self._caption_above(index)
        for number in row.numbers:
            own = self.text[start : number.start]
            is_new = has_words(own) and (start == row.start or not caption or label_of(own) is not None)
            if is_new and (start == row.start or not _is_the_rate_of_a_charge(own, caption)):
                caption = own
            number.caption = caption
            if number.is_amount and has_words(own):
                start = number.end

    def _caption_above(self, index: int) -> str:
        above = ""
        for row in reversed(self.rows[max(index - _ROWS_TO_A_LABEL, 0) : index]):
            if row.amounts or row.text.count("|") > 1:
                break
            above = row.text + above
            if has_words(_CURRENCY.sub("", above)):
                break
        return above


def _is_the_rate_of_a_charge(words: str, caption: str) -> bool:
    """In "Freight | 80.00 | 19% VAT | 5.00", the last amount is still the freight's."""
    label = label_of(caption)
    return "%" in words and "|" in words and label is not None and label.role in ("discount", "shipping", "surcharge")


def has_words(text: str) -> bool:
    return _WORD.search(text) is not None


def _oddness(number: PrintedNumber, writes_cents: bool, writes_currency: bool) -> float:
    if number.is_percent:
        return 6
    if number.decimals == 2:
        return 0
    if number.has_currency:
        return 0.1 * writes_cents
    if number.mention.units and not number.decimals:
        return 3
    if number.decimals == 1:
        return 1
    if writes_cents or writes_currency:
        return 2 if number.decimals else 3
    return 0.5
