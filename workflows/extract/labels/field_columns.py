"""A schema's fields as the columns of a table, and the kind of value that each holds."""

from collections.abc import Collection
from functools import cache
from typing import Any

from workflows.core import pointer
from workflows.documents.tables import find_column
from workflows.shape.outline import Node, types_of, values_of
from workflows.shape.shape import Shape

_FORMATS = {"date": "date", "date-time": "datetime", "date-time-local": "datetime", "decimal": "decimal"}


class FieldColumns:
    """A value that is not an object with fixed keys goes whole into one column, `value`."""

    def __init__(self, shape: Shape[Any]) -> None:
        self._outline = shape.outline
        self.kind = cache(self._kind)
        self.fields = self.fields_at("")
        self.places = {name: pointer.child("", name) for name in self.fields} or {"value": ""}
        """The JSON Pointer of each column that holds a value, by its field's name."""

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
