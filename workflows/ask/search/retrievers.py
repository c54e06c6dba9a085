"""BM25 and embeddings as LlamaIndex retrievers, and their fusion. A node's id is its clause's place in the corpus."""

import numpy as np
from llama_index.core.embeddings import BaseEmbedding
from llama_index.core.llms import MockLLM
from llama_index.core.retrievers import BaseRetriever, QueryFusionRetriever
from llama_index.core.retrievers.fusion_retriever import FUSION_MODES
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode

from workflows.ask.index.corpus import CorpusView
from workflows.ask.index.embedding import unit
from workflows.ask.search.bm25 import Scores

CANDIDATES = 100


class KeywordRetriever(BaseRetriever):
    """With `query`, it searches for that in place of what it is asked."""

    def __init__(self, view: CorpusView, depth: int, query: str | None = None) -> None:
        super().__init__()
        self.view, self.depth, self.query = view, depth, query

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        scores = self.view.corpus.bm25.scores(self.query or query_bundle.query_str, self.view.readable)
        return _best(scores, self.view, self.depth) if scores.any() else []


class EmbeddingRetriever(BaseRetriever):
    """A clause is as near as its nearest passage."""

    def __init__(self, view: CorpusView, depth: int, embedding: BaseEmbedding) -> None:
        super().__init__()
        self.view, self.depth, self.embedding = view, depth, embedding

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        query = unit(query_bundle.embedding or self.embedding.get_query_embedding(query_bundle.query_str))
        # Not by BLAS, whose threads go on spinning and slow the models down.
        cosines = np.einsum("ij,j->i", self.view.corpus.vectors, query)
        return _best(np.maximum.reduceat(cosines, self.view.corpus.first_passages), self.view, self.depth)


def fused(view: CorpusView, embedding: BaseEmbedding, rewritten: str | None, top_k: int) -> BaseRetriever:
    """Equal votes for the question's words, the rewrite's words and the question's meaning."""
    depth = max(CANDIDATES, top_k)
    return QueryFusionRetriever(
        [
            KeywordRetriever(view, depth),
            KeywordRetriever(view, depth, rewritten),
            EmbeddingRetriever(view, depth, embedding),
        ],
        llm=MockLLM(),  # Never called, with one query; left out, the library would look for OpenAI.
        mode=FUSION_MODES.RELATIVE_SCORE,
        similarity_top_k=top_k,
        num_queries=1,
        use_async=False,
    )


def _best(scores: Scores, view: CorpusView, depth: int) -> list[NodeWithScore]:
    rows = np.flatnonzero(view.readable)
    if len(rows) > depth:
        rows = np.sort(rows[np.argpartition(-scores[rows], depth)[:depth]])
    # The library tells nodes apart by text and metadata, and two documents can hold the same words.
    nodes = [TextNode(id_=str(row), text=view.corpus.clauses[row].text, metadata={"row": int(row)}) for row in rows]
    return [NodeWithScore(node=node, score=float(scores[row])) for node, row in zip(nodes, rows, strict=True)]
