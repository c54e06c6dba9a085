"""What a set of choices gains from the equations that it satisfies, and loses by those that it does not."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from decimal import Decimal

from workflows.extract.sums.answer import Choice
from workflows.shape.equals.checking import Numbers, SumChecker
from workflows.shape.equals.expression import Estimate, Expression, multiplies

HOLDS = 5.0
"""Gained for each value that a sum confirms."""
FAILS = 7.0
_LATER_EXPRESSION = 0.8
_ROUNDED = 1.0
_SHARED_NUMBER = 3.2  # One printed number seldom stands for two fields.


@dataclass(frozen=True)
class Balance:
    cost: float
    fails: bool
    confirmed: frozenset[str]
    """The pointers of the numbers that stand in a sum which holds."""


def balance_of(
    checker: SumChecker, choices: Mapping[str, Choice], sums: Numbers, held: Collection[Decimal] = ()
) -> Balance:
    """`sums` are those of the object's lists, and `held` the amounts in them."""
    numbers = dict(sums)
    for name, choice in choices.items():
        numbers[name] = None if choice.value is None else Estimate.printed(choice.value)
    printed = [choice.number for choice in choices.values() if choice.number]
    cost = sum(choice.cost for choice in choices.values()) + _SHARED_NUMBER * (len(printed) - len(set(printed)))
    fails = False
    confirmed: set[str] = set()
    results: set[Decimal] = set()
    for name, equation in checker.equations.items():
        outcome = checker.outcome(equation, numbers, held)
        stated = numbers[name]
        if outcome.state == "fails":
            cost += FAILS
            fails = True
        elif outcome.state == "holds" and stated is not None:
            expression = equation.expressions[outcome.index]
            terms = checker.terms(expression, numbers)
            cost += _LATER_EXPRESSION * bool(outcome.index)
            cost += _ROUNDED * (outcome.computed != stated.value and not multiplies(expression))
            if stated.value and (_computes(expression, terms) or confirmed.issuperset(terms)):
                confirmed.update([name, *terms])
                results.add(stated.value)
    return Balance(cost - HOLDS * len(results), fails, frozenset(confirmed))


def _computes(expression: Expression, terms: list[str]) -> bool:
    """A total that only repeats the subtotal confirms nothing."""
    return len(terms) > 1 or any("/*" in term for term in terms) or multiplies(expression)
