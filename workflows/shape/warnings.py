"""Pydantic validation that goes on past a FieldWarning. Pydantic itself gives no value once a validator has raised."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import SchemaValidator

from workflows.core.errors import FieldError, FieldWarning, passed_warnings


@contextmanager
def passing(warnings: frozenset[FieldError]) -> Iterator[None]:
    """In this block, a lenient validator that raises one of `warnings` leaves its value as it was."""
    token = passed_warnings.set(warnings)
    try:
        yield
    finally:
        passed_warnings.reset(token)


def lenient_validator(adapter: TypeAdapter[Any]) -> SchemaValidator:
    # A model's prebuilt validator would call the user's functions, not the wrapped ones.
    return SchemaValidator(_wrapped(adapter.core_schema), _use_prebuilt=False)


def _wrapped(schema: Any) -> Any:
    if isinstance(schema, list | tuple):
        return type(schema)(map(_wrapped, schema))
    if type(schema) is not dict:
        return schema
    is_node = isinstance(schema.get("type"), str)
    untouched = ("default", "expected", "members", "metadata", "serialization") if is_node else ()
    copied = {key: item if key in untouched else _wrapped(item) for key, item in schema.items()}
    if is_node and schema["type"].startswith("function-"):
        function = _lenient(schema["function"]["function"], is_wrap=schema["type"] == "function-wrap")
        copied["function"] = {**schema["function"], "function": function}
    return copied


def _lenient(function: Callable[..., Any], is_wrap: bool) -> Callable[..., Any]:
    def call(value: Any, *rest: Any) -> Any:
        try:
            return function(value, *rest)
        except FieldWarning as warning:
            if warning not in (passed_warnings.get() or ()):
                raise
            return rest[0](value) if is_wrap else value

    return call
