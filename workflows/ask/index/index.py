"""Index: a built index, opened for searching."""

import copy
import os
import threading
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from llama_index.core.embeddings import BaseEmbedding
from llama_index.core.schema import QueryBundle

from workflows.agent.user import User
from workflows.ask.index.clause import Clause
from workflows.ask.index.corpus import Corpus
from workflows.ask.index.embedding import LocalEmbedding, embedding_for, unit
from workflows.ask.index.storage import index_file, opened
from workflows.ask.ingest.dates import day_asked_about
from workflows.ask.question import checked_asker, checked_question
from workflows.ask.search import retrievers
from workflows.ask.search.relevance import EVIDENCE_DEPTH, evidence
from workflows.ask.search.rewrite import apply_glossary
from workflows.ask.search.rewrite import rewrite as rewritten
from workflows.core.errors import UsageError


@dataclass(frozen=True)
class Changes:
    """What one `build_index` did, by file. `problems` says what was not read, or which version is unclear."""

    added: list[str]
    changed: list[str]
    removed: list[str]
    unchanged: list[str]
    problems: dict[str, str]


@dataclass(frozen=True)
class SearchResult:
    clauses: list[Clause]
    rewritten: str
    evidence: float


class Index:
    """A searchable index of clauses, by its name or folder. It loads at first use, and again after a rebuild."""

    def __init__(self, index: str | os.PathLike[str] | None = None, *, embedding: BaseEmbedding | None = None) -> None:
        self._file = index_file(index)
        self.changes: Changes | None = None
        """Set on the index that `build_index` returns."""
        self._own_embedding = embedding
        self._lock = threading.Lock()
        self._loaded: tuple[object, Corpus] | None = None
        self._hidden: frozenset[str] = frozenset()

    def __repr__(self) -> str:
        return f"Index({str(self.path)!r})"

    @property
    def path(self) -> Path:
        return self._file.parent

    def clauses(self, *, user: User | None = None, on: date | None = None) -> list[Clause]:
        """All that `user` may read and that are in force on that day, in the documents' order."""
        asker = checked_asker(user, on)
        view = self._corpus().view(asker.roles, asker.on or date.today())
        return [
            one.model_copy(deep=True) for one, shown in zip(view.corpus.clauses, view.readable, strict=True) if shown
        ]

    def search(
        self, question: str, top_k: int = 5, *, user: User | None = None, on: date | None = None, rewrite: bool = True
    ) -> list[Clause]:
        """The best clauses, best first. With no `user`, only documents that are open to everyone are searched."""
        asker = checked_asker(user, on)
        day = asker.on or day_asked_about(checked_question(question)) or date.today()
        return self._find(question, top_k, asker.roles, day, rewrite=rewrite).clauses

    def _without(self, documents: Collection[str]) -> "Index":
        """This index as if those documents were not in it."""
        self._corpus()
        narrower = copy.copy(self)
        narrower._hidden = frozenset(documents)
        return narrower

    def _find(
        self, question: str, top_k: int, roles: Collection[str], on: date, *, rewrite: bool = True
    ) -> SearchResult:
        question = checked_question(question)
        if top_k < 1:
            raise UsageError(f"top_k must be at least 1, not {top_k}.")
        corpus = self._corpus()
        view, embedding = corpus.view(roles, on, self._hidden), self._embedding(corpus)
        if not view.readable.any():
            return SearchResult([], question, 0.0)
        meant = (
            apply_glossary(question, view) if rewrite else question
        )  # A glossary is no guess, so it sets the meaning too.
        second = rewritten(meant, view, embedding) if rewrite else question
        query = QueryBundle(question, embedding=embedding.get_query_embedding(meant))
        nodes = retrievers.fused(view, embedding, second, max(top_k, EVIDENCE_DEPTH)).retrieve(query)
        found = [(int(node.node_id), node.get_score()) for node in nodes]
        clauses = [corpus.clauses[row].model_copy(update={"score": score}, deep=True) for row, score in found[:top_k]]
        return SearchResult(clauses, second, evidence(view, second, unit(query.embedding), found))

    def _embedding(self, corpus: Corpus) -> BaseEmbedding:
        about, own = corpus.about, self._own_embedding
        if own is None and about.local:
            return LocalEmbedding(model_name=about.embedding)
        if own is None or own.model_name != about.embedding:
            raise UsageError(
                f"The index {self.path} was embedded with {about.embedding}. Pass that model: Index(..., embedding=)."
            )
        return embedding_for(own)

    def _stamp(self) -> str:
        """It changes whenever the index is built again."""
        with self._file.open("rb") as file:
            return f"{self._file.stat().st_mtime_ns} {file.read(28).hex()}"  # SQLite's header counts the commits.

    def _corpus(self) -> Corpus:
        missing = f"There is no index at {self.path}. Make one with: python -m workflows.ask index FOLDER"
        with self._lock:
            if not self._file.is_file():
                raise UsageError(missing)
            stamp = self._stamp()
            if self._loaded is None or self._loaded[0] != stamp:
                with opened(self._file) as storage:
                    if (about := storage.about()) is None:
                        raise UsageError(missing)
                    self._loaded = (
                        stamp,
                        Corpus(about, list(storage.entries(sorted(storage.digests()))), storage.words()),
                    )
            return self._loaded[1]
