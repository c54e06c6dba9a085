"""What learning gives and costs: python scripts/benchmarks/learning.py SET... --models FOLDER [--plain]

Each set's examples train a model with the defaults, unless FOLDER has it already, and its cases score it. Times are CPU
seconds, so run it with OMP_NUM_THREADS=1. The time to learn is the whole of `learn`, with its cross-validation.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

from workflows.core.scores import Counts, auroc, by_field, confidence_samples, judge, loosely
from workflows.extract import extract, extract_many
from workflows.learn import learn
from workflows.shape.outline import VERBATIM, subschemas, types_of

PLAIN_ENCODER, TIMED = "google-bert/bert-base-multilingual-cased", 12


def lines(file: Path) -> list[Any]:
    return [json.loads(line) for line in file.read_bytes().splitlines()]


def schema_of(folder: Path) -> Any:
    """With its numbers and dates quoted."""
    schema = json.loads((folder / "schema.json").read_bytes())
    for node in subschemas(schema):
        if {"integer", "number"} & set(types_of(node)) or node.get("format") == "date":
            node[VERBATIM] = True
    return schema


def seconds_each(work: Any, texts: list[str]) -> float:
    work(texts[0])
    began = time.process_time()
    for text in texts:
        work(text)
    return (time.process_time() - began) / len(texts)


@torch.no_grad()
def plain_seconds(texts: list[str]) -> float:
    """The forward pass of a token classifier in transformers, with its default precision, one text at a time."""
    tokenizer = AutoTokenizer.from_pretrained(PLAIN_ENCODER)
    model = AutoModelForTokenClassification.from_pretrained(PLAIN_ENCODER).eval()
    return seconds_each(lambda text: model(**tokenizer(text, truncation=True, return_tensors="pt")), texts)


def measure(folder: Path, out: Path, args: argparse.Namespace) -> dict[str, Any]:
    figures: dict[str, Any] = {"set": folder.name}
    if not out.exists():
        began = time.process_time()
        report = learn(folder / "examples.jsonl", schema_of(folder), method=args.method, llm=args.model, out=out)
        figures |= {"learn_seconds": time.process_time() - began, **report.model_dump(include={"method", "base"})}
        figures |= {"cross_validated": report.candidates, "advice": report.advice}
    texts, expected = zip(*((one["text"], one["expected"]) for one in lines(folder / "cases.jsonl")), strict=True)
    extract(texts[0], llm=out)
    began = time.process_time()
    rows = extract_many(texts, llm=out)
    figures["seconds_a_text"] = (time.process_time() - began) / len(texts)
    same = loosely if folder.parent.name == "documents" else lambda value: value
    cases = [(same(row.value), same(wanted), row.confidence) for row, wanted in zip(rows, expected, strict=True)]
    for name, by_item in (("f1", False), ("f1_by_item", True)):
        counts = by_field(judge(value, wanted, by_item=by_item)[1] for value, wanted, _ in cases)
        figures[name] = sum(counts.values(), Counts()).figures()["f1"]
    figures["auroc"] = auroc(sample for case in cases for sample in confidence_samples(*case))
    if args.plain:
        figures["seconds_alone"] = seconds_each(lambda text: extract(text, llm=out), list(texts[:TIMED]))
        figures["plain_seconds"] = plain_seconds(list(texts[:TIMED]))
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--models", type=Path, required=True)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--model")
    parser.add_argument("--plain", action="store_true", help="also time single texts, beside a plain encoder")
    args = parser.parse_args()
    for folder in args.sets:
        print(json.dumps(measure(folder, args.models / folder.name, args)), flush=True)


if __name__ == "__main__":
    main()
