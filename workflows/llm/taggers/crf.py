"""Where in a new text the examples suggest that each field's words stand.

A prompt has room for a few examples. A conditional random field learns from all of them, in about a second, what
values look like and what stands around them. Its guesses are hints to the model, which decides.
"""

import math
import re
import tempfile
import threading
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import pycrfsuite

from workflows.core import pointer

LEAST_EXAMPLES = 15
_MAX_WORDS = 20_000  # Of examples to learn from, so that starting stays quick.
_MAX_GUESSES = 30
_FOLDS = 4
_WORD = re.compile(r"[A-Za-zÀ-ÖØ-öø-ɏ]+|[0-9]+|\S")
_OUTSIDE = "O"

Labelled = tuple[str, tuple[tuple[str, str], ...]]
"""A text, and each field and value that quotes it."""
Guesses = dict[str, Any]
"""A field's pointer → its value, or its items. For a field of a list's objects, the pointer has `*` in it."""


def labelled(text: str, expected: Any) -> Labelled:
    flat = " ".join(text.split())
    strings = ((place, leaf) for place, leaf in pointer.leaves(expected) if isinstance(leaf, str) and leaf.strip())
    return text, tuple((pointer.field_of(place), leaf) for place, leaf in strings if leaf in text or leaf in flat)


@lru_cache(maxsize=8)
def tagger_for(examples: tuple[Labelled, ...]) -> "Tagger":
    return Tagger(examples)


class Tagger:
    def __init__(self, examples: Sequence[Labelled]) -> None:
        self._texts = [text for text, _ in examples]
        self._fields = sorted({name for _, quotes in examples for name, _ in quotes})
        self._joined = {name for text, quotes in examples for name, quote in quotes if quote not in text}
        """Fields whose values run over several lines, written as one."""
        self._lessons: list[tuple[list[list[str]], list[str]]] = []
        words = 0
        for text, quotes in examples if sum(bool(quotes) for _, quotes in examples) >= LEAST_EXAMPLES else ():
            if words < _MAX_WORDS:
                self._lessons.append((_features(text), self._labels(text, quotes)))
                words += len(self._lessons[-1][1])
        self._models: dict[int | None, tuple[pycrfsuite.Tagger, bytes]] = {}
        self._lock = threading.Lock()
        if len(self._lessons) >= _FOLDS:
            self._model(None)

    @classmethod
    def restored(cls, fields: list[str], joined: list[str], data: bytes) -> "Tagger":
        tagger = cls([])
        tagger._fields, tagger._joined, tagger._models[None] = fields, set(joined), _opened(data)
        return tagger

    def saved(self) -> tuple[list[str], list[str], bytes] | None:
        """The arguments of `restored`; None where the examples were too few to learn from."""
        return (self._fields, sorted(self._joined), self._models[None][1]) if self._models else None

    def guess(self, text: str) -> Guesses:
        return self._guess(text, None)

    def guess_example(self, index: int) -> Guesses:
        """By a tagger that has not seen it, so that the model sees how far guesses can be trusted."""
        return self._guess(self._texts[index], index % _FOLDS if index < len(self._lessons) else None)

    def support(self, text: str, quotes: Mapping[str, Any]) -> dict[str, float]:
        """For each pointer of a field that the examples quote, the probability that its value has that field."""
        known = {place: _WORD.findall(one) for place, one in quotes.items() if isinstance(one, str) and one.strip()}
        known = {place: wanted for place, wanted in known.items() if pointer.field_of(place) in self._fields}
        if not (self._models and known):
            return {}
        words = _WORD.findall(text)
        with self._lock:
            tagger = self._model(None)
            tagger.set(_features(text))
            labels = set(tagger.labels())

            def odds(path: list[str], start: int) -> float:
                return min(tagger.marginal(one, at) if one in labels else 0.0 for at, one in enumerate(path, start))

            return {
                place: max(odds(self._path(pointer.field_of(place), len(wanted)), start) for start in starts)
                for place, wanted in known.items()
                if (starts := _starts(words, wanted))
            }

    def absence(self, text: str, places: Sequence[str]) -> dict[str, float]:
        """For each pointer of a field that the examples quote, the probability that no value of it begins in `text`."""
        names = {place: name for place in places for name in self._fields if name.removesuffix("/*") == place}
        if not (self._models and names):
            return {}
        with self._lock:
            tagger = self._model(None)
            tagger.set(features := _features(text))
            labels = set(tagger.labels())

            def odds(name: str) -> float:
                firsts = labels & {self._path(name, size)[0] for size in (1, 2)}
                return math.prod(1 - sum(tagger.marginal(one, at) for one in firsts) for at in range(len(features)))

            return {place: max(odds(name), 0.0) for place, name in names.items()}

    def _guess(self, text: str, fold: int | None) -> Guesses:
        if not self._models or not (words := list(_WORD.finditer(text))):
            return {}
        with self._lock:
            tagger = self._model(fold)
            labels = tagger.tag(_features(text))
            odds = [tagger.marginal(label, at) for at, label in enumerate(labels)]
        spans: list[tuple[str, int, int, float]] = []
        for word, label, before, sure in zip(words, labels, [_OUTSIDE, *labels], odds, strict=False):
            if label[0] in "ME" and before[0] in "BM" and before[1:] == label[1:]:
                spans[-1] = (*spans[-1][:2], word.end(), min(sure, spans[-1][3]))
            elif label != _OUTSIDE:
                spans.append((self._fields[int(label[1:])], word.start(), word.end(), sure))
        found: dict[str, dict[str, float]] = {}
        for name, start, end, sure in spans[:_MAX_GUESSES]:
            quote = " ".join(text[start:end].split()) if name in self._joined else text[start:end]
            found.setdefault(name, {})[quote] = found.get(name, {}).get(quote, 0.0) + sure
        return {
            name.removesuffix("/*"): list(quotes) if "*" in name else max(quotes, key=quotes.__getitem__)
            for name, quotes in found.items()
        }

    def _model(self, fold: int | None) -> pycrfsuite.Tagger:
        if fold not in self._models:
            trainer = pycrfsuite.Trainer("lbfgs", {"max_iterations": 40, "c2": 0.03}, verbose=False)
            for index, lesson in enumerate(self._lessons):
                if index % _FOLDS != fold:
                    trainer.append(*lesson)
            with tempfile.TemporaryDirectory() as folder:  # The library trains only into a file.
                trainer.train(str(file := Path(folder, "model")))
                self._models[fold] = _opened(file.read_bytes())
        return self._models[fold][0]

    def _labels(self, text: str, quotes: Sequence[tuple[str, str]]) -> list[str]:
        words = _WORD.findall(text)
        labels = [_OUTSIDE] * len(words)
        for name, quote in sorted(quotes, key=lambda one: -len(one[1])):
            size = len(wanted := _WORD.findall(quote))
            for at in _starts(words, wanted):
                if set(labels[at : at + size]) == {_OUTSIDE}:
                    labels[at : at + size] = self._path(name, size)
        return labels

    def _path(self, name: str, size: int) -> list[str]:
        """Each word of a value is its Beginning, Middle or End, or a Single one."""
        return [f"{mark}{self._fields.index(name)}" for mark in ("S" if size == 1 else f"B{'M' * (size - 2)}E")]


