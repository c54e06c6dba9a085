"""Where in a new text the examples suggest that each field's words stand.

A prompt has room for a few examples. A conditional random field learns from all of them, in about a second, what
values look like and what stands around them. Its guesses are only shown to the model, which decides.
"""

import re
import tempfile
import threading
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import pycrfsuite

from workflows.core import pointer
from workflows.core.span import Source

LEAST_EXAMPLES = 15
_MAX_WORDS = 15_000  # Of examples to learn from, so that starting stays quick.
_MAX_GUESSES = 30
_FOLDS = 4
_WORD = re.compile(r"[A-Za-zÀ-ÖØ-öø-ɏ]+|[0-9]+|\n|\S")
_OUTSIDE = "O"

Labelled = tuple[str, tuple[tuple[str, str], ...]]
"""A text, and each field and value that quotes it."""
Guesses = dict[str, list[str]]


def labelled(text: str, expected: object) -> Labelled:
    quotes = ((place, leaf) for place, leaf in pointer.leaves(expected) if isinstance(leaf, str) and leaf in text)
    named = (([part for part in pointer.split(place) if not part.isdecimal()], leaf) for place, leaf in quotes)
    return text, tuple((".".join(parts), leaf) for parts, leaf in named if leaf.strip())


@lru_cache(maxsize=8)
def tagger_for(examples: tuple[Labelled, ...]) -> "Tagger":
    return Tagger(examples)


class Tagger:
    def __init__(self, examples: Sequence[Labelled]) -> None:
        self._texts = [text for text, _ in examples]
        self._fields = sorted({name for _, quotes in examples for name, _ in quotes})
        self._lessons: list[tuple[list[list[str]], list[str]]] = []
        words = 0
        for text, quotes in examples if sum(bool(quotes) for _, quotes in examples) >= LEAST_EXAMPLES else ():
            if words < _MAX_WORDS:
                self._lessons.append((_features(_WORD.findall(text)), self._labels(text, quotes)))
                words += len(self._lessons[-1][1])
        self._models: dict[int | None, tuple[pycrfsuite.Tagger, bytes]] = {}
        self._lock = threading.Lock()

    def guess(self, text: str) -> Guesses:
        return self._guess(text, None)

    def guess_example(self, index: int) -> Guesses:
        """By a tagger that has not seen it, so that the model sees how far guesses can be trusted."""
        return self._guess(self._texts[index], index % _FOLDS if index < len(self._lessons) else None)

    def _guess(self, text: str, fold: int | None) -> Guesses:
        words = list(_WORD.finditer(text))
        if len(self._lessons) < _FOLDS or not words:
            return {}
        with self._lock:
            labels = self._model(fold).tag(_features([word[0] for word in words]))
        spans: list[tuple[str, int, int]] = []
        for word, label, before in zip(words, labels, [_OUTSIDE, *labels], strict=False):
            if label[0] in "ME" and before[0] in "BM" and before[1:] == label[1:]:
                spans[-1] = (*spans[-1][:2], word.end())
            elif label != _OUTSIDE:
                spans.append((self._fields[int(label[1:])], word.start(), word.end()))
        guesses: Guesses = {}
        for name, quote in list(dict.fromkeys((name, text[start:end]) for name, start, end in spans))[:_MAX_GUESSES]:
            guesses.setdefault(name, []).append(quote)
        return guesses

    def _model(self, fold: int | None) -> pycrfsuite.Tagger:
        if fold not in self._models:
            trainer = pycrfsuite.Trainer("lbfgs", {"max_iterations": 30, "c2": 0.03}, verbose=False)
            for index, lesson in enumerate(self._lessons):
                if index % _FOLDS != fold:
                    trainer.append(*lesson)
            with tempfile.TemporaryDirectory() as folder:  # The library trains only into a file.
                trainer.train(str(file := Path(folder, "model")))
                data = file.read_bytes()
            tagger = pycrfsuite.Tagger()
            tagger.open_inmemory(data)
            self._models[fold] = tagger, data  # The tagger reads the bytes in place.
        return self._models[fold][0]

    def _labels(self, text: str, quotes: Sequence[tuple[str, str]]) -> list[str]:
        """Each word is the Beginning, Middle or End of a field's value, or a Single one, or Outside them all."""
        words, source = list(_WORD.finditer(text)), Source(text)
        labels = [_OUTSIDE] * len(words)
        starts, ends = ({word.span()[side]: index for index, word in enumerate(words)} for side in (0, 1))
        for name, quote in sorted(quotes, key=lambda one: -len(one[1])):
            for start, end in source.find(quote):
                if start in starts and end in ends and set(labels[starts[start] : ends[end] + 1]) == {_OUTSIDE}:
                    size = ends[end] + 1 - starts[start]
                    marks = "S" if size == 1 else f"B{'M' * (size - 2)}E"
                    labels[starts[start] : ends[end] + 1] = [f"{mark}{self._fields.index(name)}" for mark in marks]
        return labels


def _features(words: list[str]) -> list[list[str]]:
    low = ["^", "^", *(word.lower().encode(errors="replace").decode() for word in words), "$", "$"]
    looks = ["^", "^", *map(_look, words), "$", "$"]
    return [
        [
            "bias",
            f"start={low[at][:3]}",
            f"end={low[at][-3:]}",
            *(f"word{step}={low[at + step]}" for step in range(-2, 3)),
            *(f"pair{step}={low[at + step]} {low[at + step + 1]}" for step in range(-2, 2)),
            *(f"look{step}={looks[at + step]}" for step in range(-1, 2)),
            f"looks={' '.join(looks[at - 1 : at + 2])}",
        ]
        for at in range(2, len(words) + 2)
    ]


def _look(word: str) -> str:
    if word.isdigit():
        return f"9*{min(len(word), 5)}"
    if word.isupper():
        return f"A*{min(len(word), 4)}"
    return "Aa" if word.istitle() else "a" if word.islower() else "字" if word.isalpha() else "."
