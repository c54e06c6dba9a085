"""Labelled examples: reading and checking them, and choosing which go into a prompt."""

import copy
import itertools
import logging
import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from workflows.core import pointer
from workflows.core.errors import InputError, UsageError
from workflows.documents.jsonl import read_jsonl
from workflows.documents.tables import JSON, TABLE_SUFFIXES, Row, find_column
from workflows.extract.labels.example import FORM, Example, checked_example
from workflows.extract.labels.field_columns import FieldColumns
from workflows.extract.labels.files import NamedFiles, conventions_of, file_named, labelled_rows, row_of
from workflows.extract.labels.row_label import RowLabel, unknown_fields
from workflows.shape.shape import Shape

log = logging.getLogger(__name__)

ExamplesLike: TypeAlias = str | os.PathLike[str] | Iterable[Mapping[str, Any]] | None

COVERED = 0.4
"""What is left of a term's worth once a chosen example holds it."""
_WORD = re.compile(r"[\u3400-\u9fff]|[^\W\d_\u3400-\u9fff]+|\d+")


def read_examples(examples: ExamplesLike, shape: Shape[Any], context: dict[str, Any] | None = None) -> list[Example]:
    """Raises UsageError, naming the line, for one that breaks the schema. One with nothing to show is left out."""
    read = []
    empty = []
    lost = []
    try:
        for where, example in _examples(examples, shape, context):
            missed = [one for one in example.matches if not one.is_found]
            if missed and all(leaf in (None, [], {}) for _, leaf in pointer.leaves(example.reply)):
                empty.append(f"{where} has {missed[0]}")
            else:
                read.append(example)
                lost += [f"{where} has {one}" for one in missed]
    except InputError as error:
        raise UsageError(str(error)) from None
    if empty and not read:
        raise UsageError(f"{empty[0]}.")
    if empty:
        log.warning("%d of the examples are left out. The first: %s.", len(empty), empty[0])
    if lost:
        log.warning("%d of the examples' values are not shown to the model. The first: %s.", len(lost), lost[0])
    return read


def example_rows(examples: ExamplesLike) -> list[tuple[str, Row]]:
    """Each example as it was written, with the words that name it in a message."""
    if not isinstance(examples, str | os.PathLike):
        lines = examples.to_dict("records") if examples is not None and hasattr(examples, "to_dict") else examples
        return [(f"Example {number}", row_of(number, line)) for number, line in enumerate(lines or (), 1)]
    rows = [(f"{examples}, line {row.line},", row) for row in _rows_in(Path(examples).expanduser())]
    if not rows:
        raise UsageError(f"{examples} holds no examples. {FORM}")
    return rows


def _examples(
    examples: ExamplesLike, shape: Shape[Any], context: dict[str, Any] | None
) -> Iterator[tuple[str, Example]]:
    rows = example_rows(examples)
    files = NamedFiles(Path(examples).expanduser().parent if isinstance(examples, str | os.PathLike) else Path())
    conventions = cache(lambda: conventions_of(row for _, row in rows))
    for where, row in rows:
        if row.error:
            raise UsageError(row.error)
        text = row.get("text")
        has_text = isinstance(text, str) and bool(text.strip())
        name = None if has_text else file_named(row)
        if not (has_text or name):
            raise UsageError(f"{where} is not an example. {FORM}")
        unlabelled = unknown_fields(row)
        if find_column(row.cells, "expected") and not _is_table(examples):
            expected = row.get("expected")
        else:
            label = RowLabel(shape, FieldColumns(shape), row, "text", where, conventions() if name else None)
            if not label.exists:
                raise UsageError(f"{where} is not an example. {FORM} A table has a column for each field.")
            expected = label.value(text or "")
            unlabelled += label.lacking
        given = files.read(name) if name else text
        yield where, checked_example(where, given, expected, shape, context, unlabelled)


def _is_table(examples: ExamplesLike) -> bool:
    return isinstance(examples, str | os.PathLike) and Path(examples).suffix.lower() in TABLE_SUFFIXES - JSON


def _rows_in(path: Path) -> Iterable[Row]:
    if _is_table(path):
        return labelled_rows(path)
    return (row_of(number, line) for number, line in read_jsonl(path))


def without_unknown(example: Example) -> Any:
    """The reply to show. It has no key for a value that is not known, since a null would say that there is none."""
    reply = copy.deepcopy(example.reply)
    for place in example.unknown:
        holder = pointer.get(reply, pointer.parent(place))
        if place and isinstance(holder, dict):
            holder.pop(pointer.split(place)[-1], None)
    return reply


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
