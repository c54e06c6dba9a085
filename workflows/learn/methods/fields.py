"""Which of a schema's fields a tagger finds in the text and which it chooses, judged by the schema and the examples."""

from dataclasses import dataclass
from typing import Any

from workflows.core import pointer
from workflows.core.errors import UsageError
from workflows.core.quotes import Range
from workflows.learn.dataset import Dataset, TrainingExample
from workflows.learn.report import field_name
from workflows.llm.taggers.fields import ChoiceField, Fields, TaggedField
from workflows.llm.taggers.words import is_inside_code
from workflows.shape.outline import VERBATIM, Node, items_of, required_of, types_of, values_of
from workflows.shape.quoted import QuoteType, ValueSource, bare_range
from workflows.shape.shape import Shape

_FOUND_SHARE = 0.75  # Of a plain field's values. If fewer stand in their texts, the field is not tagged.
_EXAMPLES_A_VALUE = 4  # A plain field whose values recur this often is a choice, as a rating is.
_SHARED, _REPEATING = 0.6, 0.1  # Of the examples in which a field has several values.
_IN_ONE_LINE = 0.75  # Of the records. A list with more is read line by line.
_MANY_VALUES = 30  # What holds for so many is taken to hold for all.
_CUT_CODES = 0.03  # Of the values. Books cut some long ones short.
_MAX_DEPTH = 8


class UntaggableError(UsageError):
    """The schema has a field that only a language model can write. The message names it."""


def values_at(expected: Any, place: str) -> list[Any]:
    """The values of the field at `place`, which has `*` for the items of a list."""
    found = [expected]
    for part in pointer.split(place):
        found = [
            item
            for one in found
            for key, item in pointer.children(one)
            if key == part or (part == "*" and isinstance(key, int))
        ]
    return [one for one in found if one is not None]


def places_in(source: ValueSource, value: Any, kind: QuoteType) -> list[Range]:
    if kind.kind == "string":
        return source.find(str(value))
    return [bare_range(mention) for mention in source.mentions_of(value, kind)]


def fields_of(shape: Shape[Any], examples: Dataset) -> Fields:
    """Raises UntaggableError."""
    has_pages = sum(one.document is not None and bool(one.document.pages) for one in examples)
    fields = Fields(sees_page=2 * has_pages > len(examples))
    planner = _Planner(shape, [(ValueSource(one.text, cuts=True), one.as_in_text) for one in examples], fields)
    planner.add(shape.json_schema, "", is_required=True)
    if not (fields.tagged or fields.choices):
        raise UntaggableError("the schema names no fields")
    if fields.sees_page:
        for field in fields.tagged:
            field.is_in_every_row = _is_in_every_row(field, fields.tagged, planner.examples)
    places = [one.place for one in fields.tagged] + [one.place for one in fields.choices]
    for place in dict.fromkeys(places):
        is_unknown = any(_is_unknown(place, one) for one in examples)
        if is_unknown and not any(values_at(one.reply, place) for one in examples):
            fields.unlearnt.append(place.removesuffix("/*"))
    return fields


def _is_in_every_row(field: TaggedField, fields: list[TaggedField], examples: list[tuple[ValueSource, Any]]) -> bool:
    """Whether most records have the field on a line with another of their values."""
    if field.records is None or field.is_shared:
        return False
    others = [one for one in fields if one.records == field.records and one is not field]
    found = []
    for source, expected in examples:
        for record in values_at(expected, f"{field.records}/*"):
            lines = _lines_with(field, record, source)
            found.append(any(lines & _lines_with(other, record, source) for other in others))
    return sum(found) > _IN_ONE_LINE * len(found)


def _lines_with(field: TaggedField, record: dict[str, Any], source: ValueSource) -> set[int]:
    value = record.get(pointer.split(field.place)[-1])
    places = [] if value is None else places_in(source, value, field.type)
    return {source.text.rfind("\n", 0, start) for start, _ in places}


def _is_unknown(place: str, example: TrainingExample) -> bool:
    return pointer.within_any(place, {*example.unlabelled, *map(pointer.field_of, example.unknown)})


