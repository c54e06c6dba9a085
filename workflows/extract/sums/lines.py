"""The likeliest reading of one line of a list: its numbers from its own rows, and its words without those numbers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import pairwise

import regex

from workflows.core import pointer
from workflows.core.errors import FieldError
from workflows.core.quotes import Range
from workflows.extract.sums.answer import Choice, ModelAnswer, NumberField
from workflows.extract.sums.balance import HOLDS, Balance, balance_of
from workflows.extract.sums.lists import LineRun, ListReader
from workflows.extract.sums.ranking import Ranking
from workflows.extract.sums.rows import PrintedNumber, TextRow, TextRows, has_words
from workflows.shape.equals.checking import SumChecker
from workflows.shape.equals.expression import references
from workflows.shape.quoted import bare_range

_MAX_READINGS = 150
_MAX_NUMBERS = 16
_ROWS_BELOW = 4
_CELL = regex.compile(r"[^|\t\n]+")
_LOOSE_START = regex.compile(r"(?:[\s|:：,，;=@\p{Sc}]|[x×*](?= ))*")
_LOOSE_END = regex.compile(r"(?r)(?:[\s|:：,，;=@×(（\p{Sc}]|(?<= )[x*-])*")
_BEFORE_A_COUNT = regex.compile(r"[\s|]*")
_AFTER_A_COUNT = regex.compile(r"[xX×]?[\s|]+|[xX×](?=\p{Lu})")


@dataclass(frozen=True)
class LinePlace:
    """Where a line stands. `item` is the pointer of the model's item for it, if there is one."""

    item: str | None
    row: int
    """The row of its amount."""
    rows: range
    count: PrintedNumber | None = None
    """The number with which its row begins, where the list has a column of such."""
    is_numbered: bool = False
    """That column only numbers the lines: 1, 2, 3."""


def line_places(answer: ModelAnswer, lists: ListReader, run: LineRun) -> list[LinePlace | None]:
    """None for a line that cannot be found in the text."""
    rows = answer.rows.rows
    homes = [line.amount.row if line.amount else None for line in run.lines]
    if run.is_models:
        homes = [lists.homes.get(line.item, home) for line, home in zip(run.lines, homes, strict=True)]
    starts = [
        _first_row(rows, home, lists.words_row(line.item), run) for home, line in zip(homes, run.lines, strict=True)
    ]
    taken = {*homes, *starts}
    places: list[LinePlace | None] = []
    for line, home, start in zip(run.lines, homes, starts, strict=True):
        if home is None or start is None:
            places.append(None)
            continue
        below = range(home + 1, min(home + 1 + _ROWS_BELOW, len(rows)))
        stop = next((index for index in below if index in taken or rows[index].is_summary), below.stop)
        if start and start - 1 not in taken and "@" in rows[start - 1].text:
            start -= 1  # Many tills print "2 @ 1.50" above the line.
        item = None if line.item is None else pointer.child(lists.place, line.item)
        places.append(LinePlace(item, home, range(start, stop)))
    return _with_counts(answer.rows, places)


def _first_row(rows: Sequence[TextRow], home: int | None, words: int | None, run: LineRun) -> int | None:
    """Where the model found the line's words, if that is above its amount and in no other line."""
    if home is None:
        return None
    if words is not None and words <= home and run.rows.isdisjoint(range(words, home)):
        return words
    return home - 1 if home and not has_words(rows[home].text) and home - 1 not in run.rows else home


def _with_counts(rows: TextRows, places: list[LinePlace | None]) -> list[LinePlace | None]:
    """A number before the words is a count only if most lines have one. Otherwise it belongs to a name, as in 7 Up."""
    counts = [_leading_count(rows, place) if place else None for place in places]
    values = [count.value for count in counts if count]
    if 2 * len(values) < len(places) or (len(values) == 1 and values != [1]):
        return places
    is_numbered = len(values) > 1 and values == list(range(1, len(values) + 1))
    pairs = zip(places, counts, strict=True)
    return [place and replace(place, count=count, is_numbered=is_numbered) for place, count in pairs]


