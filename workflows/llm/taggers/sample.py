"""One text as the CRF and the classifiers take it."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from workflows.documents.document import Document
from workflows.llm.taggers.chain import Array, allowed_labels
from workflows.llm.taggers.fields import Fields
from workflows.llm.taggers.linear import hashed
from workflows.llm.taggers.page import page_features
from workflows.llm.taggers.rows import row_features
from workflows.llm.taggers.words import Words
from workflows.shape.quoted import ValueSource

_NO_PAGE = "page=none"
_TERM = re.compile(r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]+")


@dataclass(frozen=True)
class Sample:
    """`read` holds the indexes of the words that are read. The next four have a row for each of those."""

    words: Words
    read: Array
    features: Array
    terms: Array
    allowed: Array
    vectors: Tensor
    mentions: Tensor
    """For each value of each choice: whether the text has its words in a row, and the share of them that it has."""
    page_columns: int
    """So many of the last columns of `features` come from the page."""

    @classmethod
    def of(cls, source: ValueSource, fields: Fields, document: Document | None = None) -> Self:
        words = Words(source, fields.tagged)
        text = _stems(source.text if fields.choices else "")
        names = words.features(fields.sees_page) if fields.tagged else [[] for _ in range(len(words))]
        placed: list[list[str]] = [[] for _ in names]
        if fields.tagged and fields.sees_page:
            for at, more in row_features(words):
                names[at] += more
            for at, more in page_features(words, document):
                placed[at] += more
            if not any(placed):
                placed = [[_NO_PAGE] for _ in names]
        on_page = hashed(placed)
        features = np.hstack([hashed(names), on_page])
        terms = hashed(words.terms() if fields.choices else [()] * len(words))
        joined, known = f" {' '.join(text)} ", set(text)
        values = [_stems(one) if isinstance(one, str) else [] for field in fields.choices for one in field.values]
        mentions = [
            [f" {' '.join(one)} " in joined, sum(map(known.__contains__, one)) / (len(one) or 1)] for one in values
        ]
        allowed, vectors = allowed_labels(words, fields.tagged), torch.zeros(len(words), 0)
        shares = torch.tensor(mentions).view(-1, 2)
        return cls(words, np.arange(len(words)), features, terms, allowed, vectors, shares, on_page.shape[1])

    def without_page(self) -> Self:
        """As if it had come as a bare text."""
        own = self.features[:, : self.features.shape[1] - self.page_columns]
        return replace(self, features=np.hstack([own, hashed([[_NO_PAGE]] * len(own))]), page_columns=1)

    def excerpt(self, is_kept: Array) -> Self:
        """No value may run across a gap, so the words beside one are outside any."""
        read, allowed = self.read[is_kept], self.allowed[is_kept]
        steps = np.diff([-1, *read, len(self.words)])
        allowed[(steps[:-1] > 1) | (steps[1:] > 1), 1:] = False
        features, terms, vectors = self.features[is_kept], self.terms[is_kept], self.vectors[torch.from_numpy(is_kept)]
        return replace(self, read=read, features=features, terms=terms, allowed=allowed, vectors=vectors)

    def by_words(self) -> tuple[Array, Tensor]:
        return self.terms, self.vectors

    def as_a_whole(self) -> tuple[Array, Tensor]:
        """One row for the text: its words and pairs of words, and the mean vector of the encoder's top layers."""
        top = self.vectors[:, self.vectors.shape[1] // 2 :].float().sum(0, keepdim=True)
        return np.unique(self.terms[:, :3])[None], torch.nn.functional.normalize(top)


def _stems(text: str) -> list[str]:
    return [word[:5] for word in _TERM.findall(text.lower())]
