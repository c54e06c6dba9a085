"""F1 against the number of labels, chosen and random: python scripts/benchmarks/labelling.py SET...

For each seed, half of a set's cases are kept for scoring. Its examples and the other half are the pool, whose labels
stay hidden until a text is picked. Each round picks as `python -m workflows.label` does, and learns from all so far.
"""

import argparse
import json
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from tqdm import tqdm

from workflows.batch.item import Item
from workflows.core.sync import run_sync
from workflows.evaluate import evaluate
from workflows.extract import StructuredOutputWorkflow
from workflows.label.picking import CANDIDATES_PER_TEXT, Picker
from workflows.learn import learn
from workflows.learn.selection import TextPool


def lines(file: Path) -> list[Any]:
    return [json.loads(line) for line in file.read_bytes().splitlines()]


def next_round(pool: list[Any], labelled: list[Any], model: Path | None, count: int) -> list[Any]:
    if model is None:  # By variety, which needs no model.
        return [pool[at] for at in list(TextPool(one["text"] for one in pool).choose())[:count]]
    workflow = StructuredOutputWorkflow(llm=model)
    picker = Picker(workflow, count, CANDIDATES_PER_TEXT * count, False, 32, lambda total: tqdm(disable=True))
    items = [Item(at, one["text"]) for at, one in enumerate(pool)]
    return [pool[item.id] for item, _ in run_sync(picker.pick(items, [one["text"] for one in labelled]))]


def curve(folder: Path, seed: int, is_chosen: bool, args: argparse.Namespace) -> Iterator[float]:
    dice, schema = random.Random(seed), json.loads((folder / "schema.json").read_bytes())
    dice.shuffle(cases := lines(folder / "cases.jsonl"))
    dice.shuffle(pool := lines(folder / "examples.jsonl") + cases[len(cases) // 2 :])
    labelled, model = [], None
    with tempfile.TemporaryDirectory() as scratch:
        for count in range(args.step, args.labels + 1, args.step):
            labelled = labelled + next_round(pool, labelled, model, args.step) if is_chosen else pool[:count]
            # Two folds are the quickest. The final model learns from every label all the same.
            learn(labelled, schema, method=args.method, hold_back=0.5, out=(model := Path(scratch, str(count))))
            yield evaluate(cases[: len(cases) // 2], schema, llm=model, progress=False).f1 or 0.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--method", default="crf")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--step", type=int, default=20, help="labels in each round")
    parser.add_argument("--labels", type=int, default=100)
    args = parser.parse_args()
    for folder in args.sets:
        for name in ("random", "chosen"):
            curves = [
                [round(f1, 3) for f1 in curve(folder, seed, name == "chosen", args)] for seed in range(args.seeds)
            ]
            means = [round(fmean(point), 3) for point in zip(*curves, strict=True)]
            print(json.dumps({"set": folder.name, "labels": name, "f1": means, "seeds": curves}), flush=True)


if __name__ == "__main__":
    main()
