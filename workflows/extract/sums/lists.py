"""Which rows of the text a summed list may consist of: those that the model listed, or a run that adds up."""

import heapq
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

import regex

from workflows.core import pointer
from workflows.extract.sums.answer import ModelAnswer, NumberField
from workflows.extract.sums.rows import PrintedNumber, TextRow, has_words
from workflows.shape.deadline import check_deadline
from workflows.shape.equals.expression import Estimate

_STEPS = 60_000  # Rows times the partial sums that are kept for each.
_MOST_KEPT = 300
_RUNS_THAT_ADD_UP = 8
_OTHER_RUNS = 2
_ROWS_OF_A_LINE = 12
_SURE = 0.85
_TOTALS = ("subtotal", "total")
_LONG_WORD = regex.compile(r"\p{L}{4}|\p{Han}{4}")


class ListLine(NamedTuple):
    """A line's amount, and the index of the model's item that it stands for. Either may be missing."""

    amount: PrintedNumber | None
    item: int | None


@dataclass(frozen=True)
class LineRun:
    """A reading of the list. `total` is None where it has no amounts."""

    lines: tuple[ListLine, ...]
    total: Estimate | None
    cost: float
    is_models: bool = False

    @cached_property
    def amounts(self) -> list[PrintedNumber]:
        return [line.amount for line in self.lines if line.amount]

    @cached_property
    def values(self) -> frozenset[Decimal]:
        return frozenset(number.value for number in self.amounts)

    @cached_property
    def rows(self) -> frozenset[int]:
        return frozenset(number.row for number in self.amounts)

    @cached_property
    def added(self) -> int:
        return sum(line.item is None for line in self.lines)


class _Path(NamedTuple):
    """A run under construction, as a linked list from its last amount."""

    cost: float
    last: PrintedNumber | None = None
    before: "_Path | None" = None


