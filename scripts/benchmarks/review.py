"""Which rows go to review with no options given: python scripts/benchmarks/review.py SETS/* --model NAME --rows FILE

Each set is a folder with schema.json, cases.jsonl and examples.jsonl. A row is right only if every field is. Rows are
added to FILE as they come, so the same command continues an interrupted run.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from workflows.core.scores import judge
from workflows.extract import extract_many

GROUP = 20
"""How many rows are extracted between two saves."""


def read_lines(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_bytes().splitlines()] if file.exists() else []


def measure(folder: Path, with_examples: bool, arguments: argparse.Namespace) -> None:
    run = {"model": arguments.model, "set": folder.name, "examples": with_examples}
    done = {row["id"] for row in read_lines(arguments.rows) if run.items() <= row.items()}
    cases = [case for case in read_lines(folder / "cases.jsonl")[: arguments.limit] if case["id"] not in done]
    schema = json.loads((folder / "schema.json").read_bytes())
    examples = folder / "examples.jsonl" if with_examples else None
    for start in range(0, len(cases), GROUP):
        group = cases[start : start + GROUP]
        texts = [case["text"] for case in group]
        rows = extract_many(texts, schema, llm=arguments.model, examples=examples, concurrency=GROUP, progress=False)
        with arguments.rows.open("a", encoding="utf-8") as file:
            for case, row in zip(group, rows, strict=True):
                _, counts = judge(row.value, case["expected"])
                is_right = all(one.right == one.found == one.expected for one in counts.values())
                outcome = {"id": case["id"], "right": is_right, "passes": not (row.error or row.needs_review)}
                evidence = {"confidence": row.confidence, "reasons": list(map(str, row.review_reasons))}
                print(json.dumps(run | outcome | evidence, ensure_ascii=False), file=file)


def summary(rows: list[dict[str, Any]]) -> str:
    wrong = [row for row in rows if not row["right"]]
    right = [row for row in rows if row["right"]]
    reviewed = sum(not row["passes"] for row in wrong)
    passed = sum(row["passes"] for row in right)
    return (
        f"{reviewed} of {len(wrong)} wrong rows go to review ({reviewed / max(len(wrong), 1):.0%}), "
        f"and {passed} of {len(right)} right rows pass ({passed / max(len(right), 1):.0%})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, nargs="*")
    parser.add_argument("--model", required=True)
    parser.add_argument("--rows", type=Path, required=True)
    parser.add_argument("--limit", type=int, default=40, help="how many cases of each set")
    arguments = parser.parse_args()
    for folder in arguments.sets:
        measure(folder, False, arguments)
        measure(folder, True, arguments)
    groups = defaultdict(list)
    for row in read_lines(arguments.rows):
        if row["model"] == arguments.model:
            kind = "with examples" if row["examples"] else "without examples"
            for name in (f"{row['set']} {kind}", f"All {kind}", "All"):
                groups[name].append(row)
    for name, rows in sorted(groups.items()):
        print(f"{name}: {summary(rows)}")


if __name__ == "__main__":
    main()
