"""The arithmetic that `Equals` takes, such as `sum(items.amount) + tax`. It is parsed here, and never run as Python."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple, Self, TypeAlias

from workflows.core.errors import SchemaError

MAX_EXPRESSION_CHARACTERS = 500
_MAX_NESTING = 20
_OPERATORS = ("+", "-", "*", "/", "(", ")")
_SPELLINGS = str.maketrans("＋－−×＊÷（）", "+--**/()")
_CONSTANT = re.compile(r"[0-9]+(\.[0-9]+)?")
_HALF_CENT = Decimal("0.005")
_ZERO = Decimal(0)


class Estimate(NamedTuple):
    """A number, and how far rounding may have moved it."""

    value: Decimal
    error: Decimal = _ZERO

    @classmethod
    def printed(cls, value: Decimal) -> Self:
        """A number with decimals was rounded to cents, or to its last digit if that is finer. A whole one is exact."""
        exponent = int(value.as_tuple().exponent)
        if exponent >= 0:
            return cls(value)
        return cls(value, min(_HALF_CENT, Decimal(5).scaleb(exponent - 1)))


class NotComputableError(Exception):
    """A factor is null or a list is empty, so the expression says nothing."""


Lookup: TypeAlias = Callable[[str], Estimate | None]
"""Gives the number at a reference's pointer, or None for null. It may raise NotComputableError."""


@dataclass(frozen=True)
class Constant:
    value: Decimal


@dataclass(frozen=True)
class FieldReference:
    """A number in the same object. With a `*` in its pointer, it is the sum over a list."""

    pointer: str


@dataclass(frozen=True)
class Operation:
    """`operator` is one of + - * / with two operands, or `abs` with one."""

    operator: str
    operands: tuple["Expression", ...]


Expression: TypeAlias = Constant | FieldReference | Operation


def compute(expression: Expression, lookup: Lookup) -> Estimate | None:
    """None if every term is null. Beside other terms, a null one is 0."""
    if isinstance(expression, Constant):
        return Estimate(expression.value)
    if isinstance(expression, FieldReference):
        return lookup(expression.pointer)
    operands = [compute(operand, lookup) for operand in expression.operands]
    if expression.operator == "abs":
        return operands[0] and Estimate(abs(operands[0].value), operands[0].error)
    left, right = operands
    if expression.operator in "*/":
        if left is None or right is None:
            raise NotComputableError
        return _product(left, right) if expression.operator == "*" else _quotient(left, right)
    if right is None:
        return left
    left = left or Estimate(_ZERO)
    if expression.operator == "+":
        return Estimate(left.value + right.value, left.error + right.error)
    return Estimate(left.value - right.value, left.error + right.error)


def _product(left: Estimate, right: Estimate) -> Estimate:
    return Estimate(left.value * right.value, abs(left.value) * right.error + abs(right.value) * left.error)


def _quotient(left: Estimate, right: Estimate) -> Estimate:
    if not right.value:
        raise NotComputableError
    value = left.value / right.value
    return Estimate(value, (left.error + abs(value) * right.error) / abs(right.value))


def references(expression: Expression) -> Iterator[str]:
    if isinstance(expression, FieldReference):
        yield expression.pointer
    elif isinstance(expression, Operation):
        for operand in expression.operands:
            yield from references(operand)


def multiplies(expression: Expression) -> bool:
    if not isinstance(expression, Operation):
        return False
    return expression.operator in "*/" or any(map(multiplies, expression.operands))


def parse_expression(text: str, resolve: Callable[[str, bool], str]) -> Expression:
    """`resolve` gives the pointer for a field's name, and is told whether that stands in `sum()`.

    A name is whatever stands between two operators, so it may hold spaces. Raises SchemaError.
    """
    if len(text) > MAX_EXPRESSION_CHARACTERS:
        raise SchemaError(f"An expression has {len(text):,} characters; the limit is {MAX_EXPRESSION_CHARACTERS}.")
    return _ExpressionParser(text, resolve).whole()


class _ExpressionParser:
    def __init__(self, text: str, resolve: Callable[[str, bool], str]) -> None:
        pieces = re.split(r"([-+*/()])", text.translate(_SPELLINGS))
        self._tokens = [piece.strip() for piece in reversed(pieces) if piece.strip()]
        self._text = text
        self._resolve = resolve

    def whole(self) -> Expression:
        expression = self._terms(0)
        if self._tokens:
            raise self._error(f'"{self._tokens[-1]}" is out of place')
        return expression

    def _terms(self, depth: int) -> Expression:
        expression = self._factors(depth)
        while operator := self._take("+", "-"):
            expression = Operation(operator, (expression, self._factors(depth)))
        return expression

    def _factors(self, depth: int) -> Expression:
        expression = self._operand(depth)
        while operator := self._take("*", "/"):
            expression = Operation(operator, (expression, self._operand(depth)))
        return expression

    def _operand(self, depth: int) -> Expression:
        if depth > _MAX_NESTING:
            raise self._error(f"it is nested more than {_MAX_NESTING} levels deep")
        if self._take("-"):
            return Operation("-", (Constant(_ZERO), self._operand(depth + 1)))
        if self._take("("):
            return self._closed(self._terms(depth + 1))
        word = self._word()
        if _CONSTANT.fullmatch(word):
            return Constant(Decimal(word))
        if not self._take("("):
            return FieldReference(self._resolve(word, False))
        if word.lower() == "sum":
            return self._closed(FieldReference(self._resolve(self._word(), True)))
        if word.lower() == "abs":
            return Operation("abs", (self._closed(self._terms(depth + 1)),))
        raise self._error(f'there is no function "{word}"')

    def _word(self) -> str:
        if not self._tokens or self._tokens[-1] in _OPERATORS:
            raise self._error("a field or a number is missing")
        return self._tokens.pop()

    def _closed(self, expression: Expression) -> Expression:
        if not self._take(")"):
            raise self._error('a ")" is missing')
        return expression

    def _take(self, *operators: str) -> str | None:
        if self._tokens and self._tokens[-1] in operators:
            return self._tokens.pop()
        return None

    def _error(self, problem: str) -> SchemaError:
        return SchemaError(
            f'The expression "{self._text}" cannot be read: {problem}. '
            "Use fields, numbers, + - * /, brackets, abs(field) and sum(list.field)."
        )
