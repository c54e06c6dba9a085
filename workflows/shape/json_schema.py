"""Checking a JSON Schema, and values against it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import regex
from jsonschema import Draft202012Validator, FormatChecker, ValidationError, validators
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from referencing import Registry

from workflows.core import pointer
from workflows.core.errors import FieldError, SchemaError, one_line
from workflows.shape.outline import UNITS, VERBATIM, Node, Outline, subschemas

PATTERN_SECONDS = 1.0

_seconds_left: ContextVar[list[float] | None] = ContextVar("pattern_seconds_left", default=None)


@contextmanager
def pattern_budget() -> Iterator[None]:
    """Give all the matches in this block and its tasks PATTERN_SECONDS between them, in place of that much each."""
    token = _seconds_left.set([PATTERN_SECONDS])
    try:
        yield
    finally:
        _seconds_left.reset(token)


def validator_for(outline: Outline) -> Validator:
    """Raises SchemaError if the schema is broken or refers to anything outside itself."""
    schema = outline.root
    if not isinstance(schema.get("$schema", ""), str):
        raise SchemaError("The schema is broken at /$schema: it must be a string.")
    draft = validators.validator_for(schema, default=Draft202012Validator)
    problem = best_match(draft(draft.META_SCHEMA).iter_errors(schema))
    if problem is not None and "$schema" not in schema:
        # Older drafts spell tuples and exclusive bounds differently, and many files do not name their draft.
        older = (validators.Draft7Validator, validators.Draft4Validator)
        if fitting := next((one for one in older if one(one.META_SCHEMA).is_valid(schema)), None):
            draft, problem = fitting, None
    if problem is not None:
        place, cause = pointer.join(problem.absolute_path) or "/", (problem.context or [problem])[0]
        raise SchemaError(f"The schema is broken at {place}: {one_line(ValueError(cause.message))}.")
    for node in subschemas(schema):
        _check_node(outline, node)
    # A validator that meets "$schema" again, through {"$ref": "#"}, would fall back to the stock class.
    plain = {key: value for key, value in schema.items() if key != "$schema"}
    validator: Validator = _with_timed_patterns(draft)(plain, registry=Registry(), format_checker=_FORMATS)
    return validator


def _check_node(outline: Outline, node: Node) -> None:
    if not isinstance(node.get(VERBATIM, False), bool):
        raise SchemaError(f'The schema is broken: "{VERBATIM}" must be true or false.')
    if not (isinstance(units := node.get(UNITS, []), list) and all(isinstance(one, str) and one for one in units)):
        raise SchemaError(f'The schema is broken: "{UNITS}" must be a list of words, such as ["元", "$"].')
    if isinstance(reference := node.get("$ref"), str):
        try:
            outline.resolve(reference)
        except LookupError:
            raise SchemaError(
                f'The schema refers to "{reference}", which is not inside it. Copy the target into "$defs".'
            ) from None
    for pattern in (node.get("pattern", ""), *node.get("patternProperties", {})):
        try:
            regex.compile(pattern)
        except regex.error as error:
            raise SchemaError(f"The schema's pattern {pattern!r} is broken: {error}") from None


def _pattern(validator: Any, pattern: str, value: Any, schema: Node) -> Iterator[ValidationError]:
    """`regex` knows the `\\p{…}` classes of JSON Schema's dialect, and can be stopped."""
    if not isinstance(value, str):
        return
    left, started = _seconds_left.get() or [PATTERN_SECONDS], time.thread_time()
    try:
        found = regex.search(pattern, value, timeout=max(left[0], 1e-6))
        problem = None if found else f"{value!r} does not match {pattern!r}"
    except TimeoutError:
        problem = f"matching {pattern!r} took more than {PATTERN_SECONDS:g} s"
    left[0] -= time.thread_time() - started
    if problem is not None:
        yield ValidationError(problem)


@cache
def _with_timed_patterns(draft: Any) -> Any:
    return validators.extend(draft, {"pattern": _pattern})  # type: ignore[no-untyped-call]


_FORMATS = FormatChecker(formats=())
_FORMATS.checkers.update(Draft202012Validator.FORMAT_CHECKER.checkers)


@_FORMATS.checks("email")
def _is_email(value: object) -> bool:
    """The library only looks for an "@"."""
    return not isinstance(value, str) or bool(regex.fullmatch(r"[^@\s]+@[^@\s.]+(\.[^@\s.]+)*", value))


def errors_of(validator: Validator, data: Any) -> list[FieldError]:
    found = [error for top in validator.iter_errors(data) for error in _explain(top)]
    return list(dict.fromkeys(found))


def _explain(error: ValidationError) -> Iterator[FieldError]:
    place = pointer.join(error.absolute_path)
    if error.context:
        # Of a union's branches, those that are not even of the value's type have nothing useful to say.
        other_type = {e.relative_schema_path[0] for e in error.context if e.validator == "type" and not e.relative_path}
        by_branch: dict[Any, list[ValidationError]] = {}
        for inner in error.context:
            if inner.relative_schema_path[0] not in other_type:
                by_branch.setdefault(inner.relative_schema_path[0], []).append(inner)
        if by_branch:
            for inner in min(by_branch.values(), key=len):
                yield from _explain(inner)
            return
    if error.validator == "required" and isinstance(error.validator_value, list) and isinstance(error.instance, dict):
        for name in error.validator_value:
            if name not in error.instance:
                yield FieldError(pointer.child(place, name), "is missing")
        return
    shown = repr(error.instance)
    message = error.message if len(shown) <= 80 else error.message.replace(shown, "the value", 1)
    yield FieldError(place, one_line(ValueError(message)))
