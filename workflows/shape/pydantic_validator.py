"""Pydantic's validator, rebuilt for two cases, and its errors as FieldErrors.

Pydantic gives no value once a validator has raised, even a FieldWarning. And it checks a value again for every member
of every union above it, which takes exponential time in a recursive union.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails, InitErrorDetails, SchemaValidator, core_schema

from workflows.core import pointer
from workflows.core.errors import FieldError, FieldWarning, passed_warnings
from workflows.shape.deadline import check_deadline

_MAX_UNION_ERRORS = 20
_NOT_SCHEMAS = ("default", "expected", "members", "metadata", "serialization")

_union_results: ContextVar[dict[tuple[int, int], tuple[Any, Any]]] = ContextVar("union_results")


@contextmanager
def passing(warnings: frozenset[FieldError]) -> Iterator[None]:
    """One validation. In it, a rebuilt validator that raises one of `warnings` leaves its value as it was."""
    tokens = passed_warnings.set(warnings), _union_results.set({})
    try:
        yield
    finally:
        passed_warnings.reset(tokens[0])
        _union_results.reset(tokens[1])


def rebuilt_validator(type_adapter: TypeAdapter[Any], memoize: bool) -> SchemaValidator:
    """With `memoize`, each union checks each object or list only once."""
    # A model's prebuilt validator would call the user's functions, not the wrapped ones.
    return SchemaValidator(_wrapped(type_adapter.core_schema, memoize), _use_prebuilt=False)


def union_width(schema: Any) -> int:
    """In the widest union without a discriminator, the number of members that lead to shared or recursive types."""
    unions = (node for node in _nodes(schema) if node["type"] == "union")
    return max((sum(map(_has_reference, union["choices"])) for union in unions), default=0)


def _has_reference(schema: Any) -> bool:
    return any(node["type"] == "definition-ref" for node in _nodes(schema))


def _nodes(schema: Any) -> Iterator[dict[str, Any]]:
    if isinstance(schema, list | tuple):
        for item in schema:
            yield from _nodes(item)
    elif type(schema) is dict:
        if is_node := isinstance(schema.get("type"), str):
            yield schema
        yield from _nodes([item for key, item in schema.items() if not (is_node and key in _NOT_SCHEMAS)])


def _wrapped(schema: Any, memoize: bool) -> Any:
    if isinstance(schema, list | tuple):
        return type(schema)(_wrapped(item, memoize) for item in schema)
    if type(schema) is not dict:
        return schema
    is_node = isinstance(schema.get("type"), str)
    copied = {key: item if is_node and key in _NOT_SCHEMAS else _wrapped(item, memoize) for key, item in schema.items()}
    if is_node and schema["type"].startswith("function-"):
        function = _lenient(schema["function"]["function"], is_wrap=schema["type"] == "function-wrap")
        copied["function"] = {**schema["function"], "function": function}
    if is_node and memoize and schema["type"] == "union" and _has_reference(schema):
        ref = copied.pop("ref", None)
        return core_schema.no_info_wrap_validator_function(_memoized(), copied, ref=ref)
    return copied


def _memoized() -> Callable[[Any, Any], Any]:
    def call(value: Any, union: Callable[[Any], Any]) -> Any:
        if not isinstance(value, dict | list):
            return union(value)
        check_deadline()
        results, key = _union_results.get(), (id(call), id(value))
        if key not in results:
            try:
                results[key] = union(value), value  # Keeping the value keeps its id.
            except ValidationError as error:
                results[key] = _shortened(error, value), value
        if isinstance(result := results[key][0], ValidationError):
            raise result
        return result

    return call


def _shortened(error: ValidationError, value: Any) -> ValidationError:
    """The deepest of a union's errors, once each. Every member repeats those of the unions below it."""
    found = {field_error(one, value): one for one in error.errors(include_url=False)}
    deepest = sorted(found, key=lambda one: -one.pointer.count("/"))[:_MAX_UNION_ERRORS]
    details = []
    for placed in deepest:
        # A warning has to stay the object that its validator raises.
        is_warning = isinstance(cause := cause_of(found[placed]), FieldWarning)
        loc, cause = (found[placed]["loc"], cause) if is_warning else ((), placed)
        details.append(InitErrorDetails(type="value_error", loc=loc, input=None, ctx={"error": cause}))
    return ValidationError.from_exception_data(error.title, details)


def _lenient(function: Callable[..., Any], is_wrap: bool) -> Callable[..., Any]:
    def call(value: Any, *rest: Any) -> Any:
        try:
            return function(value, *rest)
        except FieldWarning as warning:
            if warning not in (passed_warnings.get() or ()):
                raise
            return rest[0](value) if is_wrap else value

    return call


def cause_of(details: ErrorDetails) -> Any:
    return details.get("ctx", {}).get("error")


def field_error(details: ErrorDetails, data: Any) -> FieldError:
    """Pydantic's locations also name union members, which are not places in the data."""
    parts: list[str | int] = []
    for index, part in enumerate(details["loc"]):
        is_index = isinstance(data, list) and isinstance(part, int) and 0 <= part < len(data)
        if is_index or (isinstance(data, dict) and part in data):
            parts.append(part)
            data = data[part]
        elif details["type"] == "missing" and index == len(details["loc"]) - 1:
            parts.append(part)
    if isinstance(cause := cause_of(details), FieldError):
        # A field's validator may name its own field, or a place inside it.
        is_own = cause.pointer in (pointer.join(parts), pointer.join(parts[-1:])) and not isinstance(data, dict)
        return FieldError(pointer.join(parts) + ("" if is_own else cause.pointer), cause.message)
    return FieldError(pointer.join(parts), details["msg"].removeprefix("Value error, "))
