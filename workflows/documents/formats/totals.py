"""A table's rows of totals, which sum up its records and are not records themselves."""

import re
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

_LABEL = re.compile(
    r"(?:(?:grand|sub)[ -]?)?totals?|sum|(?:本[页月期年])?[合总小共累總]\s*[计計]|汇总|总和|gesamt|summe", re.IGNORECASE
)
_NUMBER = re.compile(r"[$€£¥￥]? ?(-?\d[\d, ]{0,24}(?:\.\d{1,20})?) ?[%元€]?")


class Totals:
    """Follows a table from its top."""

    def __init__(self) -> None:
        self.sums: defaultdict[int, Decimal] = defaultdict(Decimal)
        self.earlier: dict[int, Decimal] = {}
        """The sums as they stood at the last subtotal."""
        self.filled: set[int] = set()
        """The columns in which the row above has a cell."""

    def is_total(self, cells: dict[int, Any]) -> bool:
        """It has a word such as "Total" and then only numbers, which add up or leave the other columns empty."""
        numbers = {at: number for at, cell in cells.items() if (number := _number(cell)) is not None}
        words = [at for at in cells if at not in numbers]
        is_labelled = len(words) == 1 and words[0] == min(cells) and _is_label(cells[words[0]])
        if is_labelled and numbers and self.filled and (self.filled - cells.keys() or self._add_up(numbers.items())):
            self.earlier = dict(self.sums)
            return True
        for at, number in numbers.items():
            self.sums[at] += number
        self.filled = set(cells)
        return False

    def _add_up(self, numbers: Iterable[tuple[int, Decimal]]) -> bool:
        return any(
            abs(self.sums[at] - before - number) < Decimal("0.011")
            for at, number in numbers
            for before in (0, self.earlier.get(at, 0))
            if number
        )


def _is_label(cell: Any) -> bool:
    return bool(_LABEL.fullmatch(str(cell).strip(" :：\u3000")))


def _number(cell: Any) -> Decimal | None:
    text = str(cell).strip()
    if not (found := _NUMBER.fullmatch(text)):
        return None
    return Decimal(re.sub("[, ]", "", found[1]))
