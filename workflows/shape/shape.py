"""Shape: what the rest of Tenon knows about a schema, whichever way the user wrote it."""

import copy
import json
import math
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from pydantic import TypeAdapter, ValidationError
from pydantic_core import SchemaValidator

from workflows.core import pointer
from workflows.core.errors import FieldError, FieldWarning, ReplyError
from workflows.core.quotes import spellings
from workflows.shape.deadline import check_deadline
from workflows.shape.equals.checking import outcomes
from workflows.shape.equals.equations import SchemaEquations
from workflows.shape.outline import VERBATIM, Node, Outline, subschemas, type_of, types_of
from workflows.shape.pydantic_validator import cause_of, field_error, passing, rebuilt_validator, union_width
from workflows.shape.quoted import QuoteError, QuoteMatch, QuoteType, ValueSource
from workflows.shape.reply_schema import reply_schema
from workflows.shape.unicode_forms import respell
from workflows.values import Mention, NumberMention

if TYPE_CHECKING:
    from workflows.shape.validator import Validation, Validator

T = TypeVar("T")

_MAX_UNION_ROUTES = 10_000


@dataclass(frozen=True)
class QuotedLeaf:
    """A value that has to be quoted from the input: its words, or what they read as."""

    pointer: str
    written: str | int | float
    type: QuoteType


@dataclass(frozen=True)
class Validated(Generic[T]):
    """A valid value, with the JSON that it was made from, each quote's match, and the reasons to doubt it."""

    value: T
    data: Any
    matches: dict[str, QuoteMatch]
    warnings: list[FieldError]


