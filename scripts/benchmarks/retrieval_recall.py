"""Recall@5 on a policy set, beside LlamaIndex's default pipeline, and what each bound on evidence would decline.

python scripts/benchmarks/retrieval_recall.py FOLDER [--held-out 40] [--no-baseline]

No language model runs. The table of bounds leaves out the first --held-out questions, which are for reporting.
"""

import argparse
from datetime import date
from pathlib import Path
from statistics import fmean

from llama_index.core import Document, VectorStoreIndex

from workflows.ask import Index
from workflows.ask.index.embedding import LocalEmbedding
from workflows.evaluate.policy import PolicyCase, index_of, read
from workflows.evaluate.scorer import EvalConfig


def recall(index: Index, case: PolicyCase, rewrite: bool) -> float:
    return len(case.among(index.search(case.question, rewrite=rewrite))) / len(set(case.gold))


def default_pipeline(folder: Path, index: Index, cases: list[PolicyCase]) -> dict[str, float]:
    """It gets as many characters as our five clauses have. A gold clause counts if half of it is among them."""
    texts = {name: (folder / name).read_text("utf-8") for name in {clause.document for clause in index.clauses()}}
    places = {
        (clause.document, clause.label): range(
            start := texts[clause.document].index(clause.text), start + len(clause.text)
        )
        for clause in index.clauses()
    }
    documents = [Document(text=text, id_=name) for name, text in sorted(texts.items())]
    embedding = LocalEmbedding(model_name=index._corpus().about.embedding)
    retriever = VectorStoreIndex.from_documents(documents, embed_model=embedding).as_retriever(similarity_top_k=20)
    results: dict[str, list[float]] = {"last chunk cut": [], "last chunk whole": [], "five whole chunks": []}
    sizes: list[tuple[int, int]] = []
    for case in cases:
        budget = sum(len(clause.text) for clause in index.search(case.question))
        nodes = [found.node for found in retriever.retrieve(case.question)]
        five = sum(len(node.get_content()) for node in nodes[:5])
        sizes.append((budget, five))
        for way, scores in results.items():
            seen, left = set[tuple[str | None, int]](), five if way == "five whole chunks" else budget
            for node in nodes:
                if left > 0:
                    chunk = node.get_content()
                    start = texts[str(node.ref_doc_id)].index(chunk)
                    size = min(len(chunk), left) if way == "last chunk cut" else len(chunk)
                    seen.update((node.ref_doc_id, at) for at in range(start, start + size))
                    left -= size
            shares = [fmean((gold.doc, at) in seen for at in places[gold.doc, gold.article]) for gold in case.gold]
            scores.append(fmean(share >= 0.5 for share in shares))
    ours, theirs = map(fmean, zip(*sizes, strict=True))
    print(f"\nFive clauses have {ours:,.0f} characters, and five chunks {theirs:,.0f}.")
    return {way: fmean(scores) for way, scores in results.items()}


def bounds(index: Index, cases: list[PolicyCase]) -> None:
    today = date.today()
    found = [index._find(case.question, 3, (), today) for case in cases]
    without = [index._without({gold.doc for gold in case.gold})._find(case.question, 3, (), today) for case in cases]
    print(f"\nOn {len(cases)} questions:\nmin_evidence  answered  gold in top 3  declined without gold documents")
    for bound in (0.4, 0.45, 0.5, 0.55, 0.6):
        answered = fmean(one.evidence >= bound for one in found)
        cited = fmean(
            one.evidence >= bound and bool(case.among(one.clauses)) for case, one in zip(cases, found, strict=True)
        )
        print(f"{bound:12.2f}  {answered:8.3f}  {cited:13.3f}  {fmean(one.evidence < bound for one in without):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--held-out", type=int, default=40)
    parser.add_argument("--no-baseline", action="store_true")
    args = parser.parse_args()
    cases, index = [case for case in read(args.folder, EvalConfig()) if case.gold], index_of(args.folder)
    print(f"{len(index.clauses()):,} clauses, {len(cases)} questions, {index._corpus().about.embedding}")
    for rewrite in (True, False):
        scores = [recall(index, case, rewrite) for case in cases]
        held = f"{fmean(scores[: args.held_out]):.3f}" if args.held_out else "-"
        print(
            f"recall@5 {'with' if rewrite else 'without'} the rewrite: {fmean(scores):.3f} (held out: {held})",
            flush=True,
        )
    if cases[args.held_out :]:
        bounds(index, cases[args.held_out :])
    if not args.no_baseline:
        for way, score in default_pipeline(args.folder / "docs", index, cases).items():
            print(f"LlamaIndex's default pipeline, {way}: {score:.3f}")


if __name__ == "__main__":
    main()
