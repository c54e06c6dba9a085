"""Records as a table: the input's columns, one for each field, then confidence, review and error."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from typing import Any

from workflows.batch.item import Record
from workflows.core import pointer
from workflows.documents.tables import find_column
from workflows.shape.outline import Node, types_of, values_of
from workflows.shape.shape import Shape

MODEL = "tenon_model"
"""The column that names the model that answered. Only a cascade's table has it, after the input's columns."""
_STATUS = ("tenon_confidence", "tenon_review", "tenon_error")
_FORMATS = {"date": "date", "date-time": "datetime", "date-time-local": "datetime", "decimal": "decimal"}
_MAX_EXPONENT = 100
_PARSERS: dict[str, Callable[[str], Any]] = {
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "decimal": lambda text: Decimal(text) if abs(Decimal(text).adjusted()) < _MAX_EXPONENT else text,
}


class Columns:
    """A value that is not an object with fixed keys goes whole into one column, `value`."""

    def __init__(self, shape: Shape[Any], inputs: Iterable[str] = ()) -> None:
        self._outline = shape.outline
        self.kind = cache(self._kind)
        self.inputs = list(inputs)
        self.fields = self.fields_at("")
        self.places = {name: pointer.child("", name) for name in self.fields} or {"value": ""}
        """The JSON Pointer of each column that holds a value, by its field's name."""
        self.names = list(self.inputs)
        for name in self.places:
            self.names.append(self.unused(f"tenon_{name}" if name in self.inputs else name))
        for name in _STATUS:
            self.names.append(self.unused(name))

    def row(self, record: Record, cells: Mapping[str, Any] | None = None, *, typed: bool = False) -> list[Any]:
        value = self.typed(record["value"]) if typed else record["value"]
        values = [value.get(name) if isinstance(value, dict) else None for name in self.fields] or [value]
        scores = [score for score in record["confidence"].values() if score is not None]
        given = [(cells or {}).get(name) for name in self.inputs]
        return [*given, *values, round(min(scores), 4) if scores else None, record["needs_review"], record["error"]]

    def unused(self, name: str) -> str:
        """No column replaces another, even where the input is an earlier output."""
        copies = (f"{name}_{number}" if number > 1 else name for number in range(1, len(self.names) + 2))
        return next(copy for copy in copies if copy not in self.names)

    @staticmethod
    def column_of(field: str, names: Collection[str]) -> str | None:
        """The column of a table that holds a field. It has the prefix where the input had one of the same name."""
        return find_column(names, f"tenon_{field}") or find_column(names, field)

    def fields_at(self, place: str) -> list[str]:
        """The keys of the object at `place`. There are none unless it is always an object with fixed keys."""
        branches = self._branches(place)
        fixed = all(
            branch.get("properties") and not (branch.get("additionalProperties") or branch.get("patternProperties"))
            for branch in branches
        )
        return list({name: None for branch in branches for name in branch["properties"]}) if fixed else []

    def item_fields(self, place: str) -> list[str]:
        """The keys of each item, where `place` holds a list of records."""
        return self.fields_at(f"{place}/0") if self.kind(place) == "array" and not self.is_tuple(place) else []

    def is_tuple(self, place: str) -> bool:
        return any("prefixItems" in branch for branch in self._branches(place))

    def has_zone(self, place: str) -> bool:
        """Whether the datetime at `place` must name its time zone."""
        return all(branch.get("format") == "date-time" for branch in self._branches(place))

    def choices(self, place: str) -> list[Any]:
        """The values of an enum. There are none if another value is allowed too."""
        listed = [values_of(branch) or [] for branch in self._branches(place)]
        values = [value for some in listed for value in some if value is not None]
        is_plain = all(listed) and not any(isinstance(value, dict | list) for value in values)
        return list(dict.fromkeys(values)) if is_plain else []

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

    def _kind(self, place: str) -> str:
        """A JSON type, or "date", "datetime" or "decimal". It is empty where `place` can hold several kinds."""
        kinds = {
            _FORMATS.get(branch.get("format", ""), kind) if kind == "string" else kind
            for branch in self._branches(place)
            for kind in types_of(branch) or [""]
        } - {"null"}
        return "number" if kinds == {"integer", "number"} else kinds.pop() if len(kinds) == 1 else ""

    def _branches(self, place: str) -> list[Node]:
        return [branch for branch in self._outline.at(place) if types_of(branch) != ["null"]]
