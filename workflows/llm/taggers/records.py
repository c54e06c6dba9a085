"""Grouping the values that were found into records, such as the lines of an invoice."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Sequence
from statistics import fmean
from typing import TypeAlias

from workflows.llm.taggers.candidates import Occurrence
from workflows.llm.taggers.words import Words

Record: TypeAlias = dict[int, Occurrence]
"""A field's index → its value."""

_SENTENCE_END = re.compile(r"[。；！？]|[.;!?](?=\s+[^a-z\d\s])|\n")
_RECENT = 50  # Records that a later sentence may repeat.
_SURE = 0.8


def group(words: Words, found: Sequence[Occurrence]) -> list[Record]:
    """A sentence or a line starts a record, and so does a field that comes again. Parts of one are then joined."""
    parts: list[Record] = []
    sentence_of, last = _Sentences(words), -1
    for one in sorted(found, key=lambda one: one.start):
        if sentence_of(one) != last or one.field in parts[-1]:
            parts.append({})
        parts[-1][one.field], last = one, sentence_of(one)
    records: list[Record] = []
    for part in parts:
        # A headline and its story give the same values. A form gives one record's values line by line.
        fitting = (one for one in reversed(records[-_RECENT:]) if _agree(one, part))
        same = next((one for one in fitting if one is records[-1] or one.keys() & part.keys()), None)
        if same is None:
            records.append(part)
        else:
            same |= {at: one for at, one in part.items() if at not in same or one.probability > same[at].probability}
    return records


def rows(words: Words, found: Sequence[Occurrence], usual: Collection[int], least: float) -> list[Record]:
    """A record for each line that is likely to be one. The values of a line vouch for each other.

    `found` has every candidate, the likeliest first. A line needs a mean probability of `least` in its `usual` fields.
    """
    lines: dict[int, Record] = defaultdict(dict)
    mass: dict[tuple[int, int], float] = defaultdict(float)
    for one in found:
        row = bisect_right(words.line_starts, one.start)
        mass[row, one.field] += one.probability
        is_free = all(one.end <= other.start or other.end <= one.start for other in lines[row].values())
        if is_free and one.field not in lines[row] and (one.field in usual or one.probability >= least):
            lines[row][one.field] = one
    presence = {row: {field: min(mass[row, field], 1.0) for field in record} for row, record in lines.items()}
    records = []
    for row in sorted(lines):
        record, sure = lines[row], presence[row]
        # A long name may push the amount onto the next line.
        ours = {field for field in sure if sure[field] >= least}
        below = {field: one for field, one in presence.get(row + 1, {}).items() if one >= least}
        if ours and below and ours.isdisjoint(below):
            record |= {field: lines[row + 1][field] for field in below}
            sure |= below
            presence[row + 1] = {}
        if sure and fmean(sure.get(field, 0.0) for field in usual) >= least and (len(record) > 1 or len(usual) == 1):
            records.append(record)
    return records


def share(words: Words, records: list[Record], usual: Occurrence | None, others: Sequence[Occurrence]) -> None:
    """Give each record the text's `usual` value of a shared field, unless its own sentence clearly has another."""
    sentence_of = _Sentences(words)
    by_sentence = {sentence_of(one): one for one in reversed(others) if one.probability > _SURE}
    for record in records:
        own = next((by_sentence[at] for one in record.values() if (at := sentence_of(one)) in by_sentence), None)
        if value := usual if own is None or (usual and own.key == usual.key) else own:
            record[value.field] = value


def _agree(one: Record, other: Record) -> bool:
    return all(one[field].key == other[field].key for field in one.keys() & other.keys())


class _Sentences:
    def __init__(self, words: Words) -> None:
        self._starts, self._ends = words.starts, [match.end() for match in _SENTENCE_END.finditer(words.text)]

    def __call__(self, one: Occurrence) -> int:
        return bisect_right(self._ends, self._starts[one.start])
