"""A place in a text where a value is written."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Generic, TypeVar

from workflows.values.units import is_unit, opens_with_unit

T = TypeVar("T")


@dataclass(frozen=True)
class Mention(Generic[T]):
    """A place in a text where a number or a date is written.

    Its words, `text`, stand at `start:end`. `readings` holds each value that they can mean, the likeliest first.
    """

    start: int
    end: int
    text: str
    readings: tuple[T, ...]


@dataclass(frozen=True)
class NumberMention(Mention[Decimal]):
    """A place in a text where a number is written, with its currency and its unit.

    `units` holds those words. `bare_start:bare_end` leaves them out, where the rest means the same without them.
    """

    bare_start: int
    bare_end: int
    units: tuple[str, ...]
    following: str = field(repr=False)
    """The few characters after the number, which may hold a unit that the reader does not know."""
    is_scaled: bool = field(default=False, repr=False)
    """Whether it has a word such as "million" or 万."""

    def carries(self, units: Iterable[str]) -> bool:
        """Whether the number is in one of `units`, under any of its names. 港元 and 美元 are kinds of 元."""
        return any(
            any(is_unit(written, unit) for written in self.units)
            or opens_with_unit(self.following, unit)
            or (not unit.isascii() and self.text.endswith(unit))  # 万元
            for unit in units
        )
