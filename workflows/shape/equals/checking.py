"""Whether an object's numbers satisfy its equations."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

from workflows.core import pointer
from workflows.core.errors import FieldError
from workflows.shape.equals.equations import Equation, Equations, SchemaEquations
from workflows.shape.equals.expression import (
    Estimate,
    Expression,
    FieldReference,
    NotComputableError,
    Operation,
    compute,
    multiplies,
    references,
)
from workflows.shape.quoted import QuoteType, ValueSource

_ZERO = Decimal(0)
_HALF = Decimal("0.5")
_FIVE_CENTS = Decimal("0.05")
_ROUNDED_OFF_SHARE = Decimal("0.005")  # A whole total may have dropped its cents (抹零), if they matter less than this.
_MOST_ROUNDED_OFF = Decimal("0.9")
_MAX_STAND_INS = 3  # How long a chain of null fields may be, each of which stands for its own expression.

Numbers = Mapping[str, Estimate | None]
"""An object's numbers by their pointer, and each list's sum under a pointer with `*`. An empty list has no entry."""


class SumError(FieldError):
    """A number that does not equal what its `Equals` says. It asks for review, and the value stays valid."""


@dataclass(frozen=True)
class Outcome:
    """How one equation stands. `computed` is the value of the expression with this `index`."""

    state: Literal["holds", "fails", "skipped"]
    index: int = 0
    computed: Decimal = _ZERO


_SKIPPED = Outcome("skipped")


@dataclass(frozen=True)
class SumChecker:
    """Checks the equations of one kind of object. `printed` holds the text's numbers, sorted."""

    equations: Equations
    printed: Sequence[Decimal] = ()

    def outcome(self, equation: Equation, numbers: Numbers, held: Collection[Decimal] = ()) -> Outcome:
        """`held` are the values of the object's list items. Like its fields' values, they are accounted for."""
        stated = numbers.get(equation.pointer)
        if stated is None:
            return _SKIPPED
        failure = None
        for index, expression in enumerate(equation.expressions):
            computed = self.computed(expression, numbers, (equation.pointer,))
            if computed is None:
                continue
            gap = abs(computed.value - stated.value)
            if gap <= computed.error + _allowance(equation, expression, stated):
                return Outcome("holds", index, computed.value)
            failure = failure or Outcome("fails", index, computed.value)
            if self._is_printed_elsewhere(computed, numbers, held):
                return Outcome("fails", index, computed.value)
        return failure or _SKIPPED

    def computed(self, expression: Expression, numbers: Numbers, above: tuple[str, ...] = ()) -> Estimate | None:
        """None if the expression says nothing. A null field that has an equation stands for what that gives."""

        def lookup(place: str) -> Estimate | None:
            if place not in numbers:
                raise NotComputableError
            number = numbers[place]
            if place not in self.equations or place in above or len(above) > _MAX_STAND_INS:
                return number
            implied = self.computed(self.equations[place].expressions[0], numbers, (*above, place))
            if implied is None and number is None:
                raise NotComputableError
            if implied is None or number is None:
                return number or implied
            return Estimate(number.value, max(number.error, implied.error))

        try:
            return compute(expression, lookup)
        except (NotComputableError, ArithmeticError):
            return None

    def terms(self, expression: Expression, numbers: Numbers) -> list[str]:
        """The pointers of an expression's numbers that are not null. A null subtotal gives way to its list's sum."""
        terms: list[str] = []
        for term in references(expression):
            if numbers.get(term) is None and term in self.equations:
                terms += references(self.equations[term].expressions[0])
            else:
                terms.append(term)
        return [term for term in terms if numbers.get(term) is not None]

    def _is_printed_elsewhere(self, computed: Estimate, numbers: Numbers, held: Collection[Decimal]) -> bool:
        """Whether the text has this value in a number that the object does not account for."""
        at = bisect_left(self.printed, computed.value - computed.error)
        if at == len(self.printed) or self.printed[at] > computed.value + computed.error:
            return False
        fields = [number.value for place, number in numbers.items() if number and "/*" not in place]
        return self.printed[at] not in fields and self.printed[at] not in held


