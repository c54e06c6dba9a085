"""Labelled examples: reading and checking them, and choosing which go into a prompt."""

import itertools
import logging
import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, TypeAlias

from pydantic import AliasChoices, BaseModel, RootModel
from pydantic_core import to_jsonable_python

from workflows.core.errors import InputError, ReplyError, UsageError
from workflows.shape.quoted import ValueSource
from workflows.shape.shape import Shape

log = logging.getLogger(__name__)

ExamplesLike: TypeAlias = str | os.PathLike[str] | Iterable[Mapping[str, Any]] | None

COVERED = 0.4
"""What is left of a term's worth once a chosen example holds it."""
_FORM = 'An example is {"text": …, "expected": …}.'
_WORD = re.compile(r"[\u3400-\u9fff]|[^\W\d_\u3400-\u9fff]+|\d+")


@dataclass(frozen=True)
class Example:
    """`expected` is the user's own value. `reply` is that value as a model would write it, with quotes as words."""

    text: str
    expected: Any
    reply: Any
    context: dict[str, Any]


class UnquotableError(UsageError):
    """An example is valid, but no words of its text read as one of its quoted numbers or dates."""


def read_examples(examples: ExamplesLike, shape: Shape[Any], context: dict[str, Any] | None = None) -> list[Example]:
    """Raises UsageError, naming the line, for one that breaks the schema or quotes what its text does not hold."""
    read, unquotable = [], []
    for where, line in _lines(examples):
        try:
            read.append(checked_example(where, line, shape, context))
        except UnquotableError as error:
            unquotable.append(error)
    if unquotable and not read:
        raise unquotable[0]
    if unquotable:
        log.warning("%d of the examples are left out. The first: %s", len(unquotable), unquotable[0])
    return read


def checked_example(where: str, line: Any, shape: Shape[Any], context: dict[str, Any] | None = None) -> Example:
    fields = {str(key).strip().lower(): item for key, item in line.items()} if isinstance(line, Mapping) else {}
    if not isinstance(text := fields.get("text"), str) or not text.strip() or "expected" not in fields:
        raise UsageError(f"{where} is not an example. {_FORM}")
    expected, source = shape.outline.as_written(_as_input(fields["expected"])), ValueSource(text, context, cuts=True)
    try:
        valid = shape.check(expected, source, context or {"on": None})
    except ReplyError as error:
        figures = {one.pointer for one in shape.quotes(expected) if one.type.kind != "string"}
        kind = UnquotableError if all(one.pointer in figures for one in error.errors) else UsageError
        raise kind(f"{where} does not fit the schema: {error}") from None
    declared = shape.json_schema.get("properties", {})
    for key in expected.keys() - declared.keys() if isinstance(expected, dict) else ():
        if meant := get_close_matches(key, [name for name in declared if not expected.get(name)], 1, 0.75):
            raise UsageError(f'{where} has the key "{key}", which the schema lacks. Is it "{meant[0]}"?')
    return Example(text, valid.data, shape.with_words(valid.data, source), source.context)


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
    for name, field in type(value).model_fields.items():
        alias = field.validation_alias
        choices = alias.choices if isinstance(alias, AliasChoices) else [alias]
        keys[name] = next((one for one in choices if isinstance(one, str)), name)
    nested = {name: _as_input(getattr(value, name)) for name in keys if isinstance(plain.get(name), dict | list)}
    return {keys.get(name, name): item for name, item in (plain | nested).items()}


def _lines(examples: ExamplesLike) -> Iterator[tuple[str, Any]]:
    if not isinstance(examples, str | os.PathLike):
        rows = examples.to_dict("records") if examples is not None and hasattr(examples, "to_dict") else examples
        yield from ((f"Example {number}", line) for number, line in enumerate(rows or (), 1))
        return
    from workflows.documents.jsonl import read_jsonl

    try:
        lines = [(f"{examples}, line {number},", line) for number, line in read_jsonl(examples)]
    except InputError as error:
        raise UsageError(str(error)) from None
    if not lines:
        raise UsageError(f"{examples} holds no examples. {_FORM}")
    yield from lines


class ExampleSearch:
    """Cosine similarity over words, Han characters and their pairs, weighted by rarity. Chinese needs no segmenting."""

    def __init__(self, texts: list[str]) -> None:
        self._bags = bags = [_terms(text) for text in texts]
        holding = Counter(term for bag in bags for term in bag)
        self._rarity = {term: math.log((len(texts) + 1) / count) for term, count in holding.items()}
        self._postings: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for index, bag in enumerate(bags):
            length = math.hypot(*(self._rarity[term] for term in bag)) or 1.0
            for term in bag:
                self._postings[term].append((index, self._rarity[term] / length))

    def nearest(self, text: str, count: int, shown: Collection[int] = ()) -> list[int]:
        """Indexes, nearest first, but none that is `shown`. Each is chosen for what the earlier ones lack."""
        wanted = {term: self._rarity[term] for term in _terms(text) if term in self._rarity}
        chosen: list[int] = []
        for _ in range(count):
            scores: dict[int, float] = defaultdict(float)
            for term, worth in wanted.items():
                for index, weight in self._postings[term]:
                    scores[index] += weight * worth
            if not (left := scores.keys() - {*shown, *chosen}):
                break
            chosen.append(max(left, key=lambda index: (scores[index], -index)))
            wanted |= {term: wanted[term] * COVERED for term in self._bags[chosen[-1]] if term in wanted}
        return chosen


def _terms(text: str) -> list[str]:
    words = _WORD.findall(text.lower())
    return sorted({*words, *map(" ".join, itertools.pairwise(words))})
