"""F1 of a local model with some adjustments on, and with each of them off in turn.

    python scripts/benchmarks/adjustments.py SETS/* --model smollm2-360m --limit 40 --examples --replies replies.jsonl

A set is a folder with schema.json, cases.jsonl and examples.jsonl. Replies are kept in the --replies file. One is used
again wherever the adjustments that differ did not touch it, so each further run costs little. The
seconds of CPU mean something only for a run that finds no saved replies.
"""

import argparse
import asyncio
import copy
import hashlib
import json
import time
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any, get_args

from workflows.core import pointer
from workflows.core.scores import Counts, auroc, confidence_samples, judge, loosely
from workflows.engine.request import AdjustmentName
from workflows.extract import aextract_many
from workflows.llm.backend import ModelInfo, Reply, complete
from workflows.llm.registry import named_backend
from workflows.shape.outline import VERBATIM, subschemas, types_of

IN_THE_ENGINE = {"correct_prior", "close_lists", "follow_tagger"}


class SavedReplies:
    def __init__(self, model: str, file: Path) -> None:
        self.model, self.file, self.known = model, file, defaultdict(list)
        for line in map(json.loads, file.read_text("utf-8").splitlines() if file.exists() else ()):
            self.known[line["key"]].append(line)

    def add(self, key: str, **fields: Any) -> None:
        self.known[key].append(line := {"key": key, **fields})
        with self.file.open("a", encoding="utf-8") as out:
            out.write(json.dumps(line) + "\n")


class AdjustedBackend:
    """The model with exactly these adjustments. It is loaded only if a reply has not been saved."""

    def __init__(self, saved: SavedReplies, rules: tuple[str, ...]) -> None:
        self.saved, self.rules = saved, rules

    async def info(self) -> ModelInfo:
        if not self.saved.known[self.saved.model]:
            self.saved.add(self.saved.model, info=(await named_backend(self.saved.model).info()).model_dump())
        return ModelInfo(**self.saved.known[self.saved.model][0]["info"] | {"adjustments": self.rules})

    async def stream(self, request):
        asked = [
            self.saved.model,
            request.messages,
            request.shape.json_schema,
            request.keep,
            request.reject,
            request.sampling,
        ]
        key, wanted = hashlib.sha256(repr(asked).encode()).hexdigest(), IN_THE_ENGINE.intersection(self.rules)
        for line in self.saved.known[key]:
            reply = Reply(**line["reply"])
            if {one.rule for one in reply.adjustments} <= wanted <= set(line["rules"]):
                yield reply
                return
        backend = copy.copy(await named_backend(self.saved.model).resolved())
        backend.model = await self.info()
        reply = await complete(backend, request)
        self.saved.add(key, rules=sorted(wanted), reply=reply.model_dump())
        yield reply


@cache
def lines(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_text("utf-8").splitlines()]


def schema_of(folder: Path, quoted: bool) -> dict[str, Any]:
    schema = json.loads((folder / "schema.json").read_text("utf-8"))
    for node in subschemas(schema) if quoted else ():
        if {"integer", "number"} & set(types_of(node)) or node.get("format") == "date":
            node[VERBATIM] = True
    return schema


async def measure(folder: Path, backend: AdjustedBackend, args: argparse.Namespace) -> dict[str, Any]:
    examples, cases = lines(folder / "examples.jsonl"), lines(folder / "cases.jsonl")[: args.limit]
    if args.tune:
        examples, cases = examples[: -args.limit], examples[-args.limit :]
    started = time.process_time()
    rows = await aextract_many(
        [case["text"] for case in cases],
        schema_of(folder, args.quoted),
        llm=backend,
        examples=examples if args.examples else None,
        passages=args.passages,
        max_attempts=args.max_attempts,
        concurrency=args.concurrency,
    )
    seconds = time.process_time() - started
    same = loosely if args.loose else lambda data: data
    counts, samples, failed, read = Counts(), [], 0, 0
    for record, case in zip(rows.records(), cases, strict=True):
        value, expected = same(record["value"]), same(case["expected"])
        counts += sum(judge(value, expected, by_item=False)[1].values(), Counts())
        samples += confidence_samples(value, expected, record["confidence"], by_item=False)
        failed += record["error"] is not None
        read += sum(end - start for start, end in record["read"])
        if args.show:
            print(
                pointer.to_json(record["value"] or record["error"]), "\n    expected", pointer.to_json(case["expected"])
            )
    figures = counts.figures() | {"auroc": auroc(samples), "read": read / sum(len(case["text"]) for case in cases)}
    return {name: one and round(one, 3) for name, one in figures.items()} | {"failed": failed, "cpu": round(seconds)}


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("sets", nargs="+", type=Path)
    add("--model", required=True)
    add("--replies", type=Path, required=True)
    add("--on", nargs="*", choices=get_args(AdjustmentName), default=get_args(AdjustmentName), help="default: all")
    add("--off", nargs="*", choices=get_args(AdjustmentName), help="those to switch off in turn (default: each)")
    add("--limit", type=int, default=40)
    add("--examples", action="store_true")
    add("--tune", action="store_true", help="score the last examples, not the cases")
    add("--quoted", action="store_true", help="mark every number and date as quoted")
    add("--passages", action="store_true")
    add("--loose", action="store_true", help="compare strings without case, spaces or punctuation")
    add("--show", action="store_true", help="print each value")
    add("--max-attempts", type=int)
    add("--concurrency", type=int, default=32)
    args = parser.parse_args()
    saved = SavedReplies(args.model, args.replies)
    for folder in args.sets:
        for off in (None, *(args.on if args.off is None else args.off)):
            figures = await measure(folder, AdjustedBackend(saved, tuple(one for one in args.on if one != off)), args)
            print(folder.name, f"without {off}" if off else "as asked", json.dumps(figures), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
