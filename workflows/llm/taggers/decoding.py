"""A prediction → the value that a model would have written, with the probability of each of its leaves."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workflows.core import pointer
from workflows.llm.taggers import records
from workflows.llm.taggers.candidates import Occurrence, as_items, as_rivals, occurrences, weighing
from workflows.llm.taggers.chain import Array
from workflows.llm.taggers.fields import ChoiceField, Fields, TaggedField
from workflows.llm.taggers.heads import Prediction
from workflows.llm.taggers.words import Words

LIKELY = 0.35
"""A value is given from this probability. It is under a half because that is best for F1."""
_UNHEARD_OF = 0.1  # The most confidence in a null where no example had one.
_OMITTED: Any = object()


@dataclass(frozen=True)
class Leaf:
    value: Any
    probability: float


def decode(words: Words, prediction: Prediction, fields: Fields, reject: Mapping[str, list[Any]]) -> Any:
    """Plain data with a Leaf in the place of each scalar and empty list. `reject` is that of a Request."""
    banned: dict[str, list[Any]] = {}
    for place, values in reject.items():
        banned.setdefault(pointer.field_of(place), []).extend(values)
    found = _Spans(words, prediction, fields.tagged, banned).values()
    for choice, logits in zip(fields.choices, prediction.logits, strict=True):
        leaf, holder = _chosen(choice, logits, banned.get(choice.place, [])), choice.place.removesuffix("/*")
        found[holder] = leaf if holder == choice.place else [*found.get(holder, []), leaf]
    for holder in {one.place.removesuffix("/*") for one in fields.choices if one.place.endswith("/*")}:
        absent = min((one.probability for one in found[holder] if one.value is None), default=1.0)
        found[holder] = _list([one for one in found[holder] if one.value is not None], absent)
    return _nested(found, "", fields)


def chances(logits: Array, mix: tuple[float, float]) -> Array:
    """Of a choice's values. The classifiers are the last axis but one."""
    mixed = np.array(mix) @ logits
    odds: Array = np.exp(mixed - mixed.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)  # type: ignore[no-any-return]


def _chosen(choice: ChoiceField, logits: Array, banned: list[Any]) -> Leaf:
    options = zip(choice.values, chances(logits, choice.mix).tolist(), strict=True)
    value, probability = max(options, key=lambda option: (option[0] not in banned, option[1]))
    return Leaf(_OMITTED if value is None and choice.omits_null else value, probability)


