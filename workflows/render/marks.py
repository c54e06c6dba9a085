"""Text cut into pieces to be tinted: a source's spans, a reply's doubtful tokens, the change between two replies."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise
from typing import Literal

from workflows.core.pointer import leaves, split, to_json
from workflows.core.records import ExtractionRecord
from workflows.core.span import Span

Band = Literal["high", "mid", "low", "unknown"]

HIGH, LOW = 0.8, 0.5
_WHOLE_TEXT = 3000
_CONTEXT = 240
_DIFF_TOKENS = 2000  # Matching is quadratic at worst.
_TOKEN = re.compile(r"[A-Za-z]+|\d+|\s+|.", re.DOTALL)
_CLAUSE = re.compile(r"[^,，。\n]*[,，。\n]|.+")


@dataclass(frozen=True)
class FieldView:
    """One leaf of a value. `number` ties its row to its marks."""

    number: int
    pointer: str
    shown: str
    is_text: bool
    confidence: float | None
    span: Span | None

    @property
    def name(self) -> str:
        return next((part for part in reversed(split(self.pointer)) if not part.isdecimal()), "value")


@dataclass(frozen=True)
class TextSegment:
    """A stretch of a source and the fields that cover it, least sure first; or `skipped` characters left out."""

    text: str
    fields: tuple[FieldView, ...] = ()
    label: str = ""
    skipped: int = 0
    page: int | None = None


def band(confidence: float | None) -> Band:
    return "unknown" if confidence is None else "high" if confidence >= HIGH else "mid" if confidence >= LOW else "low"


def characters_read(record: ExtractionRecord) -> int:
    """The stretches that the model was shown can overlap."""
    total = reached = 0
    for start, end in sorted(record.read):
        total, reached = total + max(end - max(start, reached), 0), max(end, reached)
    return total


def fields_of(record: ExtractionRecord) -> list[FieldView]:
    fields = []
    for number, (place, leaf) in enumerate(leaves(record.value)):
        shown = leaf if isinstance(leaf, str) else to_json(leaf)
        confidence, span = record.confidence.get(place), record.sources.get(place)
        fields.append(FieldView(number, place, shown, isinstance(leaf, str), confidence, span))
    return fields


def source_segments(text: str, fields: Sequence[FieldView]) -> Iterator[TextSegment]:
    """Cut `text` wherever a span starts or ends. Of a long text, only the surroundings of the spans are kept."""
    starts: dict[int, list[FieldView]] = {0: []}
    ends: dict[int, list[FieldView]] = {len(text): []}
    for field in fields:
        if field.span and 0 <= field.span.start < field.span.end <= len(text):
            starts.setdefault(field.span.start, []).append(field)
            ends.setdefault(field.span.end, []).append(field)
    covering: set[FieldView] = set()
    context = _CONTEXT if len(starts) > 1 else _WHOLE_TEXT // 2
    for start, end in pairwise(sorted({*starts, *ends})):
        covering = covering.difference(ends.get(start, ())).union(starts.get(start, ()))
        if covering:
            ranked = sorted(covering, key=lambda field: (field.confidence is None, field.confidence, field.number))
            ending = ends.get(end, [])
            label = ", ".join(dict.fromkeys(field.name for field in ending))
            page = next((field.span.page for field in ending if field.span), None)
            yield TextSegment(text[start:end], tuple(ranked), label, page=page)
        elif len(text) > _WHOLE_TEXT and end - start > 2 * context + _CONTEXT:
            yield TextSegment(text[start : start + context])
            yield TextSegment("", skipped=end - start - 2 * context)
            yield TextSegment(text[end - context : end])
        else:
            yield TextSegment(text[start:end])


def doubtful_tokens(
    reply: str, logprobs: Sequence[tuple[int, int, float]] | None
) -> Iterator[tuple[str, float | None]]:
    """The pieces of `reply`, with the probability of each one that the model was not sure of."""
    done = 0
    for start, end, logprob in sorted(logprobs or ()):
        if logprob < math.log(HIGH) and done <= start < end:
            yield reply[done:start], None
            yield reply[start:end], math.exp(logprob)
            done = end
    yield reply[done:], None


def changes(before: str, after: str) -> Iterator[tuple[Literal["same", "del", "ins"], str]]:
    """What turns `before` into `after`, by words, numbers and single Chinese characters."""
    edits: list[tuple[str, str, bool]] = []
    for gone, come, same in _edits(before, after, by_words=len(before) + len(after) <= _DIFF_TOKENS):
        if not same and len(edits) > 1 and edits[-1][2] and edits[-1][0].isspace():
            # Two changes with only a space between them read better as one.
            (space, _, _), (last_gone, last_come, _) = edits.pop(), edits.pop()
            gone, come = last_gone + space + gone, last_come + space + come
        elif same and edits and edits[-1][2]:
            gone = come = edits.pop()[0] + come
        edits.append((gone, come, same))
    for gone, come, same in edits:
        if same:
            yield "same", come
            continue
        if gone:
            yield "del", gone
        if come:
            yield "ins", come


def _edits(before: str, after: str, by_words: bool) -> Iterator[tuple[str, str, bool]]:
    """A long text is matched by its fields and clauses first. By words alone, its many commas would mislead."""
    old, new = ((_TOKEN if by_words else _CLAUSE).findall(text) for text in (before, after))
    head = _shared_start(old, new)
    tail = _shared_start(old[head:][::-1], new[head:][::-1])
    start, end = "".join(old[:head]), "".join(old[len(old) - tail :])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if start:
        yield start, start, True
    matcher = SequenceMatcher(None, old, new, autojunk=max(len(old), len(new)) > _DIFF_TOKENS)
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        gone, come = "".join(old[old_start:old_end]), "".join(new[new_start:new_end])
        if tag == "replace" and not by_words:
            yield from _edits(gone, come, by_words=True)
        else:
            yield gone, come, tag == "equal"
    if end:
        yield end, end, True


def _shared_start(old: list[str], new: list[str]) -> int:
    return next(
        (at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), min(len(old), len(new))
    )
