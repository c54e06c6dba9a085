"""How strongly a search suggests that the documents deal with a question at all. It needs no language model."""

import math
from collections.abc import Sequence

import numpy as np

from workflows.ask.index.corpus import CorpusView
from workflows.ask.index.embedding import Vectors

MIN_EVIDENCE = 0.5
EVIDENCE_DEPTH = 10
_BEST = 3
# The more clauses there are, the better the best match to a question that none of them answers.
_CHANCE = {10: 0.22, 6300: 0.5}  # By the number of clauses, rising evenly with each tenfold between these.


def evidence(view: CorpusView, question: str, query: Vectors, found: Sequence[tuple[int, float]]) -> float:
    """From 0 to 1, with 0.5 for a match as good as chance brings. `found` holds the best clauses' rows and scores.

    It is the mean of three signs in the best clauses: the question's terms in the clause, their use in its section,
    and its nearness in meaning. It falls where the results scatter over many documents.
    """
    corpus = view.corpus
    matches = corpus.bm25.matches(question, view.readable)
    weights = np.array([match.weight for match in matches])
    weights /= max(weights.sum(), 1e-9)
    signs = []
    for row, _ in found[:_BEST]:
        section = corpus.section_of[row]
        uses = np.array([match.counts[corpus.section_of[match.clauses] == section].sum() for match in matches])
        stop = corpus.first_passages[row + 1] if row + 1 < len(corpus.clauses) else None
        cosines = corpus.vectors[corpus.first_passages[row] : stop] @ query
        signs.append(
            (weights @ [row in match.clauses for match in matches], weights @ (uses / (uses + 2)), cosines.max())
        )
    votes = np.array([score for _, score in found[:EVIDENCE_DEPTH]]) ** 2
    documents = corpus.document_of[[row for row, _ in found[:EVIDENCE_DEPTH]]]
    focus = np.bincount(documents, votes).max() / max(votes.sum(), 1e-9)
    chance = np.interp(np.log(view.readable.sum()), np.log(list(_CHANCE)), list(_CHANCE.values()))
    return float(np.clip(MIN_EVIDENCE + np.max(signs, axis=0).mean() * math.sqrt(focus) - chance, 0, 1))
