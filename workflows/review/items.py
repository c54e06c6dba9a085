"""An extraction's review item: its text, its value, and whether a person's value may take that one's place."""

import copy
import os
from collections.abc import Collection, Iterator, Mapping
from datetime import date
from typing import Any

from pydantic_core import to_jsonable_python

from workflows.core import pointer
from workflows.core.errors import FieldError, InputError, ReplyError
from workflows.core.quotes import Range
from workflows.documents.reading import read_document, unread_notice
from workflows.review.pointing import VouchedSource
from workflows.review.rebuilding import schema_in
from workflows.runs.review_entries import NEEDS_REVIEW, OUT_OF_ATTEMPTS, QUESTION, UNREADABLE
from workflows.runs.store.review import ReviewItem
from workflows.shape.kinds import shape_of
from workflows.shape.outline import types_of
from workflows.shape.quoted import QuoteError, ValueSource
from workflows.shape.shape import Shape


def is_extraction(item: ReviewItem) -> bool:
    """An unreadable file may instead have been meant for an index."""
    return item.kind in (NEEDS_REVIEW, OUT_OF_ATTEMPTS) or (item.kind == UNREADABLE and "schema" in item.options)


def value_in(item: ReviewItem) -> Any:
    """The value that was settled on, or else the result's, or else that of the attempt that came closest."""
    if isinstance(item.resolution, dict) and "value" in item.resolution:
        return copy.deepcopy(item.resolution["value"])
    return copy.deepcopy(item.payload.get("value", (item.payload.get("best") or {}).get("data")))


def text_in(item: ReviewItem) -> str | None:
    """An extraction's input. That of an unreadable file is known only if a person has given it."""
    given = item.resolution.get("text") if isinstance(item.resolution, dict) else None
    return given or (item.payload.get("text") if is_extraction(item) else None)


def source_for(item: ReviewItem, text: str) -> ValueSource:
    return ValueSource(text, _context_of(item))


def _context_of(item: ReviewItem) -> dict[str, Any]:
    on = item.options.get("on")
    return {"on": on and date.fromisoformat(on), "locale": item.options.get("locale")}


def lowest_confidence(item: ReviewItem) -> float | None:
    scores = item.payload.get("confidence") if item.kind == NEEDS_REVIEW else None
    return min((one for one in (scores or {}).values() if one is not None), default=None)


def can_reopen(item: ReviewItem) -> bool:
    """Settling a side effect in doubt or a question has let its run go on, which cannot be taken back."""
    return item.status != "open" and item.kind not in ("effect", QUESTION)


def actions_for(item: ReviewItem, schema: Any) -> list[str]:
    """What can be done with the item now, of accept, correct, answer, dismiss and reopen."""
    if item.status != "open":
        return ["reopen"] * can_reopen(item)
    if item.kind == QUESTION:
        return ["answer", "dismiss"]
    if not is_extraction(item):
        return ["accept", "dismiss"]
    if "schema" not in item.options:
        return ["accept"] * (item.kind == NEEDS_REVIEW) + ["dismiss"]
    try:
        if item.kind != UNREADABLE and (item.kind != NEEDS_REVIEW or schema is not None):
            resolution_for(item, value_in(item), item.payload["text"], schema)
    except ReplyError:
        return ["correct", "dismiss"]
    return ["accept"] * (item.kind != UNREADABLE) + ["correct", "dismiss"]


