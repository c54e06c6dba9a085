"""One labelled example, checked against its schema and matched to its text."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any

from pydantic import AliasChoices, BaseModel, RootModel
from pydantic_core import to_jsonable_python

from workflows.core import pointer
from workflows.core.errors import ReplyError, UsageError
from workflows.documents.document import Document
from workflows.extract.labels.matching import LabelMatch, LooseText, with_own_words
from workflows.shape.outline import Outline, required_of, types_of, values_of
from workflows.shape.quoted import QuoteError, ValueSource
from workflows.shape.shape import QuotedLeaf, Shape
from workflows.values import read_date, read_number

FORM = 'An example is {"text": …, "expected": …} or {"file": …, "expected": …}.'


@dataclass(frozen=True)
class Example:
    """`expected` is the user's own value. `reply` is that value as a model would write it, with quotes as words."""

    text: str
    expected: Any
    reply: Any
    context: dict[str, Any]
    matches: list[LabelMatch] = field(default_factory=list)
    unlabelled: list[str] = field(default_factory=list)
    """The fields for which nobody gave a value, with `*` for a list's positions. They are neither learnt nor scored."""
    unknown: list[str] = field(default_factory=list)
    """The pointers at which `reply` is empty only because the value is unlabelled, or is not in the text."""
    document: Document | None = None

    @property
    def as_in_text(self) -> Any:
        return with_own_words(self.expected, self.matches)

    def excerpt(self, text: str, shape: Shape[Any]) -> "Example":
        """The example with only a part of its text, which holds its values."""
        source = ValueSource(self.text, self.context).excerpt(text)
        quoted = {leaf.pointer for leaf in shape.quotes(self.expected)}
        reply, _ = _reply(self.expected, [one for one in self.matches if one.pointer in quoted], shape, source)
        return replace(self, text=text, reply=reply)

    def as_line(self) -> dict[str, Any]:
        """Plain data that reads back as an example with the same reply."""
        line = {"text": self.text, "expected": self.expected}
        if self.unlabelled:
            line["unknown"] = self.unlabelled
        return line


def checked_example(
    where: str,
    text: str | Document,
    expected: Any,
    shape: Shape[Any],
    context: dict[str, Any] | None = None,
    unlabelled: Collection[str] = (),
) -> Example:
    """Raises UsageError if the label of a text breaks the schema. What was booked for a file is taken as it is."""
    document = text if isinstance(text, Document) else None
    source = ValueSource(text if isinstance(text, str) else text.text, context, cuts=True)
    given = shape.respelled(_as_input(expected))
    left_out = set(unlabelled)
    if document is not None:
        left_out |= fields_left_out(given, shape.outline)
    expected = shape.outline.as_written(given)
    _refuse_mistyped_keys(where, expected, shape)
    expected = _emptied(expected, left_out, shape.outline)

    loose = LooseText(source.text)
    matches = []
    in_own_characters = {}
    for leaf in list(shape.quotes(expected)):
        match, value = _matched(leaf, source, loose)
        matches.append(match)
        if leaf.type.kind == "string":
            in_own_characters[leaf.pointer] = value
        else:
            expected = pointer.put(expected, leaf.pointer, value)
    invalid = _invalid_values(where, expected, shape, context, left_out, is_lenient=document is not None)
    for place, value in in_own_characters.items():
        if not shape.outline.has_pattern(place):  # The text's line break would fail it.
            expected = pointer.put(expected, place, value)
    left_out |= {pointer.field_of(one.pointer) for one in invalid}
    expected = _emptied(expected, left_out, shape.outline)
    matches = [one for one in matches if not pointer.within_any(pointer.field_of(one.pointer), left_out)]

    reply, unknown = _reply(expected, matches, shape, source)
    unknown += [place for place, _ in pointer.leaves(reply) if pointer.field_of(place) in left_out]
    if document is not None:
        matches += _plain_matches(expected, matches, shape.outline, source, loose)
    return Example(source.text, expected, reply, source.context, matches + invalid, sorted(left_out), unknown, document)


def fields_left_out(value: Any, outline: Outline, place: str = "") -> set[str]:
    """The fields for which `value` has no key, although it could have said with null that there is no value."""
    found = set()
    if isinstance(value, dict) and len(objects := _objects_at(place, outline)) == 1:
        for name, node in objects[0]["properties"].items():
            if name not in value and (name in required_of(objects[0]) or outline.allows_null(node)):
                found.add(pointer.field_of(pointer.child(place, name)))
    for part, item in pointer.children(value):
        found |= fields_left_out(item, outline, pointer.child(place, part))
    return found


def _objects_at(place: str, outline: Outline) -> list[dict[str, Any]]:
    return [branch for branch in outline.at(place) if branch.get("properties")]


def _emptied(value: Any, fields: set[str], outline: Outline, place: str = "") -> Any:
    """`value` with null or an empty list in each of `fields`, and with its keys in the schema's order."""
    if not fields:
        return value
    if pointer.field_of(place) in fields:
        return _empty_at(place, outline)
    if isinstance(value, list):
        items = [_emptied(item, fields, outline, pointer.child(place, at)) for at, item in enumerate(value)]
        return [] if pointer.field_of(f"{place}/0") in fields else items
    if not isinstance(value, dict):
        return value
    declared = [name for branch in _objects_at(place, outline) for name in branch["properties"]]
    members = {}
    for name in dict.fromkeys([*declared, *value]):
        inner = pointer.child(place, name)
        if name in value or pointer.field_of(inner) in fields:
            members[name] = _emptied(value.get(name), fields, outline, inner)
    return members


