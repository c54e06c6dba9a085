"""The numbers of the text that a field such as a total or a tax may be, judged by the labels before them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

from workflows.extract.sums.answer import Choice, ModelAnswer, NumberField
from workflows.extract.sums.labels import plain_words
from workflows.extract.sums.lists import LineRun
from workflows.extract.sums.rows import PrintedNumber

# What a label costs, by how it suits the field.
_OWN_LABEL = 0.0
_LOOSE_LABEL = 1.0
_BESIDE_THE_TOTAL = 1.5
_KINDRED_LABEL = 2.1
_NO_LABEL = 3.0
_PAYMENT_LABEL = 3.5
_OTHER_LABEL = 6.0

_MODELS_WORD = 1.5  # What the model's own value costs where no label speaks for it.
_AGREEMENT = 3.0  # What more it costs to change a charge on which the model and the label agree.
_MAX_CHOICES = 8
_MAX_LABELLED = 50


@dataclass(frozen=True)
class FieldCandidates:
    """`place` is the field's pointer in the whole value. `shares_role` says that a sibling has the same role."""

    answer: ModelAnswer
    place: str
    field: NumberField
    numbers: Sequence[PrintedNumber]
    shares_role: bool

    @cached_property
    def said(self) -> Decimal | None:
        return self.answer.number(self.place)

    @cached_property
    def labelled(self) -> list[PrintedNumber]:
        """The amounts that stand under the field's own label and nothing else."""
        amounts = [number for number in self.numbers if number.is_amount and self.field.can_hold(number)]
        if self.field.role is None or self.shares_role:
            found = [number for number in amounts if plain_words(number.caption) == self.field.words]
        else:
            found = [number for number in amounts if self.misfit(number) == _OWN_LABEL]
        return found[-_MAX_LABELLED:]

    @cached_property
    def is_said_labelled(self) -> bool:
        return any(number.value == self.said for number in self.labelled)

    @cached_property
    def _sum_of_pages(self) -> Decimal | None:
        """A long list may have a subtotal on each page, and their sum under another label."""
        firsts = {number.row: number.value for number in reversed(self.labelled)}
        return sum(firsts.values(), Decimal(0)) if len(firsts) > 1 else None

    def contradicts(self, value: Decimal | None) -> bool:
        """Whether the text has amounts under the field's own label, and `value` is not what they say."""
        return bool(self.labelled) and value not in (self._sum_of_pages, *(number.value for number in self.labelled))

    def choices(self, tie_breaker: Callable[[PrintedNumber], Any]) -> list[Choice]:
        # A total that the text names can only be one of those that it names, or a wrong sum could be explained away.
        is_bound = self.is_said_labelled or (self.field.has_equation and bool(self.labelled))
        change = self.answer.change_cost(self.place)
        if is_bound and not self.field.has_equation:
            change += _AGREEMENT
        printed = [(self._cost(number, change, is_bound), number) for number in self.numbers]
        costed = [(cost, number) for cost, number in printed if cost is not None]
        costed.sort(key=lambda one: (one[0], tie_breaker(one[1])))
        by_value: dict[Decimal, Choice] = {}
        for cost, number in costed:
            by_value.setdefault(number.value, Choice(number.value, number, cost))
        choices = list(by_value.values())[:_MAX_CHOICES]
        if is_bound:
            return choices
        if self.said is None:
            return [*choices, Choice(None, None, 0)]
        if all(choice.value != self.said for choice in choices):
            choices.append(Choice(self.said, None, _MODELS_WORD if self.field.is_quoted else 0))
        if self.field.is_nullable:
            choices.append(Choice(None, None, change))
        return choices

    def _cost(self, number: PrintedNumber, change: float, is_bound: bool) -> float | None:
        """None for a number that the field cannot be."""
        if not self.field.can_hold(number):
            return None
        misfit = self.misfit(number)
        is_a_subtotal_too = self.field.role == "subtotal" and misfit == _KINDRED_LABEL and number.value == self.said
        if is_bound and misfit >= _KINDRED_LABEL and not is_a_subtotal_too and number.value != self._sum_of_pages:
            return None
        if number.value == self.said:
            return (_MODELS_WORD if misfit == _NO_LABEL else misfit) + min(number.oddness, 1)
        may_be_an_amount = number.is_amount or (misfit == _OWN_LABEL and not number.is_percent)
        return misfit + number.oddness + change if may_be_an_amount and misfit < _OTHER_LABEL else None

    def misfit(self, number: PrintedNumber) -> float:
        role = self.field.role
        label = number.label
        if label is None or role is None:
            is_named = bool(self.field.words) and plain_words(number.caption).endswith(self.field.words)
            return _OWN_LABEL if is_named else _NO_LABEL
        if label.role == role:
            return _OWN_LABEL if label.is_plain else _LOOSE_LABEL
        if {label.role, role} == {"subtotal", "total"}:
            return _KINDRED_LABEL
        if (role, label.role) == ("total", "payment"):
            return _PAYMENT_LABEL
        amounts = self.answer.rows.rows[number.row].amounts
        if (role, label.role) == ("tax", "total") and amounts and amounts[0].start < number.start:
            return _BESIDE_THE_TOTAL  # As in "合计 ¥100.00 ¥13.00".
        return _OTHER_LABEL

    def is_a_guess(self, number: PrintedNumber | None) -> bool:
        """Whether nothing but a sum says that a number is this charge. It would complete that sum as any other."""
        is_a_charge = self.field.role is not None and not self.field.has_equation
        return is_a_charge and number is not None and self.misfit(number) >= _NO_LABEL

    def cost_in_a_line(self, number: PrintedNumber, run: LineRun) -> float | None:
        """A number in a line's row is the line's, and gives None, unless it has a label or there is only that line."""
        if number not in run.amounts and self.misfit(number) <= _LOOSE_LABEL:
            return 0
        if number.value != self.said:
            return None
        if not self.field.is_nullable or (self.field.has_equation and len(run.lines) == 1):
            return _NO_LABEL
        is_the_lines = number in run.amounts or number in self.answer.rows.rows[number.row].product
        return _NO_LABEL if number.is_amount and not is_the_lines and len(run.rows) == 1 else None

    def may_be_right(self, run: LineRun) -> bool:
        """Whether the model's value is printed outside the list's rows, in a way that suits the field."""
        return any(number.row not in run.rows for number in self._suitable)

    @cached_property
    def _suitable(self) -> list[PrintedNumber]:
        numbers = [number for number in self.answer.rows.with_value(self.said) if self.misfit(number) < _OTHER_LABEL]
        return [number for number in numbers if number.is_amount or self.field.role is None][-_MAX_LABELLED:]
