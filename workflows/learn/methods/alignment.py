"""An example gives its values but not their places. This finds the labels that each of its words may have."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from workflows.core import pointer
from workflows.core.quotes import Range
from workflows.learn.methods.fields import places_in, values_at
from workflows.llm.taggers.chain import Array, path_of
from workflows.llm.taggers.fields import TaggedField
from workflows.llm.taggers.sample import Sample
from workflows.llm.taggers.words import Words


@dataclass(frozen=True)
class _Value:
    field: int
    times: int
    places: list[Range]
    others: list[Range]
    """Where it stands in another letter case."""


class Alignment:
    """A value can stand in several places, and not all of them need be meant: a total may also be an item's price.

    A field that is `unlabelled`, or that has a value with no place, is unknown: any free word may belong to it.
    """

    def __init__(self, words: Words, expected: Any, fields: Sequence[TaggedField], unlabelled: Collection[str]) -> None:
        found = []
        self._unknown = {at for at, field in enumerate(fields) if pointer.within_any(field.place, unlabelled)}
        for index, field in enumerate(fields):
            for value, times in Counter(values_at(expected, field.place)).items():
                places = [words.covering(one) for one in places_in(words.source, value, field.type)]
                if places := [(start, end) for start, end in places if start < end]:
                    others = _alike(words, places) if field.type.kind == "string" else []
                    found.append(_Value(index, 1 if field.is_shared else times, places, others))
                elif value != "":
                    self._unknown.add(index)
        self.fields = {one.field for one in found}
        """The indexes of the fields that have a value in this text."""
        self._values = sorted(found, key=lambda one: (one.places[0][0] - one.places[0][1], len(one.places)))
        self.places = [one.places + one.others for one in found]
        """For each value."""
        self.is_ambiguous = any(len(one.places) + len(one.others) > one.times for one in found)

    def labels(self, sample: Sample, learnt: set[int], marginals: Array | None = None) -> Array:
        """At first every place of a value is labelled. Given a model's `marginals`, only the likeliest has to be.

        `learnt` holds the fields that some example has a value for. Nothing would keep another off any word.
        """
        labels, taken = np.zeros_like(sample.allowed), np.zeros(len(sample.read), bool)
        labels[:, 0] = True
        labelled: set[Range] = set()
        for value in self._values:
            exact, others = (_rows(sample, some, value.field) for some in (value.places, value.others))
            paths = exact | others
            free = [one for one in paths if not taken[slice(*one)].any()]
            if marginals is None:
                required = [one for one in exact if one in free or one in labelled]
            else:
                required = sorted(free, key=lambda one: -marginals[paths[one]].min())[: value.times]
            for place in required:
                if not taken[slice(*place)].any():
                    labels[slice(*place)], taken[slice(*place)] = False, True
                    labelled.add(place)
            for place in {*free, *required}:
                labels[paths[place]] = True
        for field in self._unknown & learnt:
            own = slice(4 * field + 1, 4 * field + 5)
            labels[~taken, own] |= sample.allowed[~taken, own]
        return labels


def _rows(sample: Sample, places: list[Range], field: int) -> dict[Range, tuple[range, list[int]]]:
    """Those of `places` that the sample reads whole, as its rows, each with the rows and labels of its path."""
    found = {}
    for start, end in places:
        first, after = sample.read.searchsorted((start, end)).tolist()
        path = range(first, after), path_of(field, end - start)
        if after - first == end - start and sample.allowed[path].all():
            found[first, after] = path
    return found


def _alike(words: Words, places: list[Range]) -> list[Range]:
    wanted, known = words.lower[slice(*places[0])], set(places)
    starts = (at for at, word in enumerate(words.lower) if word == wanted[0])
    found = [(at, at + len(wanted)) for at in starts if words.lower[at : at + len(wanted)] == wanted]
    return [one for one in found if one not in known]