class Shape(Generic[T]):
    """A schema with its validation. With a `type_adapter`, values are of that type; without one, plain data."""

    def __init__(self, json_schema: Node, type_adapter: TypeAdapter[T] | None = None) -> None:
        self.json_schema = json_schema
        self.type_adapter = type_adapter
        self.outline = Outline(json_schema)
        self.has_verbatim = any(node.get(VERBATIM) for node in subschemas(json_schema))
        self.equations = SchemaEquations(self.outline)
        self._reply_branches: dict[int, Node] = {}
        self._rebuilt: dict[bool, SchemaValidator] = {}

    @property
    def name(self) -> str:
        return str(self.json_schema.get("title", "result"))

    @cached_property
    def validator(self) -> "Validator":
        from workflows.shape.json_schema import validator_for  # A Pydantic class seldom needs it.

        return validator_for(self.outline)

    @cached_property
    def reply_schema(self) -> Node:
        """The JSON Schema of what a model writes: a string stands for each quoted number and date."""
        return reply_schema(self.outline, self.json_schema) if self.has_verbatim else self.json_schema

    def validate(self, data: Any, source: str | ValueSource | None = None, context: dict[str, Any] | None = None) -> T:
        """The typed value of plain `data`, or a ReplyError.

        Quoted fields are checked and converted if `source` is given. `context` is Pydantic's validation context.
        """
        return self.check(data, source, context).value

    def check(
        self, data: Any, source: str | ValueSource | None = None, context: dict[str, Any] | None = None
    ) -> Validated[T]:
        """`validate`, with all that it found out. A ReplyError holds `data` as it was given."""
        errors = [FieldError(at, "is not a finite number") for at, leaf in pointer.leaves(data) if _not_finite(leaf)]
        if errors:
            raise ReplyError(errors)
        data = self.respelled(data)
        converted, matches = data, dict[str, QuoteMatch]()
        if isinstance(source, str):
            source = ValueSource(source, context)
        if source is not None and self.has_verbatim:
            converted, matches, errors = self._converted(data, source)
        # Words that were not converted are still a string, and to say so would mislead the model.
        unread = {error.pointer for error in errors}
        value, warnings = converted, list[FieldError]()
        try:
            if self.type_adapter is None:
                errors += [error for error in self._validation().errors(converted) if error.pointer not in unread]
            else:
                value, warnings = self._typed(converted, context=context)
        except ReplyError as error:
            errors += [one for one in error.errors if one.pointer not in unread]
        if errors:
            raise ReplyError(dict.fromkeys(errors), data)
        warnings += [FieldError(place, one.doubt) for place, one in matches.items() if one.doubt]
        warnings += [one.error() for one in outcomes(self.equations, converted, source) if one.outcome.state == "fails"]
        return Validated(cast(T, value), converted, matches, warnings)

    def _typed(self, data: Any, **options: Any) -> tuple[T, list[FieldError]]:
        """The value and its validators' warnings. A warning stops Pydantic, so it runs again, past that warning."""
        assert self.type_adapter is not None
        # As JSON, so that strict models still take their dates and tuples from strings and arrays.
        text, warnings = json.dumps(data), list[FieldError]()
        passed: frozenset[FieldError] = frozenset()
        is_deep = self._union_width > 1 and self._union_width ** _depth(data) > _MAX_UNION_ROUTES
        while True:
            validator = self._rebuilt_validator(is_deep) if passed or is_deep else self.type_adapter
            try:
                with passing(passed):
                    return validator.validate_json(text, **options), warnings
            except ValidationError as error:
                found = [(cause_of(one), field_error(one, data)) for one in error.errors(include_url=False)]
            if not (new := {cause for cause, _ in found if isinstance(cause, FieldWarning)} - passed):
                raise ReplyError([placed for _, placed in found], data)
            passed |= new
            warnings += [placed for cause, placed in found if isinstance(cause, FieldWarning)]

    def _rebuilt_validator(self, memoize: bool) -> SchemaValidator:
        assert self.type_adapter is not None
        if memoize not in self._rebuilt:
            self._rebuilt[memoize] = rebuilt_validator(self.type_adapter, memoize)
        return self._rebuilt[memoize]

    @cached_property
    def _union_width(self) -> int:
        assert self.type_adapter is not None
        return union_width(self.type_adapter.core_schema)

    def respelled(self, data: Any) -> Any:
        """`data` with enum values and keys in the schema's own Unicode spelling."""
        return data if self._is_composed else respell(data, self.outline)

    @cached_property
    def _is_composed(self) -> bool:
        return unicodedata.is_normalized("NFC", json.dumps(self.json_schema, ensure_ascii=False, default=str))

    def dump(self, value: T) -> Any:
        """`value` as plain data, with the keys that the schema shows."""
        return value if self.type_adapter is None else self.type_adapter.dump_python(value, mode="json", by_alias=True)

    def restore(self, data: Any, context: dict[str, Any] | None = None) -> T:
        """The typed value of what `dump` gave."""
        if self.type_adapter is None:
            return cast(T, data)
        return self._typed(data, context=context, by_alias=True, by_name=True)[0]

    @cached_property
    def plain(self) -> "Shape[Any]":
        """The JSON Schema alone, without the type and its validators."""
        return self if self.type_adapter is None else Shape(self.json_schema)

    def verbatim_values(self, data: Any) -> Iterator[tuple[str, str]]:
        """The pointer and text of each quoted string in `data`. Quoted numbers and dates are not among them."""
        return ((one.pointer, str(one.written)) for one in self.quotes(data) if one.type.kind == "string")

    def quotes(self, data: Any, place: str = "") -> Iterator[QuotedLeaf]:
        """Each quoted value in `data`, which stands at `place`."""
        if self.has_verbatim:
            marked = bool(place) and any(
                one.get(VERBATIM) for one in self.outline.at(pointer.parent(place)) if "array" in types_of(one)
            )
            yield from self._quotes_below([(node, marked) for node in self.outline.at(place)], data, place, [])

    def with_words(self, data: Any, source: ValueSource) -> Any:
        """A valid value as a model would write it, with words in the place of each quoted number and date."""
        written = copy.deepcopy(data)
        for leaf in self.quotes(data):
            if leaf.type.kind != "string" and (mentions := source.mentions_of(leaf.written, leaf.type)):
                written = pointer.put(written, leaf.pointer, "".join(spellings(_with_units_first(mentions).text)[-1]))
        return written

    def _quotes_below(
        self, nodes: list[tuple[Any, bool]], data: Any, place: str, validations: "list[Validation]"
    ) -> Iterator[QuotedLeaf]:
        """Each node comes with whether a list above it is marked, which marks its items."""
        check_deadline()
        branches = {
            (id(one), is_marked): (one, is_marked)
            for node, marked in nodes
            for one in self.outline.branches(node)
            for is_marked in [marked or bool(one.get(VERBATIM))]
        }
        options = [(branch, marked) for branch, marked in branches.values() if _holds(branch, marked, data)]
        if len(options) > 1:
            options = [one for one in options if self._fits(one[0], data, validations)] or options
        types = [QuoteType.all_of(branch) if marked else [] for branch, marked in options]
        if type_of(data) in ("string", "integer", "number") and types and all(types):
            # Pydantic's own schema for a Decimal is a number or a string, and means a number.
            yield QuotedLeaf(place, data, min(chain(*types), key=lambda one: one.kind == "string"))
        for part, item in pointer.children(data):
            inner = [
                (self.outline.below(branch, part), marked and isinstance(data, list)) for branch, marked in options
            ]
            yield from self._quotes_below(inner, item, pointer.child(place, part), validations)

    def _fits(self, branch: Node, data: Any, validations: "list[Validation]") -> bool:
        """As a value or as a reply. One walk shares its `validations`, which are made when it first needs them."""
        validations += [] if validations else [self._validation(), self._reply_shape._validation()]
        if validations[0].fits(branch, data):
            return True
        if id(branch) not in self._reply_branches:  # The outline keeps the branch, and so its id.
            self._reply_branches[id(branch)] = reply_schema(self.outline, branch)
        return validations[1].fits(self._reply_branches[id(branch)], data)

    @cached_property
    def _reply_shape(self) -> "Shape[Any]":
        return Shape(self.reply_schema)

    def _validation(self) -> "Validation":
        from workflows.shape.validator import Validation

        return Validation(self.validator)

    def _converted(self, data: Any, source: ValueSource) -> tuple[Any, dict[str, QuoteMatch], list[FieldError]]:
        """`data` with strings in the source's own characters and words as their values; the matches; the errors."""
        converted, matches, errors = copy.deepcopy(data), {}, []
        for leaf in self.quotes(data):
            try:
                match = matches[leaf.pointer] = source.match(leaf.written, leaf.type)
            except QuoteError as error:
                errors.append(FieldError(leaf.pointer, str(error)))
                continue
            # The text's line break would fail a pattern that the words themselves pass.
            if not (leaf.type.kind == "string" and "\n" in match.value and self.outline.has_pattern(leaf.pointer)):
                converted = pointer.put(converted, leaf.pointer, match.value)
        return converted, matches, errors


def _with_units_first(mentions: list[Mention[Any]]) -> Mention[Any]:
    """A bare 2 is more often a clause's number than the 2 of "2 years"."""
    return max(mentions, key=lambda one: isinstance(one, NumberMention) and bool(one.units))


def _holds(branch: Node, marked: bool, data: Any) -> bool:
    """Whether `data` is of the branch's JSON type, or is a quote or a number that can be converted to it."""
    kind, kinds = type_of(data), types_of(branch)
    if not kinds or kind in kinds or (kind == "integer" and "number" in kinds):
        return True
    converts = marked and any(one.kind != "string" for one in QuoteType.all_of(branch))
    return converts and kind in ("string", "integer", "number")


def _depth(data: Any) -> int:
    return (
        1 + max((_depth(item) for _, item in pointer.children(data)), default=0) if isinstance(data, dict | list) else 0
    )


def _not_finite(leaf: Any) -> bool:
    return isinstance(leaf, float) and not math.isfinite(leaf)