def _leading_count(rows: TextRows, place: LinePlace) -> PrintedNumber | None:
    """The 2 of "2 Coffee 7.00" or "2x Coffee 7.00"."""
    above = reversed(rows.rows[place.rows.start : place.row + 1])
    row = next((row for row in above if has_words(row.text)), None)
    if row is None or not row.numbers:
        return None
    first = row.numbers[0]
    start, end = bare_range(first.mention)
    if not 0 < first.value < 100 or first.decimals or not _BEFORE_A_COUNT.fullmatch(rows.text, row.start, start):
        return None
    return first if _AFTER_A_COUNT.match(rows.text, end) and has_words(rows.text[end : row.end]) else None


@dataclass(frozen=True)
class LineReading:
    choices: dict[str, Choice]
    balance: Balance

    @property
    def cost(self) -> float:
        return self.balance.cost

    @property
    def printed_as_fields(self) -> list[PrintedNumber]:
        """The numbers that are surely no part of the line's words."""
        chosen = [(name, choice.number) for name, choice in self.choices.items() if choice.number]
        return [number for name, number in chosen if name in self.balance.confirmed or number.is_amount]


@dataclass(frozen=True)
class LineReader:
    """Reads the numbers of a line whose equations are those of `checker`."""

    answer: ModelAnswer
    fields: Sequence[NumberField]
    checker: SumChecker

    def readings(self, line: LinePlace, fixed: dict[str, Choice]) -> list[LineReading]:
        """The best reading and its near rivals. The fields in `fixed` have been settled by the list's sum."""
        rows = self.answer.rows.rows
        numbers = [number for index in line.rows for number in rows[index].numbers]
        numbers = sorted(numbers, key=lambda number: abs(number.row - line.row))[:_MAX_NUMBERS]
        free = [field for field in self.fields if field.pointer not in fixed]
        bound = self._bound_factors(line, numbers, fixed)
        taken = {choice.number for choice in fixed.values()}

        def judge(picked: Sequence[Choice]) -> LineReading:
            choices = fixed | {field.pointer: choice for field, choice in zip(free, picked, strict=True)}
            return LineReading(choices, balance_of(self.checker, choices, {}))

        variables = [self._choices(field, line, numbers, field.pointer in bound, taken) for field in free]
        return Ranking(variables, judge, HOLDS * len(self.checker.equations)).best(_MAX_READINGS)

    def rival(self, line: LinePlace, readings: Sequence[LineReading]) -> FieldError | None:
        """Where one of the model's numbers was replaced, a rival that adds up with yet another."""
        best, *rivals = readings
        for name, choice in best.choices.items():
            said = self.answer.number(f"{line.item}{name}")
            for rival in rivals if said is not None and choice.value not in (said, None) else ():
                other = rival.choices[name].value
                if other != choice.value and name in rival.balance.confirmed and not rival.balance.fails:
                    return FieldError(name, f"the line also adds up if this is {other:f}")
        return None

    def _bound_factors(self, line: LinePlace, numbers: list[PrintedNumber], fixed: dict[str, Choice]) -> set[str]:
        """The fields of each equation for which the model has found fitting numbers of their own, all in the line.

        None of these may become null, since that would hide a product which the document itself has wrong.
        """
        bound: set[str] = set()
        for equation in self.checker.equations.values() if line.item else ():
            names = {equation.pointer, *references(equation.expressions[0])}
            free = [number for number in numbers if all(number is not one.number for one in fixed.values())]
            for field in (one for one in self.fields if one.pointer in names and one.pointer not in fixed):
                said = self.answer.number(f"{line.item}{field.pointer}")
                own = next((one for one in free if one.value == said and _misfit(field, one) <= 2), None)
                if own is None:
                    break
                free.remove(own)
            else:
                bound |= names
        return bound

    def _choices(
        self,
        field: NumberField,
        line: LinePlace,
        numbers: list[PrintedNumber],
        is_bound: bool,
        taken: Collection[PrintedNumber | None],
    ) -> list[Choice]:
        said = self.answer.number(line.item + field.pointer) if line.item else None
        change = self.answer.change_cost(line.item + field.pointer) if line.item else 0.0
        words = self.answer.strings(line.item).values() if line.item else ()
        is_said_here = any(number.value == said and number.row == line.row for number in numbers)
        takes_the_count = field.is_count and not line.is_numbered and not is_said_here
        choices = []
        for number in filter(field.can_hold, numbers):
            cost = _misfit(field, number) + 0.2 * any(start <= number.start < end for start, end in words)
            if takes_the_count and number is line.count:
                choices.append(Choice(number.value, number, -0.5))
            elif number.value == said:
                choices.append(Choice(said, number, min(cost, 2.6) + 1.7 * (number.row != line.row)))
            elif cost < 3 and number not in taken:
                choices.append(Choice(number.value, number, cost + change + 0.3 + (number.row != line.row)))
        if said is not None and not any(choice.value == said for choice in choices):
            choices.append(Choice(said, None, self._cost_elsewhere(field, said)))
        if said is None or (field.is_nullable and not is_bound):
            choices.append(Choice(None, None, change * (said is not None)))
        return choices

    def _cost_elsewhere(self, field: NumberField, value: Decimal) -> float:
        """For a value that stands only outside the line's rows, as a tax rate may, or nowhere."""
        if not field.is_quoted:
            return 0.5
        if field.is_rate and any(number.is_percent for number in self.answer.rows.with_value(value)):
            return 2.4
        return 9 if field.is_count else 7.5


