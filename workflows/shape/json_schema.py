"""Checking a JSON Schema itself, and choosing its draft and its formats."""

import math
import re
import sys
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any
from urllib.parse import quote

import regex

from workflows.core.errors import FieldError, SchemaError
from workflows.shape.keywords import KEYWORDS
from workflows.shape.outline import UNITS, VERBATIM, Node, Outline, subschemas
from workflows.shape.patterns import compiled
from workflows.shape.validator import Validation, Validator

MAX_PARSED_CHARACTERS = 2000
"""For the formats whose parsers take more than linear time, and cannot be stopped."""
_EMAIL = re.compile(r"[^@\s]++@[^@\s.]++(\.[^@\s.]++)*+")
_DECIMAL = re.compile(r"[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]{1,3})?")
# RFC 3987's letters beyond ASCII. Those for private use may stand only in the query.
_PLANES = "".join(f"{chr(plane << 16)}-{chr(plane << 16 | 0xFFFD)}" for plane in range(1, 14))
_UCS = f"[\xa0-\ud7ff\uf900-\ufdcf\ufdf0-\uffef{_PLANES}\U000e1000-\U000efffd]+"
_PRIVATE = "[\ue000-\uf8ff\U000f0000-\U000ffffd\U00100000-\U0010fffd]+"


def validator_for(outline: Outline) -> Validator:
    """Raises SchemaError if the schema is broken or refers to anything outside itself."""
    schema, library = outline.root, _jsonschema()
    if not isinstance(schema.get("$schema", ""), str):
        raise SchemaError("The schema is broken at /$schema: it must be a string.")
    draft = library.validators.validator_for(schema, default=library.Draft202012Validator)
    if problems := _problems(schema, draft):
        # Older drafts spell tuples and exclusive bounds differently, and many files do not name their draft.
        older = () if "$schema" in schema else (library.Draft7Validator, library.Draft4Validator)
        if (draft := next((one for one in older if not _problems(schema, one)), None)) is None:
            raise SchemaError(f"The schema is broken at {problems[0].pointer or '/'}: {problems[0].message}.")
    for node in subschemas(schema):
        _check_node(outline, node)
    return Validator(schema, draft, KEYWORDS, _formats())


def _problems(schema: Node, draft: Any) -> list[FieldError]:
    return Validation(_meta_validator(draft), seconds=math.inf).errors(schema)


@cache
def _meta_validator(draft: Any) -> Validator:
    return Validator(draft.META_SCHEMA, draft, KEYWORDS)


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
            compiled(pattern)
        except regex.error as error:
            raise SchemaError(f"The schema's pattern {pattern!r} is broken: {error}") from None


@cache
def _jsonschema() -> Any:
    """The library. It imports rfc3987_syntax if that is installed, which takes over a second, so that is put off."""
    name = "rfc3987_syntax"
    stand_in = ModuleType(name)
    vars(stand_in)["is_valid_syntax"] = lambda *arguments: import_module(name).is_valid_syntax(*arguments)
    if name not in sys.modules and find_spec(name):
        sys.modules[name] = stand_in
    try:
        return import_module("jsonschema")
    finally:
        if sys.modules.get(name) is stand_in:
            del sys.modules[name]


@cache
def _formats() -> Any:
    formats, stock = _jsonschema().FormatChecker(formats=()), _jsonschema().Draft202012Validator.FORMAT_CHECKER
    formats.checkers.update(stock.checkers)
    own = {
        "email": _EMAIL.fullmatch,  # The library only looks for an "@".
        "decimal": _DECIMAL.fullmatch,
        "iri": lambda text: stock.conforms(_as_uri(text), "uri"),
        "iri-reference": lambda text: stock.conforms(_as_uri(text), "uri-reference"),
        "duration": lambda text: stock.conforms(text, "duration"),  # The library lets an overflow through.
        "regex": lambda text: len(text) <= MAX_PARSED_CHARACTERS and stock.conforms(text, "regex"),
        "uri-template": lambda text: len(text) <= MAX_PARSED_CHARACTERS and stock.conforms(text, "uri-template"),
    }
    for name, check in own.items():
        checks = formats.checks(name, raises=(ArithmeticError, RecursionError))
        checks(lambda value, check=check: not isinstance(value, str) or check(value))
    return formats


def _as_uri(iri: str) -> str:
    """With its letters beyond ASCII percent-encoded. A URI's checker passes a final line break, so none is left."""

    def encoded(letters: str, text: str) -> str:
        return re.sub(letters, lambda run: quote(run[0]), text)

    uri = encoded(_UCS, iri.replace("\n", " "))
    return re.sub(r"^([^#?]*+)(\?[^#]*+)", lambda found: found[1] + encoded(_PRIVATE, found[2]), uri)