@dataclass
class _Planner:
    shape: Shape[Any]
    examples: list[tuple[ValueSource, Any]]
    fields: Fields

    def add(self, node: Any, place: str, is_required: bool, is_marked: bool = False) -> None:
        outline = self.shape.outline
        branches = [one for one in outline.branches(node) if types_of(one) != ["null"]]
        kinds = {kind for one in branches for kind in types_of(one)} - {"null"}
        is_marked = is_marked or any(one.get(VERBATIM) for one in branches)
        missing: Any = "null" if outline.allows_null(node) else "guess" if is_required else "omit"
        if not branches:
            self.fields.choices.append(ChoiceField(place=place, values=[None]))
        elif all(values_of(one) or set(types_of(one)) - {"null"} == {"boolean"} for one in branches):
            self._add_choice(place, [value for one in branches for value in values_of(one) or (False, True)], missing)
        elif not kinds & {"object", "array"} and (
            types := [kind for one in branches for kind in QuoteType.all_of(one)]
        ):
            self._add_scalar(place, min(types, key=lambda one: one.kind == "string"), is_marked, missing)
        elif len(branches) > 1 or len(kinds) > 1 or place.count("/") > _MAX_DEPTH:
            raise UntaggableError(f"{field_name(place)} can take several shapes")
        elif kinds == {"object"}:
            self._add_object(branches[0], place, missing)
        elif "/*" in place or items_of(branches[0])[0]:
            raise UntaggableError(f"{field_name(place)} is a tuple, or a list inside a list")
        else:
            self.add(items_of(branches[0])[1], f"{place}/*", True, is_marked)

    def _add_object(self, branch: Node, place: str, missing: Any) -> None:
        if not branch.get("properties") or "/*/" in place or "*" in branch["properties"]:
            raise UntaggableError(f"{field_name(place)} is an object with free keys, or one inside a record")
        if missing != "guess" and not place.endswith("/*"):
            self.fields.optional_objects[place] = missing
        for name, node in branch["properties"].items():
            self.add(node, pointer.child(place, name), name in required_of(branch))

    def _add_choice(self, place: str, values: list[Any], missing: str) -> None:
        if "/*/" in place:
            raise UntaggableError(f"{field_name(place)} is not quoted from the text, and is inside a list of records")
        values = list({pointer.to_json(one): one for one in values if one is not None}.values())
        if place.endswith("/*"):
            self.fields.choices += [ChoiceField(place=place, values=[None, one]) for one in values]
        else:
            may_lack = missing != "guess" or any(pointer.within(place, one) for one in self.fields.optional_objects)
            values = [None, *values] if may_lack else values
            self.fields.choices.append(ChoiceField(place=place, values=values, omits_null=missing == "omit"))

    def _add_scalar(self, place: str, kind: QuoteType, is_marked: bool, missing: Any) -> None:
        given = [(source, values_at(expected, place)) for source, expected in self.examples]
        values = [(source, one) for source, some in given for one in some if one != ""]
        found = [(source.text, places) for source, one in values if (places := places_in(source, one, kind))]
        if is_marked or len(found) >= _FOUND_SHARE * len(values):
            breaks = [all("\n" in text[slice(*one)] for one in places) for text, places in found if "\n" in text]
            cuts = [
                all(is_inside_code(text, a) or is_inside_code(text, b) for a, b in places) for text, places in found
            ]
            is_code = self.fields.sees_page and kind.kind == "string" and len(found) >= _MANY_VALUES
            several = [some for _, some in given if len(some) > 1]
            counts = [(len(set(map(str, some))), len(some)) for some in several]
            field = TaggedField(
                place=place,
                type=kind,
                is_verbatim=is_marked,
                when_missing="blank" if any("" in some for _, some in given) else missing,
                joins_lines=not is_marked and not any("\n" in str(one) for _, one in values),
                is_one_line=len(breaks) >= _MANY_VALUES and not any(breaks),
                is_never_absent="/*" not in place and len(values) == len(given) >= _MANY_VALUES,
                is_whole_code=is_code and sum(cuts) <= _CUT_CODES * len(cuts),
                is_shared="/*/" in place and sum(kinds == 1 for kinds, _ in counts) > max(_SHARED * len(counts), 1),
                repeats=sum(kinds < items for kinds, items in counts) > _REPEATING * len(counts),
            )
            self.fields.tagged.append(field)
        elif len({pointer.to_json(one) for _, one in values}) * _EXAMPLES_A_VALUE <= len(values):
            self._add_choice(place, [one for _, some in given for one in some], missing)
        else:
            raise UntaggableError(f"{field_name(place)} is free text, or a value that the texts do not hold")
