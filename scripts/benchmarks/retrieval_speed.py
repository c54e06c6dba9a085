"""Search times at 50,000 clauses: python scripts/benchmarks/retrieval_speed.py FOLDER. Exits with 1 above 200 ms.

The documents of a policy set are copied under new names, vectors and all, until there are enough clauses. A search is
timed whole: the filter, the rewrite, embedding the question, BM25, the vectors and their fusion.
"""

import argparse
import resource
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from workflows.ask import Index
from workflows.ask.index import storage
from workflows.evaluate.policy import index_of, read
from workflows.evaluate.scorer import EvalConfig

MAX_P95_MS = 200


def enlarged(index: Index, clauses: int, out: Path) -> Index:
    with (
        storage.opened(storage.index_file(index.path)) as small,
        storage.opened(storage.index_file(out), write=True) as large,
    ):
        entries, about = list(small.entries(small.digests())), small.about()
        assert about is not None
        large.start(afresh=True)
        for copy in range(-(-clauses // sum(len(entry.clauses) for entry in entries))):
            for entry in entries:
                name = f"{copy}/{entry.edition.document}"
                edition = entry.edition.model_copy(update={"document": name, "policy": name})
                renamed = [clause.model_copy(update={"document": name}) for clause in entry.clauses]
                large.put(replace(entry, edition=edition, clauses=renamed))
        large.finish(about, [], small.words())
    return Index(out)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--clauses", type=int, default=50_000)
    args = parser.parse_args()
    questions = [case.question for case in read(args.folder, EvalConfig())]
    small = index_of(args.folder)
    small.search(questions[0])
    with tempfile.TemporaryDirectory() as out:
        index, times = enlarged(small, args.clauses, Path(out)), []
        for question in [questions[0], *questions]:
            started = time.perf_counter()
            index.search(question)
            times.append(1000 * (time.perf_counter() - started))
        median, p95 = np.percentile(times[1:], [50, 95])
        size = storage.index_file(out).stat().st_size / 1e6
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"{len(index.clauses()):,} clauses, {size:.0f} MB, loaded in {times[0] / 1000:.1f} s, peak {peak:.1f} GB")
    print(f"{len(questions)} searches: median {median:.0f} ms, P95 {p95:.0f} ms")
    return int(p95 > MAX_P95_MS)


if __name__ == "__main__":
    sys.exit(main())
