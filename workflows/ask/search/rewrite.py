"""A colloquial or mistyped question → the same question in the documents' terms. No language model is needed."""

import re
from collections import defaultdict
from difflib import get_close_matches
from functools import lru_cache
from weakref import WeakKeyDictionary

import numpy as np
import rjieba
from llama_index.core.embeddings import BaseEmbedding
from pypinyin import lazy_pinyin

from workflows.ask.index.corpus import Corpus, CorpusView
from workflows.ask.index.embedding import embed
from workflows.ask.search.terms import HAN, normal, stem, words

_NEAREST = 20
_SYNONYM = 0.85  # The least cosine between a word and its replacement.
_MOST_WORDS = 16
_LONGEST_TYPO = 4

_spellings: WeakKeyDictionary[Corpus, dict[str, list[str]]] = WeakKeyDictionary()


def apply_glossary(question: str, view: CorpusView) -> str:
    """The question with the terms of the folder's glossary. Here and below, only readable clauses lend words."""
    glossary = {normal(said): meant for said, meant in view.corpus.about.glossary.items()}
    said = normal(question)
    text = _replaced(said, {key: meant for key, meant in glossary.items() if key in said and _is_readable(meant, view)})
    return question if text == said else text


def rewrite(question: str, view: CorpusView, embedding: BaseEmbedding) -> str:
    """A guess at each word that no clause holds: by sound and spelling, then by meaning."""
    text = HAN.sub(lambda run: _by_sound(run[0], view), normal(question))
    unknown = [word for word in dict.fromkeys(words(text)) if is_word(word) and not view.holds(stem(word))]
    found = {word: close for word in unknown[:_MOST_WORDS] if (close := _by_spelling(word, view))}
    found |= _by_meaning([word for word in unknown[:_MOST_WORDS] if word not in found], view, embedding)
    text = _replaced(text, found)
    return question if text == normal(question) else text


def is_word(word: str) -> bool:
    """Whether it is worth replacing, or offering as a replacement."""
    return word.isalpha() and (2 if HAN.match(word) else 3) <= len(word) <= 30


def _is_readable(phrase: str, view: CorpusView) -> bool:
    return all(view.holds(stem(word)) for word in words(phrase))


def _replaced(text: str, replacements: dict[str, str]) -> str:
    keys = sorted(filter(None, replacements), key=len, reverse=True)
    pattern = "|".join(rf"(?<![a-z]){re.escape(key)}(?![a-z])" if key.isascii() else re.escape(key) for key in keys)
    return re.sub(pattern, lambda match: replacements[match[0]], text) if keys else text


def _by_sound(run: str, view: CorpusView) -> str:
    """An input method's wrong pick, 试用其 for 试用期: the same pinyin, and at least half of the characters."""
    cuts = {edge for _, start, end in rjieba.tokenize(run, hmm=False) for edge in (start, end)}
    for size in range(_LONGEST_TYPO, 1, -1):
        for start in range(len(run) - size + 1):
            typed = run[start : start + size]
            if not {start, start + size} <= cuts or view.holds(typed) or "".join(words(typed)) != typed:
                continue
            for word in _by_key(view.corpus).get(_sound(typed), ()):
                if 2 * sum(map(str.__eq__, word, typed)) >= size and view.holds(word):
                    run = run[:start] + word + run[start + size :]
                    break
    return run


def _by_spelling(word: str, view: CorpusView) -> str | None:
    if HAN.match(word) or len(word) < 5:
        return None
    close = get_close_matches(word, _by_key(view.corpus).get(word[0], []), _NEAREST, 0.85)
    return next((one for one in close if view.holds(stem(one))), None)


def _by_meaning(unknown: list[str], view: CorpusView, embedding: BaseEmbedding) -> dict[str, str]:
    # The segmenter also guesses at words, and a fragment has no synonym.
    unknown = [word for word in unknown if not HAN.match(word) or rjieba.has_word(word)]
    if not unknown or not view.corpus.words:
        return {}
    found = {}
    for word, cosines in zip(unknown, embed(embedding, unknown) @ view.corpus.word_vectors.T, strict=True):
        near = np.flatnonzero(cosines >= _SYNONYM)
        candidates = (view.corpus.words[at] for at in near[np.argsort(-cosines[near])])
        if meant := next((one for one in candidates if view.holds(stem(one))), None):
            found[word] = meant
    return found


def _by_key(corpus: Corpus) -> dict[str, list[str]]:
    """Chinese words by their pinyin, and others by their first letter."""
    if corpus not in _spellings:
        groups = defaultdict(list)
        for word in corpus.words:
            groups[_sound(word) if HAN.match(word) else word[0]].append(word)
        _spellings[corpus] = dict(groups)
    return _spellings[corpus]


@lru_cache(maxsize=10_000)
def _sound(word: str) -> str:
    return " ".join(lazy_pinyin(word))
