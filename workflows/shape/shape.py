"""Shape: what the rest of Tenon knows about a schema, whichever way the user wrote it."""

import copy
import json
import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Generic, TypeVar, cast

from jsonschema.protocols import Validator
from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from workflows.core import pointer
from workflows.core.errors import FieldError, ReplyError, SchemaError
from workflows.core.span import Source
from workflows.shape.json_schema import errors_of, validator_for
from workflows.shape.outline import VERBATIM, Node, Outline, subschemas, type_of, types_of

T = TypeVar("T")


class Shape(Generic[T]):
    """A schema with its validation. With an `adapter`, values are of that type; without one, plain data."""

    def __init__(self, json_schema: Node, adapter: TypeAdapter[T] | None = None) -> None:
        self.json_schema = json_schema
        self.adapter = adapter
        self.outline = Outline(json_schema)
        self.has_verbatim = any(node.get(VERBATIM) for node in subschemas(json_schema))

    @property
    def name(self) -> str:
        return str(self.json_schema.get("title", "result"))

    @cached_property
    def validator(self) -> Validator:
        return validator_for(self.outline)

    def validate(self, data: Any, source: str | None = None, context: dict[str, Any] | None = None) -> T:
        """The typed value of plain `data`, or a ReplyError.

        Verbatim fields are checked if `source` is given. `context` is Pydantic's validation context.
        """
        errors = [FieldError(at, "is not a finite number") for at, leaf in pointer.leaves(data) if _not_finite(leaf)]
        if errors:
            raise ReplyError(errors)
        if source is not None and self.has_verbatim:
            data, errors = self._quoted(data, Source(source))
        value = data
        if self.adapter is None:
            errors += self._schema_errors(data)
        else:
            try:
                # As JSON, so that strict models still take their dates and tuples from strings and arrays.
                value = self.adapter.validate_json(json.dumps(data), context=context)
            except ValidationError as error:
                errors += [_field_error(details, data) for details in error.errors(include_url=False)]
        if errors:
            raise ReplyError(dict.fromkeys(errors), data)
        return cast(T, value)

    def dump(self, value: T) -> Any:
        """`value` as plain data, with the keys that the schema shows."""
        return value if self.adapter is None else self.adapter.dump_python(value, mode="json", by_alias=True)

    def restore(self, data: Any, context: dict[str, Any] | None = None) -> T:
        """The typed value of what `dump` gave."""
        if self.adapter is None:
            return cast(T, data)
        return self.adapter.validate_json(json.dumps(data), context=context, by_alias=True, by_name=True)

    @cached_property
    def plain(self) -> "Shape[Any]":
        """The JSON Schema alone, without the type and its validators."""
        return self if self.adapter is None else Shape(self.json_schema)

    def verbatim_values(self, data: Any) -> Iterator[tuple[str, str]]:
        """The pointer and text of each string in `data` that has to be a span of the input."""
        if self.has_verbatim:
            yield from self._verbatim_below([(self.json_schema, False)], data, "")

    def _verbatim_below(self, nodes: list[tuple[Any, bool]], data: Any, place: str) -> Iterator[tuple[str, str]]:
        """Each node comes with whether a list above it is marked, which marks its items."""
        options = [
            (branch, marked or bool(branch.get(VERBATIM)))
            for node, marked in nodes
            for branch in self.outline.branches(node)
            if type_of(data) in (types_of(branch) or [type_of(data)])
        ]
        if len(options) > 1:
            options = [one for one in options if self.validator.evolve(schema=one[0]).is_valid(data)] or options
        if isinstance(data, str) and options and all(marked for _, marked in options):
            yield place, data
        for part, item in pointer.children(data):
            inner = [
                (self.outline.below(branch, part), marked and isinstance(data, list)) for branch, marked in options
            ]
            yield from self._verbatim_below(inner, item, pointer.child(place, part))

    def _quoted(self, data: Any, source: Source) -> tuple[Any, list[FieldError]]:
        """`data` with each verbatim value in the source's own characters, and an error for each that is not there."""
        quoted, errors = copy.deepcopy(data), []
        for place, text in self.verbatim_values(data):
            if found := source.find(text):
                quoted = pointer.put(quoted, place, source.text[slice(*found[0])])
            else:
                errors.append(FieldError(place, f"{pointer.to_json(text[:80])} is not in the text; copy it exactly"))
        return quoted, errors

    def _schema_errors(self, data: Any) -> list[FieldError]:
        try:
            return errors_of(self.validator, data)
        except RecursionError:
            raise SchemaError("The schema refers to itself without ever describing a value.") from None


def _not_finite(leaf: Any) -> bool:
    return isinstance(leaf, float) and not math.isfinite(leaf)


def _field_error(details: ErrorDetails, data: Any) -> FieldError:
    """Pydantic's locations also name union members, which are not places in the data."""
    parts: list[str | int] = []
    for index, part in enumerate(details["loc"]):
        if any(part == key for key, _ in pointer.children(data)):
            parts.append(part)
            data = data[part]
        elif details["type"] == "missing" and index == len(details["loc"]) - 1:
            parts.append(part)
    cause = details.get("ctx", {}).get("error")
    if isinstance(cause, FieldError):
        return FieldError(pointer.join(parts) + cause.pointer, cause.message)
    return FieldError(pointer.join(parts), details["msg"].removeprefix("Value error, "))