def resolution_for(
    item: ReviewItem,
    value: Any,
    text: str,
    schema: Any,
    pointed: Mapping[str, Range] | None = None,
    overruled: Collection[str] = (),
) -> dict[str, Any]:
    """The validated `value` as plain data, if the workflow would have taken it from the model.

    `quotes` holds the words of any verbatim field that a validator has tidied. `sources` holds the words that the
    person `pointed` at, and `overruled` the quoted fields whose values are the person's and not the text's.
    """
    shape = shape_of(schema_in(item.options) if schema is None else schema)
    data = shape.outline.as_written(to_jsonable_python(value, by_alias=True))
    # Validation passes over a key that it does not know, so a slip of the finger would be lost in silence.
    tolerated = {key for place, _ in pointer.leaves(value_in(item)) for key in pointer.split(place)}
    if unknown := [place for place in _undeclared(shape, data) if pointer.split(place)[-1] not in tolerated]:
        raise ReplyError(FieldError(place, "is not a field of the schema") for place in unknown)
    notes: dict[str, Any] = {"sources": dict(pointed)} if pointed else {}
    unchanged = _left_as_found(item, data)
    if theirs := _not_in_text(shape, data, source_for(item, text), [*overruled, *unchanged]):
        notes["overruled"] = theirs
    valid = validated(item, shape, data, text, notes)
    leaves = dict(pointer.leaves(valid))
    quotes = {place: words for place, words in shape.verbatim_values(data) if leaves.get(place) != words}
    quotes |= {place: unchanged[place] for place in theirs if place in unchanged}
    if quotes:
        notes["quotes"] = quotes
    return {"value": valid} | notes


def _left_as_found(item: ReviewItem, data: Any) -> dict[str, str]:
    """The words behind each value that a person has not changed. A validator may have made an id of them."""
    found = dict(pointer.leaves(item.payload.get("value")))
    sources = item.payload.get("sources") or {}
    return {at: sources[at]["text"] for at, leaf in pointer.leaves(data) if at in sources and found.get(at) == leaf}


def _not_in_text(shape: Shape[Any], data: Any, source: ValueSource, places: Collection[str]) -> list[str]:
    """The quoted values, at or below `places`, that the text does not give."""
    missing = []
    for leaf in shape.quotes(data):
        if any(pointer.within(leaf.pointer, place) for place in places):
            try:
                source.match(leaf.written, leaf.type)
            except QuoteError:
                missing.append(leaf.pointer)
    return missing


def validated(
    item: ReviewItem, shape: Shape[Any], data: Any, text: str, resolution: Mapping[str, Any] | None = None
) -> Any:
    """`data` as a result would hold it, such as 3 for "3". Raises ReplyError.

    `resolution` says what the person has pointed at and overruled. By default it is the item's own.
    """
    if resolution is None:
        resolution = item.resolution or {}
    source = VouchedSource(text, _context_of(item))
    source.vouch_for(data, resolution.get("overruled", ()), resolution.get("sources", {}))
    return shape.dump(shape.validate(data, source, source.context))


def failed_checks(item: ReviewItem) -> list[FieldError]:
    """Why the run refused the value that an item offers."""
    best = item.payload.get("best") if item.kind == OUT_OF_ATTEMPTS else None
    return [FieldError(**error) for error in best["errors"]] if best else []


def _undeclared(shape: Shape[Any], data: Any, place: str = "") -> Iterator[str]:
    objects = [node for node in shape.outline.at(place) if "object" in (types_of(node) or ["object"])]
    is_closed = objects and all(
        "properties" in node and not (node.get("additionalProperties") or node.get("patternProperties"))
        for node in objects
    )
    for key, item in pointer.children(data):
        if is_closed and isinstance(key, str) and not any(key in node["properties"] for node in objects):
            yield pointer.child(place, key)
        else:
            yield from _undeclared(shape, item, pointer.child(place, key))


def text_of(item: ReviewItem, file: str | os.PathLike[str] | None, encoding: str | None) -> str:
    if file is None and item.payload.get("unread") and "path" not in item.payload:
        raise InputError(f"Item {item.id}: {item.payload['unread']} To retry it, name its file with --file.")
    if file is None and "path" not in item.payload:
        return str(item.payload["text"])
    document = read_document(file or item.payload["path"], encoding)
    if notice := unread_notice(document):
        raise InputError(f"{file or item.payload['path']}: {notice}")
    return document.text