class ListReader:
    """Reads the list at `place`, whose items have their amount in `column`, from the rows in `within`."""

    def __init__(self, answer: ModelAnswer, place: str, column: NumberField, within: range) -> None:
        self._answer = answer
        self._rows = answer.rows.rows
        self._within = within
        self.place = place
        self.column = column
        self.confidence = answer.confidence(place)
        self.models_lines = self._locate_items()
        self._word_rows = {self.words_row(line.item) for line in self.models_lines}
        self.homes = {line.item: home for line in self.models_lines if (home := self._home(line)) is not None}
        """The row in which each of the model's items has, or should have, its amount."""
        self._items = {home: item for item, home in reversed(self.homes.items())}
        self._chosen = {line.amount for line in self.models_lines}
        self._candidates = [index for index in within if self._looks_like_a_line(index)]
        self.end, running_totals = self._find_end()
        self._line_rows = self._of_the_table({at for at in self._candidates if at < self.end} - running_totals)

    def models_run(self, total: Estimate | None) -> LineRun:
        cost = 0.0
        for line in self.models_lines:
            if line.amount is not None:
                cost += self._cost_to_take(line.amount)
                if self.homes.get(line.item) != line.amount.row:  # OCR shifts a column by a row, on a tilted photo.
                    cost += 2.5 * (1 - self.confidence**2)
            elif self._amount_of(line.item) is not None:
                cost += 5 if self.column.is_quoted else 0.5
            elif (home := self.homes.get(line.item)) is not None:
                cost += 9 if self._rows[home].is_summary else 2.5
        taken = {line.amount.row if line.amount else self.homes.get(line.item) for line in self.models_lines}
        cost += sum(self._cost_to_skip(index) for index in self._within if index not in taken)
        return LineRun(tuple(self.models_lines), total, cost, is_models=True)

    def other_runs(self, targets: Collection[Decimal], may_add: bool) -> list[LineRun]:
        """The cheapest runs whose sum is one of `targets`, and a few more. Without `may_add`, no line is new."""
        paths = sorted(self._paths(may_add).items(), key=lambda one: one[1].cost)
        adding_up = [path for total, path in paths if total in targets][:_RUNS_THAT_ADD_UP]
        others = [path for total, path in paths if total not in targets][:_OTHER_RUNS]
        models = [line.amount for line in self.models_lines]
        return [run for run in map(self._run, adding_up + others) if run.amounts != models]

    def left_out(self, run: LineRun) -> Iterator[PrintedNumber]:
        """The amounts of rows that look like lines of the list, and that `run` leaves out."""
        first = min(run.rows, default=-1)
        for index in sorted(self._line_rows - run.rows):
            amount = self._rows[index].likeliest_amount
            if amount and amount.value and amount.label is None and (index > first or index in self._items):
                yield amount

    def words_row(self, item: int | None) -> int | None:
        """The row in which an item's first quoted string begins."""
        places = {} if item is None else self._answer.strings(pointer.child(self.place, item))
        return next((self._answer.rows.row_at(start) for start, _ in places.values()), None)

    def _amount_of(self, item: int | None) -> Decimal | None:
        return None if item is None else self._answer.number(pointer.child(self.place, item) + self.column.pointer)

    def _locate_items(self) -> list[ListLine]:
        """Each item takes the nearest number with its amount that no earlier item has taken."""
        lines = []
        taken: set[PrintedNumber | None] = set()
        near = self._within.start
        for item, _ in enumerate(self._answer.at(self.place) or ()):
            check_deadline()
            words = self.words_row(item)
            near = near if words is None else words
            free = [one for one in self._answer.rows.with_value(self._amount_of(item)) if one not in taken]
            amount = min(free, key=lambda one: self._distance(one, near), default=None)
            taken.add(amount)
            lines.append(ListLine(amount, item))
        return lines

    def _distance(self, number: PrintedNumber, row: int) -> tuple[float, bool]:
        rows_apart = number.row - row if number.row >= row else row - number.row + 0.5
        return rows_apart, number is not self._rows[number.row].likeliest_amount

    def _home(self, line: ListLine) -> int | None:
        words = self.words_row(line.item)
        if words is None:
            return line.amount.row if line.amount else None
        if line.amount and line.amount.row == words:
            return words
        if line.amount and 0 < line.amount.row - words <= _ROWS_OF_A_LINE and self._is_one_record(line, words):
            return line.amount.row
        return words if self._rows[words].amounts else None

    def _is_one_record(self, line: ListLine, words: int) -> bool:
        """Whether an amount that stands below a line's words can be that line's."""
        assert line.amount is not None and line.item is not None
        own = self._rows[line.amount.row]
        between = self._rows[words + 1 : line.amount.row]
        if _has_plain_label(line.amount, _TOTALS) or not self._word_rows.isdisjoint(
            range(words + 1, line.amount.row + 1)
        ):
            return False
        if all(":" in row.text or "：" in row.text for row in [*between, own]):
            return True
        if any(row.amounts for row in between):
            return False
        if not _LONG_WORD.search(own.text):
            return True
        # The amount's row has words of its own, and a careless model takes a heading above it for the line's.
        item = pointer.child(self.place, line.item)
        is_sure = all(self._answer.confidence(item + name) >= _SURE for name in self._answer.strings(item))
        return is_sure and not self._rows[words].amounts

    def _looks_like_a_line(self, index: int) -> bool:
        row = self._rows[index]
        amount = row.likeliest_amount
        if amount is None or not has_words(amount.caption):
            return False
        if amount.label and (amount.label.is_plain or amount.label.role in (*_TOTALS, "payment")):
            return False
        return bool(row.product) or not _LONG_WORD.search(self._answer.rows.text, amount.end, row.end)

    def _of_the_table(self, rows: set[int]) -> set[int]:
        """Where most rows have a product, one that stands apart is no line unless the model lists it."""
        products = [index for index in rows if self._rows[index].product]
        if len(products) < 2 or 2 * len(products) < len(rows):
            return rows
        table = set(range(min(products), max(products) + 1))
        charges = {index for index in rows if any(number.label for number in self._rows[index].amounts)}
        widths = {self._rows[index].text.count("|") for index in products}
        table |= {index for index in rows if self._rows[index].text.count("|") in widths - {0}} - charges
        for step, index in ((-1, min(products) - 1), (1, max(products) + 1)):
            while index in rows and self._rows[index].text.count("|") in widths:
                table.add(index)
                index += step
        return rows & (table | self._items.keys())

    def _find_end(self) -> tuple[int, set[int]]:
        """The row of the total that closes the list, and the rows without a label that sum up those before them.

        The list goes on past a total, as it does over a page, if the lines after it add up to the next one.
        """
        end = None
        carried = Decimal(0)
        section: list[Decimal] = []
        running_totals = set()
        candidates = set(self._candidates)
        amounts = [amount for index in self._within for amount in self._rows[index].amounts]
        totals = {amount.value for amount in amounts if amount.value and _has_plain_label(amount, _TOTALS)}
        for index in self._within:
            if (amount := self._rows[index].likeliest_amount) is None:
                continue
            if index in candidates and len(section) > 1 and (amount.value == sum(section) or amount.value in totals):
                running_totals.add(index)
            elif index in candidates:
                section.append(amount.value)
            elif _has_plain_label(amount, _TOTALS) and section:
                if end is None or (len(section) > 1 and sum(section) in (amount.value, amount.value - carried)):
                    end = index
                carried = amount.value
                section = []
        return self._within.stop if end is None else end, running_totals

    def _cost_to_take(self, number: PrintedNumber) -> float:
        is_chosen = number in self._chosen
        cost = 0.0 if is_chosen else number.oddness
        row = self._rows[number.row]
        if number in row.product[:2]:
            cost += 3
        elif number is not row.likeliest_amount:
            cost += 0.7 if is_chosen else 2
        if number.label and number.label.role in (*_TOTALS, "payment"):
            cost += 9 if number.label.is_plain else 1.5
        elif number.label and number.label.is_plain:
            cost += 2.5
        elif number.row not in self._line_rows:
            cost += 0.5 if is_chosen else 1.5
        return cost

    def _cost_to_skip(self, index: int) -> float:
        item = self._items.get(index)
        if index not in self._line_rows:
            return 0.5 if item is not None and index in self._candidates else 0
        if item is None:
            return 1 + bool(self._rows[index].product) if self._adds_something(index) else 0
        return 2 + 14 * self._answer.confidence(pointer.child(self.place, item) + self.column.pointer) ** 4

    def _adds_something(self, index: int) -> bool:
        """No sum can tell whether a row with an amount of 0 is a line. It is one only if it stands among the others."""
        amount = self._rows[index].likeliest_amount
        return bool(amount and amount.value) or index in self._among_lines

    @cached_property
    def _among_lines(self) -> range:
        rows = [index for index in self._line_rows if any(number.value for number in self._rows[index].amounts)]
        return range(min(rows) - 1, max(rows) + 2) if rows else range(0)

    def _paths(self, may_add: bool) -> dict[Decimal, _Path]:
        """A beam search over the rows, which keeps the cheapest way to each sum."""
        rows = [index for index in self._within if self._options(self._rows[index], may_add or index in self._items)]
        width = min(max(_STEPS // max(len(rows), 1), 1), _MOST_KEPT)
        paths = {Decimal(0): _Path(0.0)}
        for index in rows:
            check_deadline()
            skip = self._cost_to_skip(index)
            longer = {total: _Path(path.cost + skip, path.last, path.before) for total, path in paths.items()}
            for number in self._options(self._rows[index], True):
                take = self._cost_to_take(number)
                for total, path in paths.items():
                    known = longer.get(total + number.value)
                    if known is None or path.cost + take < known.cost:
                        longer[total + number.value] = _Path(path.cost + take, number, path)
            paths = dict(heapq.nsmallest(width, longer.items(), key=lambda one: one[1].cost))
        return paths

    def _options(self, row: TextRow, is_open: bool) -> list[PrintedNumber]:
        numbers = [one for one in row.numbers if is_open and (one.is_amount or one in self._chosen)]
        return [one for one in numbers[-4:] if self.column.can_hold(one) and not _has_plain_label(one, _TOTALS)]

    def _run(self, path: _Path) -> LineRun:
        amounts: list[PrintedNumber] = []
        link: _Path | None = path
        while link and link.last:
            amounts.append(link.last)
            link = link.before
        lines = tuple(ListLine(amount, self._items.get(amount.row)) for amount in reversed(amounts))
        terms = [Estimate.printed(amount.value) for amount in amounts]
        total = Estimate(Decimal(sum(term.value for term in terms)), Decimal(sum(term.error for term in terms)))
        return LineRun(lines, total if terms else None, path.cost + self._answer.change_cost(self.place))


def _has_plain_label(number: PrintedNumber, roles: Collection[str]) -> bool:
    return number.label is not None and number.label.is_plain and number.label.role in roles