def _misfit(field: NumberField, number: PrintedNumber) -> float:
    """How badly the way in which a number is written suits a field of a line."""
    if field.is_rate:
        return 0 if number.is_percent else 2 + 2 * number.is_amount
    if number.is_percent:
        return 6
    if field.is_count:
        is_code = abs(number.value) >= 100_000
        return 4 * number.has_currency + 2 * is_code + 2 * (number.decimals > 1)
    if field.has_equation:
        return number.oddness
    return 0 if number.decimals else min(number.oddness, 2)  # A price may have more decimals than an amount.


def words_between(text: str, within: Range, numbers: Collection[PrintedNumber]) -> list[Range]:
    """The stretches of `within` that hold none of `numbers` and no edge of a cell. The wordiest comes first."""
    cuts = sorted(_extent(text, number) for number in numbers if number.start < within[1] and within[0] < number.end)
    pieces = []
    for (_, start), (end, _) in pairwise([(0, within[0]), *cuts, (within[1], 0)]):
        pieces += [_trimmed(text, *cell.span()) for cell in _CELL.finditer(text, start, max(start, end))]
    pieces = [piece for piece in pieces if has_words(text[slice(*piece)])]
    return sorted(pieces, key=lambda piece: -sum(map(str.isalpha, text[slice(*piece)])))


def _extent(text: str, number: PrintedNumber) -> Range:
    """A count's unit may be a word of the description, as in "2 Cup Noodles"."""
    start, end = bare_range(number.mention)
    if number.decimals or number.has_currency or text[end : number.end].strip().lower() in ("x", "×"):
        return number.start, number.end
    is_last_in_cell = text[number.end :][:2].strip()[:1] in ("", "|") or not text[end : number.end].isascii()
    return (start, number.end) if is_last_in_cell else (start, end)


def _trimmed(text: str, start: int, end: int) -> Range:
    loose_start = _LOOSE_START.match(text, start, end)
    start = loose_start.end() if loose_start else start
    loose_end = _LOOSE_END.match(text, start, end)
    return start, loose_end.start() if loose_end else end
