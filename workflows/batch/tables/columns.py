"""Rows as a table: the input's columns, one for each field, then confidence, review and error."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from workflows.batch.row import BatchRow
from workflows.core import pointer
from workflows.core.records import lowest_confidence
from workflows.extract.labels.field_columns import FieldColumns
from workflows.shape.shape import Shape

MODEL = "tenon_model"
"""The column that names the model that answered. Only a cascade's table has it, after the input's columns."""
_STATUS = ("tenon_confidence", "tenon_review", "tenon_error")
_MAX_EXPONENT = 100
_PARSERS: dict[str, Callable[[str], Any]] = {
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "decimal": lambda text: Decimal(text) if abs(Decimal(text).adjusted()) < _MAX_EXPONENT else text,
}


class Columns(FieldColumns):
    """The whole table's columns, in `names`."""

    def __init__(self, shape: Shape[Any], inputs: Iterable[str] = ()) -> None:
        super().__init__(shape)
        self.inputs = list(inputs)
        self.names = list(self.inputs)
        for name in self.places:
            self.names.append(self.unused(f"tenon_{name}" if name in self.inputs else name))
        for name in _STATUS:
            self.names.append(self.unused(name))

    def cells(self, row: BatchRow, given: Mapping[str, Any] | None = None, *, typed: bool = False) -> list[Any]:
        """One for each of `names`. `given` holds the input's own."""
        value = self.typed(row.value) if typed else row.value
        values = [value.get(name) if isinstance(value, dict) else None for name in self.fields] or [value]
        lowest = lowest_confidence(row)
        inputs = [(given or {}).get(name) for name in self.inputs]
        return [*inputs, *values, lowest and round(lowest, 4), row.needs_review, row.error]

    def unused(self, name: str) -> str:
        """No column replaces another, even where the input is an earlier output."""
        copies = (f"{name}_{number}" if number > 1 else name for number in range(1, len(self.names) + 2))
        return next(copy for copy in copies if copy not in self.names)

    def typed(self, value: Any, place: str = "") -> Any:
        """`value` with a date or a Decimal in place of each string that stands for one."""
        if isinstance(value, dict):
            return {key: self.typed(item, pointer.child(place, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self.typed(item, pointer.child(place, index)) for index, item in enumerate(value)]
        if value is not None and (parse := _PARSERS.get(self.kind(place))):
            with suppress(ValueError, ArithmeticError):
                return parse(str(value))
        return value
