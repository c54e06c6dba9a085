"""An index in memory, and the part of it that one asker may read on one day."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from workflows.ask.index.storage import HalfVectors, IndexedDocument, IndexMetadata
from workflows.ask.index.versions import in_force, may_read, predecessors
from workflows.ask.search.bm25 import POSTING, Bm25, Mask


class Corpus:
    def __init__(self, about: IndexMetadata, entries: Sequence[IndexedDocument], words: dict[str, HalfVectors]) -> None:
        self.about = about
        self.editions = [entry.edition for entry in entries]
        self.predecessors = predecessors(self.editions)
        self.clauses = [clause for entry in entries for clause in entry.clauses]
        sizes = [len(entry.clauses) for entry in entries]
        firsts = np.cumsum([0, *sizes])[:-1]
        self.document_of = np.repeat(np.arange(len(entries)), sizes)
        sections: dict[tuple[str, ...], int] = {}
        paths = ((clause.document, *clause.headings) for clause in self.clauses)
        self.section_of = np.array([sections.setdefault(path, len(sections)) for path in paths])

        postings = np.concatenate([entry.postings for entry in entries] or [np.zeros(0, POSTING)])
        postings["clause"] += np.repeat(firsts, [len(entry.postings) for entry in entries])
        self.bm25 = Bm25(postings, len(self.clauses))

        self.vectors = np.concatenate(
            [entry.vectors for entry in entries] or [np.zeros((0, 0), np.float16)], dtype=np.float32
        )
        owners = [entry.passages["clause"] + first for entry, first in zip(entries, firsts, strict=True)]
        self.first_passages = np.searchsorted(np.concatenate([[], *owners]), np.arange(len(self.clauses)))

        self.words = sorted(words)
        self.word_vectors = np.array([words[word] for word in self.words], np.float32)

    def view(self, roles: Collection[str], on: date, hidden: Collection[str] = ()) -> "CorpusView":
        # Versions first: someone who may not read the new version is not answered from the old.
        names = {
            edition.document
            for edition in in_force(self.editions, on)
            if may_read(edition, self.predecessors.get(edition.document, ()), roles)
        }
        names -= set(hidden)
        return CorpusView(
            self, np.array([edition.document in names for edition in self.editions], bool)[self.document_of]
        )


@dataclass(frozen=True)
class CorpusView:
    """Everything that searches takes one of these, so nothing can search without the filter."""

    corpus: Corpus
    readable: Mask

    def holds(self, term: str) -> bool:
        return self.corpus.bm25.holds(term, self.readable)
