"""Records as a table: the input's columns, one for each field, then confidence, review and error."""

from collections.abc import Iterable, Mapping
from typing import Any

from workflows.extract.batch.item import Record
from workflows.shape.outline import types_of
from workflows.shape.shape import Shape

_STATUS = ("tenon_confidence", "tenon_review", "tenon_error")


class Columns:
    """A value that is not an object with fixed keys goes whole into one column, `value`."""

    def __init__(self, shape: Shape[Any], inputs: Iterable[str] = ()) -> None:
        self.inputs = list(inputs)
        branches = [branch for branch in shape.outline.branches(shape.json_schema) if types_of(branch) != ["null"]]
        fixed = all(
            branch.get("properties") and not (branch.get("additionalProperties") or branch.get("patternProperties"))
            for branch in branches
        )
        self.fields = list({name: None for branch in branches for name in branch["properties"]}) if fixed else []
        self.names = list(self.inputs)
        for name in self.fields or ["value"]:
            self._add(f"tenon_{name}" if name in self.inputs else name)
        for name in _STATUS:
            self._add(name)

    def row(self, record: Record, cells: Mapping[str, Any] | None = None) -> list[Any]:
        value, scores = record["value"], [score for score in record["confidence"].values() if score is not None]
        if self.fields:
            values = [value.get(name) if isinstance(value, dict) else None for name in self.fields]
        else:
            values = [value]
        given = [(cells or {}).get(name) for name in self.inputs]
        return [*given, *values, round(min(scores), 4) if scores else None, record["needs_review"], record["error"]]

    def _add(self, name: str) -> None:
        """No column replaces another, even where the input is an earlier output."""
        copies = (f"{name}_{number}" if number > 1 else name for number in range(1, len(self.names) + 2))
        self.names.append(next(copy for copy in copies if copy not in self.names))