def _opened(data: bytes) -> tuple[pycrfsuite.Tagger, bytes]:
    """The tagger reads the bytes in place, so they are kept with it."""
    tagger = pycrfsuite.Tagger()
    tagger.open_inmemory(data)
    return tagger, data


def _starts(words: list[str], wanted: list[str]) -> list[int]:
    return [at for at, word in enumerate(words) if word == wanted[0] and words[at : at + len(wanted)] == wanted]


def _features(text: str) -> list[list[str]]:
    """For each word: itself, its neighbours, how they look, and its place among the lines."""
    lines = [words for line in text.encode(errors="replace").decode().splitlines() if (words := _WORD.findall(line))]
    words = [word for line in lines for word in line]
    low, looks = (["^", "^", *map(view, words), "$", "$"] for view in (str.lower, _look))
    places = [_place(lines, row, column) for row, line in enumerate(lines) for column in range(len(line))]
    return [
        [
            "bias",
            f"start={low[at][:3]}",
            f"end={low[at][-3:]}",
            *(f"word{step}={low[at + step]}" for step in range(-2, 3)),
            *(f"pair{step}={low[at + step]} {low[at + step + 1]}" for step in range(-2, 2)),
            *(f"look{step}={looks[at + step]}" for step in range(-1, 2)),
            f"looks={' '.join(looks[at - 1 : at + 2])}",
            *place,
        ]
        for at, place in enumerate(places, 2)
    ]


def _place(lines: list[list[str]], row: int, column: int) -> list[str]:
    if len(lines) == 1:
        return []
    heads = [lines[at][0].lower() if 0 <= at < len(lines) else "" for at in (row - 1, row, row + 1)]
    return [
        f"line={row.bit_length()}",
        f"edges={column == 0} {column == len(lines[row]) - 1}",
        *(f"head{step}={head}" for step, head in enumerate(heads)),
    ]


def _look(word: str) -> str:
    if word.isdigit():
        return f"9*{min(len(word), 5)}"
    if word.isupper():
        return f"A*{min(len(word), 4)}"
    return "Aa" if word.istitle() else "a" if word.islower() else "字" if word.isalpha() else "."