def _empty_at(place: str, outline: Outline) -> Any:
    kinds = {kind for branch in outline.at(place) for kind in types_of(branch)}
    return [] if kinds == {"array"} else None


def _matched(leaf: QuotedLeaf, source: ValueSource, loose: LooseText) -> tuple[LabelMatch, Any]:
    """With the value as JSON: a string in the text's own characters, or what a number's or a date's words read as."""
    with suppress(QuoteError):
        value = source.match(leaf.written, leaf.type).value
        return LabelMatch(leaf.pointer, value, "exact"), value
    if leaf.type.kind == "string":
        return loose.match(leaf.pointer, str(leaf.written)), leaf.written
    values = [leaf.written]
    if isinstance(leaf.written, str):
        read: Any = read_date(leaf.written) if leaf.type.kind == "date" else read_number(leaf.written)
        readings = [one for one in read if leaf.type.kind != "integer" or one == int(one)]
        values = [leaf.type.as_json(one) for one in readings]
    in_text = [one for one in values if source.mentions_of(one, leaf.type)]
    if len(in_text) == 1:
        return LabelMatch(leaf.pointer, in_text[0], "exact"), in_text[0]
    value = values[0] if len(values) == 1 else leaf.written
    return LabelMatch(leaf.pointer, value, "not found"), value


def _plain_matches(
    expected: Any, quoted: list[LabelMatch], outline: Outline, source: ValueSource, loose: LooseText
) -> Iterator[LabelMatch]:
    """A string that need not be quoted may stand in the text all the same, and a tagger can then learn it."""
    known = {one.pointer for one in quoted}
    for place, leaf in pointer.leaves(expected):
        is_free = not any(values_of(branch) or "format" in branch for branch in outline.at(place))
        if isinstance(leaf, str) and place not in known and is_free:
            match = LabelMatch(place, leaf, "exact") if source.find(leaf) else loose.match(place, leaf)
            if match.is_found:
                yield match


def _invalid_values(
    where: str, expected: Any, shape: Shape[Any], context: dict[str, Any] | None, left_out: set[str], is_lenient: bool
) -> list[LabelMatch]:
    """If it `is_lenient`, a single value that breaks the schema is returned. Anything else that does is raised."""
    try:
        shape.check(expected, None, context or {"on": None})
    except ReplyError as error:
        errors = [one for one in error.errors if not pointer.within_any(pointer.field_of(one.pointer), left_out)]
        leaves = dict(pointer.leaves(expected))
        if errors and not (is_lenient and all(one.pointer and one.pointer in leaves for one in errors)):
            raise UsageError(f"{where} does not fit the schema: {ReplyError(errors)}") from None
        places = dict.fromkeys(one.pointer for one in errors)
        return [LabelMatch(place, leaves[place], "invalid") for place in places]
    return []


def _reply(expected: Any, matches: list[LabelMatch], shape: Shape[Any], source: ValueSource) -> tuple[Any, list[str]]:
    """With the pointers of the values that were not found. Such an item of a list is left out of it."""
    reply = shape.with_words(expected, source)
    unknown = []
    for match in reversed(matches):
        if match.words is not None:
            reply = pointer.put(reply, match.pointer, match.words)
        elif not match.is_found:
            holder = pointer.get(reply, pointer.parent(match.pointer))
            if match.pointer and isinstance(holder, list):
                del holder[int(pointer.split(match.pointer)[-1])]
                unknown.append(f"{pointer.parent(match.pointer)}/*")
            else:
                reply = pointer.put(reply, match.pointer, None)
                unknown.append(match.pointer)
    return reply, unknown


def _refuse_mistyped_keys(where: str, expected: Any, shape: Shape[Any]) -> None:
    declared = shape.json_schema.get("properties", {})
    for key in expected.keys() - declared.keys() if isinstance(expected, dict) else ():
        if meant := get_close_matches(key, [name for name in declared if not expected.get(name)], 1, 0.75):
            raise UsageError(f'{where} has the key "{key}", which the schema lacks. Is it "{meant[0]}"?')


def _as_input(value: Any) -> Any:
    """Plain data with the keys that validation reads. A model's own dump has those that it writes, which may differ."""
    if isinstance(value, Mapping):
        return to_jsonable_python({key: _as_input(item) for key, item in value.items()})
    if isinstance(value, list | tuple):
        return [_as_input(item) for item in value]
    plain = to_jsonable_python(value, by_alias=False)
    if not isinstance(value, BaseModel) or isinstance(value, RootModel):
        return _as_input(value.root) if isinstance(value, RootModel) else to_jsonable_python(value, by_alias=True)
    keys = {}
    for name, info in type(value).model_fields.items():
        alias = info.validation_alias
        choices = alias.choices if isinstance(alias, AliasChoices) else [alias]
        keys[name] = next((one for one in choices if isinstance(one, str)), name)
    nested = {name: _as_input(getattr(value, name)) for name in keys if isinstance(plain.get(name), dict | list)}
    return {keys.get(name, name): item for name, item in (plain | nested).items()}