def _allowance(equation: Equation, expression: Expression, stated: Estimate) -> Decimal:
    """How far the stated number may have been rounded."""
    allowance = stated.error
    if not stated.error and multiplies(expression):
        allowance = _HALF
    if equation.cash_rounding and stated.value == stated.value.to_integral_value():
        allowance += max(_FIVE_CENTS / 2, min(abs(stated.value) * _ROUNDED_OFF_SHARE, _MOST_ROUNDED_OFF))
    elif equation.cash_rounding and stated.value % _FIVE_CENTS == 0:
        allowance += _FIVE_CENTS / 2
    return allowance


def printed_numbers(source: ValueSource) -> list[Decimal]:
    """The text's numbers in order of size. A percentage is never the result of a sum."""
    mentions = source.mentions(QuoteType("decimal"))
    return sorted({reading for one in mentions if "%" not in one.text for reading in one.readings})


def number_of(leaf: Any) -> Decimal | None:
    if isinstance(leaf, int | float | str) and not isinstance(leaf, bool):
        with suppress(ArithmeticError):
            number = Decimal(str(leaf))
            return number if number.is_finite() else None
    return None


def numbers_of(schema: SchemaEquations, data: Any, place: str, equations: Equations) -> Numbers:
    """The numbers that `equations` name in `data`, an object which stands at `place`."""
    numbers = {}
    for name in {*equations, *(term for equation in equations.values() for term in equation.terms)}:
        with suppress(NotComputableError):
            numbers[name] = _number_at(schema, data, place, name)
    return numbers


def _number_at(schema: SchemaEquations, data: Any, place: str, name: str) -> Estimate | None:
    listed, star, column = name.partition("/*")
    try:
        found = pointer.get(data, listed)
    except LookupError:
        found = None
    if not star:
        number = number_of(found)
        return None if number is None else Estimate.printed(number)
    terms = []
    for index, item in pointer.children(found):
        with suppress(NotComputableError):
            terms.append(_term_of(schema, item, pointer.child(place + listed, index), column))
    known = [term for term in terms if term is not None]
    if not known:
        raise NotComputableError
    return Estimate(sum((term.value for term in known), _ZERO), sum((term.error for term in known), _ZERO))


def _term_of(schema: SchemaEquations, item: Any, place: str, column: str) -> Estimate | None:
    """A list item's share of a sum. Without an amount, it is what the item's own equation gives."""
    number = _number_at(schema, item, place, column)
    if number is not None or not isinstance(item, dict):
        return number
    equations = schema.at(place, item)
    if column not in equations:
        return None
    return SumChecker(equations).computed(FieldReference(column), numbers_of(schema, item, place, equations))


def outcomes(schema: SchemaEquations, data: Any, source: ValueSource | None) -> Iterator["CheckedEquation"]:
    """How each equation stands in a valid value, given as plain data."""
    printed = printed_numbers(source) if schema and source is not None else []
    for place, holder, equations in schema.objects(data):
        checker = SumChecker(equations, printed)
        numbers = numbers_of(schema, holder, place, equations)
        held = {number for _, leaf in pointer.leaves(holder) if (number := number_of(leaf)) is not None}
        for equation in equations.values():
            yield CheckedEquation(place, checker, equation, numbers, checker.outcome(equation, numbers, held))


@dataclass(frozen=True)
class CheckedEquation:
    """An equation of the object at `place`, and how it stands."""

    place: str
    checker: SumChecker
    equation: Equation
    numbers: Numbers
    outcome: Outcome

    @property
    def expression(self) -> Expression:
        return self.equation.expressions[self.outcome.index]

    def error(self) -> SumError:
        stated = self.numbers[self.equation.pointer]
        assert stated is not None
        message = f"{self._subject()} {self.outcome.computed:.12g}, but the {_name(self.equation.pointer)} is"
        return SumError(self.place + self.equation.pointer, f"{message} {stated.value:f}.")

    def _subject(self) -> str:
        if not _only_adds(self.expression):
            return f"{self.equation.texts[self.outcome.index]} is"
        terms = self.checker.terms(self.expression, self.numbers) or list(references(self.expression))
        names = [_name(term) for term in terms]
        if len(names) > 1:
            return f"The {', '.join(names[:-1])} and {names[-1]} add up to"
        return f"The {names[0]} add up to" if "/*" in terms[0] else f"The {names[0]} is"


def _only_adds(expression: Expression) -> bool:
    if isinstance(expression, Operation):
        return expression.operator not in "*/" and all(map(_only_adds, expression.operands))
    return isinstance(expression, FieldReference)


def _name(place: str) -> str:
    return pointer.split(place.partition("/*")[0])[-1].replace("_", " ")
