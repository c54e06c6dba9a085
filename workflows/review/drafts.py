"""A correction while it is being made in a form: the form's fields, and what a value that is not yet saved comes to."""

import copy
from collections.abc import Collection, Mapping
from itertools import count
from typing import Any, NamedTuple

from workflows.batch.corrections import sources_of
from workflows.batch.tables.columns import Columns
from workflows.core import pointer
from workflows.core.errors import FieldError, ReplyError
from workflows.core.quotes import Range
from workflows.core.span import Span
from workflows.review.items import resolution_for, source_for, text_in
from workflows.review.pointing import read_words, whole_figure
from workflows.runs.store.review import ReviewItem
from workflows.shape.kinds import shape_of
from workflows.shape.outline import required_of
from workflows.shape.quoted import QuoteType

_MAX_DEPTH, _MAX_FIELDS = 6, 2000  # A recursive schema has no end.
_FIGURES = {one.kind: one for one in map(QuoteType, ("integer", "number", "decimal", "date"))}  # type: ignore[arg-type]


class Draft(NamedTuple):
    value: Any
    sources: dict[str, Span]
    errors: list[FieldError]


def form_of(item: ReviewItem) -> dict[str, Any]:
    """Each node has a `kind`, which is empty where the schema allows several, and any `fields`, `item` or `choices`."""
    shape, made = shape_of(item.options.get("schema")), count()
    columns = Columns(shape)

    def node(place: str, depth: int) -> dict[str, Any]:
        branches, kind = shape.outline.at(place), columns.kind(place)
        about = next((branch["description"] for branch in branches if "description" in branch), None)
        form = {"kind": kind, "description": about, "nullable": any(map(shape.outline.allows_null, branches))}
        if kind not in ("object", "array"):
            return form | {"choices": columns.choices(place)}
        names = columns.fields_at(place) if kind == "object" else ["0"]
        is_plain = sum("properties" in one or "prefixItems" in one for one in branches) == (kind == "object")
        if not (names and is_plain) or depth == _MAX_DEPTH or next(made) > _MAX_FIELDS:
            return form | {"kind": ""}
        if kind == "array":
            return form | {"item": node(f"{place}/0", depth + 1)}
        required = {name for branch in branches for name in required_of(branch)}
        fields = [{"name": name, "required": name in required} for name in names]
        return form | {"fields": [one | node(pointer.child(place, str(one["name"])), depth + 1) for one in fields]}

    return node("", 0)


def check_draft(
    item: ReviewItem,
    value: Any,
    schema: Any,
    text: str | None,
    pointed: Mapping[str, Range],
    selected: str | None,
    overruled: Collection[str] = (),
) -> Draft:
    """Words in a field for a number or a date are read as the text would mean them.

    `selected` is the pointer of a value that was taken from the text, where "1.250" need not mean 1.25.
    """
    shape = shape_of(item.options.get("schema"))
    source = source_for(item, text or text_in(item) or "")
    columns = Columns(shape)
    value = copy.deepcopy(value)
    pointed = dict(pointed)
    for place, words in list(pointer.leaves(value)):
        figure = _FIGURES.get(columns.kind(place))  # type: ignore[call-overload]
        if figure is None or not isinstance(words, str):
            continue
        is_json_form = figure.kind in ("decimal", "date") and columns.typed(words, place) is not words
        if place == selected and place in pointed:
            pointed[place] = whole_figure(source, pointed[place], figure)
            words = source.text[slice(*pointed[place])]
        elif place != selected and is_json_form:
            continue
        reading = read_words(words, figure, source, may_have_label=place == selected)
        value = pointer.put(value, place, words if reading is None else reading)
    errors = []
    try:
        resolution_for(item, value, source.text, schema, pointed, overruled)
    except ReplyError as error:
        errors = error.errors
    return Draft(value, sources_of(dict(pointer.leaves(value)), shape.outline, source, pointed), errors)
