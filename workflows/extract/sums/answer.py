"""What the model answered, where its values stand in the text, and what it costs to overrule one."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import regex

from workflows.core import pointer
from workflows.core.quotes import Range
from workflows.extract.state import Evidence
from workflows.extract.sums.labels import Role, label_of, plain_words
from workflows.extract.sums.rows import PrintedNumber, TextRows
from workflows.shape.equals.checking import number_of
from workflows.shape.equals.equations import Equations, is_number
from workflows.shape.outline import VERBATIM, Outline
from workflows.shape.quoted import QuoteType
from workflows.shape.shape import Shape

_USUAL_CONFIDENCE = 0.9  # For a backend that gives no probabilities.
_COUNT = regex.compile(r"\b(?:quantity|qty|count|units|hours|days|menge|anzahl)\b|数量|件数")
_RATE = regex.compile(r"\b(?:(?:tax|vat|gst|discount) rate|percent\w*|pct)\b|税率|百分比")


@dataclass(frozen=True)
class NumberField:
    """A number that an equation names. `pointer` is from the object that has the equation."""

    pointer: str
    words: str
    """Its name and title."""
    type: QuoteType
    is_quoted: bool
    is_nullable: bool
    has_equation: bool

    @cached_property
    def role(self) -> Role | None:
        label = label_of(self.words)
        return label.role if label else None

    @cached_property
    def is_count(self) -> bool:
        return _COUNT.search(self.words) is not None

    @cached_property
    def is_rate(self) -> bool:
        return _RATE.search(self.words) is not None

    def can_hold(self, number: PrintedNumber) -> bool:
        return number.value in self.type.readings(number.mention)


def number_field(outline: Outline, holder: str, name: str, equations: Equations) -> NumberField:
    branches = outline.at(holder + name)
    numeric = next(branch for branch in branches if is_number(branch))
    quote_type = next((one for one in QuoteType.all_of(numeric) if one.kind != "string"), QuoteType("number"))
    key = plain_words(pointer.split(name)[-1])
    title = plain_words(str(numeric.get("title", "")))
    return NumberField(
        pointer=name,
        words=key if title in ("", key) or label_of(key) else title,
        type=quote_type,
        is_quoted=bool(numeric.get(VERBATIM)),
        is_nullable=any(map(outline.allows_null, branches)),
        has_equation=name in equations,
    )


def number_fields(outline: Outline, holder: str, equations: Equations) -> list[NumberField]:
    """The numbers that the equations of the object at `holder` name, apart from those in its lists."""
    names = dict.fromkeys(name for equation in equations.values() for name in (equation.pointer, *equation.terms))
    return [number_field(outline, holder, name, equations) for name in names if "/*" not in name]


@dataclass(frozen=True)
class Choice:
    """A value for a field, and the number of the text that it is read from, if any."""

    value: Decimal | None
    number: PrintedNumber | None
    cost: float


@dataclass(frozen=True)
class ModelAnswer:
    """`data` is the valid value as plain data. `places` says where its quoted strings stand."""

    shape: Shape[Any]
    data: Any
    evidence: Mapping[str, Evidence]
    places: Mapping[str, Range]
    rows: TextRows

    def at(self, place: str) -> Any:
        with suppress(LookupError):
            return pointer.get(self.data, place)
        return None

    def number(self, place: str) -> Decimal | None:
        return number_of(self.at(place))

    def confidence(self, place: str) -> float:
        """Of a leaf, or the mean over the leaves of an object or a list."""
        leaves = [at for at, _ in pointer.leaves(self.at(place), place) if at in self.evidence]
        known = [one for at in leaves if (one := self.evidence[at].confidence) is not None]
        return sum(known) / len(known) if known else _USUAL_CONFIDENCE

    def change_cost(self, place: str) -> float:
        """A null is overruled more easily than a value, since a model writes it for whatever it has missed."""
        if self.at(place) in (None, []):
            return 0.5 + self.confidence(place)
        return 1 + 2 * self.confidence(place)

    def strings(self, place: str) -> dict[str, Range]:
        """Where the quoted strings of the object at `place` stand, by their pointer from it."""
        names = (name for name, _ in pointer.leaves(self.at(place)))
        return {name: self.places[place + name] for name in names if place + name in self.places}