class _Spans:
    def __init__(self, words: Words, prediction: Prediction, fields: list[TaggedField], banned: dict[str, Any]) -> None:
        self._words = words
        self._fields = fields
        self._banned = banned
        self._found = [occurrences(words, prediction.candidates, *one) for one in enumerate(fields)]
        self._ranked = [weighing(field)(found, field.odds) for field, found in zip(fields, self._found, strict=True)]
        self._chosen: list[list[Occurrence]] = [[] for _ in fields]
        taken: set[int] = set()
        # Where the doubt is about which value it is, and not whether there is one, the likeliest beats null.
        least = [
            min(LIKELY, self._nothing_missed(at)) if weighing(one) is as_rivals else LIKELY
            for at, one in enumerate(fields)
        ]
        for one in sorted((one for some in self._ranked for one in some), key=lambda one: -one.probability):
            field, refused = fields[one.field], banned.get(fields[one.field].place, [])
            is_needed = None in refused or (field.when_missing == "guess" and "/*" not in field.place)
            is_likely = one.probability >= least[one.field] and taken.isdisjoint(range(one.start, one.end))
            has_room = not self._chosen[one.field] or weighing(field) is as_items
            if one.written not in refused and has_room and (is_likely or (is_needed and not self._chosen[one.field])):
                self._chosen[one.field].append(one)
                taken.update(range(one.start, one.end))

    def values(self) -> dict[str, Any]:
        """For the place of each field, or of its list."""
        found: dict[str, Any] = {}
        for index, field in enumerate(self._fields):
            if field.is_list:
                found[field.place.removesuffix("/*")] = self._items(index)
            elif field.records is None:
                found[field.place] = self._leaf(index, next(iter(self._chosen[index]), None))
            elif field.records not in found:
                found[field.records] = self._records(field.records)
        return found

    def _nothing_missed(self, index: int) -> float:
        given = {one.key for one in self._chosen[index]}
        left = {one.key: one.probability for one in reversed(self._ranked[index]) if one.key not in given}
        return 1 - (sum(left.values()) if weighing(self._fields[index]) is as_rivals else max(left.values(), default=0))

    def _leaf(self, index: int, chosen: Occurrence | None) -> Leaf:
        if chosen is not None:
            return Leaf(chosen.written, chosen.probability)
        empty = {"omit": _OMITTED, "blank": ""}.get(self._fields[index].when_missing)
        most = _UNHEARD_OF if self._fields[index].is_never_absent else 1.0
        return Leaf(empty, min(self._nothing_missed(index), most))

    def _items(self, index: int) -> Any:
        chosen = self._chosen[index]
        items = chosen if self._fields[index].repeats else {one.key: one for one in reversed(chosen)}.values()
        ordered = sorted(items, key=lambda one: one.start)
        return _list([self._leaf(index, one) for one in ordered], self._nothing_missed(index))

    def _grouped(self, fields: dict[int, TaggedField]) -> list[records.Record]:
        usual = [at for at, field in fields.items() if field.is_in_every_row]
        if not usual:
            return records.group(self._words, [one for at in fields for one in self._chosen[at]])
        others = (one for at, chosen in enumerate(self._chosen) if at not in fields for one in chosen)
        taken = {at for one in others for at in range(one.start, one.end)}
        free = [
            one
            for at, field in fields.items()
            for one in self._ranked[at]
            if taken.isdisjoint(range(one.start, one.end)) and one.written not in self._banned.get(field.place, [])
        ]
        grouped = records.rows(self._words, sorted(free, key=lambda one: -one.probability), usual, LIKELY)
        for at in fields:
            self._chosen[at] = [record[at] for record in grouped if at in record]
        return grouped

    def _records(self, holder: str) -> Any:
        own = {index: field for index, field in enumerate(self._fields) if field.records == holder}
        grouped = self._grouped({at: field for at, field in own.items() if not field.is_shared})
        for at in (at for at in own if own[at].is_shared):
            usual = next(iter(self._chosen[at]), None)
            records.share(self._words, grouped, usual, as_items(self._found[at], own[at].odds))
        required = {at for at in own if own[at].when_missing == "guess"}
        items = [
            {pointer.split(field.place)[-1]: self._leaf(at, record.get(at)) for at, field in own.items()}
            for record in grouped
            if required <= record.keys()
        ]
        doubts = [self._nothing_missed(at) for at in own if not own[at].is_shared]
        doubts += [1 - one.probability for record in grouped if required - record.keys() for one in record.values()]
        return _list([_present(item) for item in items], min(doubts, default=1.0))


def _list(items: list[Any], nothing_missed: float) -> Any:
    """As in a language model's reply, the end of a list also bears the doubt about an item that may be missing."""
    if not items:
        return Leaf([], nothing_missed)
    place, last = list(pointer.leaves(items))[-1]
    return pointer.put(items, place, replace(last, probability=min(last.probability, nothing_missed)))


def _nested(found: dict[str, Any], place: str, fields: Fields) -> Any:
    if place in found:
        return found[place]
    depth = place.count("/")
    names = dict.fromkeys(pointer.split(at)[depth] for at in found if pointer.within(at, place))
    members = {name: _nested(found, pointer.child(place, name), fields) for name in names}
    leaves: Iterable[Leaf] = [leaf for _, leaf in pointer.leaves(members) if leaf != {}]
    if place in fields.optional_objects and all(leaf.value in (None, _OMITTED, [], "") for leaf in leaves):
        empty = _OMITTED if fields.optional_objects[place] == "omit" else None
        return Leaf(empty, min((leaf.probability for leaf in leaves), default=1.0))
    return _present(members)


def _present(members: dict[str, Any]) -> dict[str, Any]:
    return {name: one for name, one in members.items() if not (isinstance(one, Leaf) and one.value is _OMITTED)}


def plain(decoded: Any) -> Any:
    if isinstance(decoded, dict):
        return {name: plain(one) for name, one in decoded.items()}
    return [plain(one) for one in decoded] if isinstance(decoded, list) else decoded.value


def probabilities(decoded: Any) -> dict[str, float]:
    return {place: leaf.probability for place, leaf in pointer.leaves(decoded) if isinstance(leaf, Leaf)}
