"""Tenon beside its peers, on the same weights, texts and threads. Each contender runs alone, in its own process."""

import argparse
import json
import math
import multiprocessing
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import jsonschema
import torch

from speed import pinned
from speed.contender import Contender
from speed.llama_cpp import LlamaCpp
from speed.on_transformers import Outlines, PlainLoop
from speed.tenon import Tenon
from speed.work import Rounds, conversations, extraction, labelled_set
from workflows.core.scores import Counts, by_field, judge

CONTENDERS: dict[str, Callable[[Namespace], Contender]] = {
    "tenon": Tenon,
    "tenon-peer-prompt": lambda args: Tenon(args, own_prompt=False),
    "tenon-int8": lambda args: Tenon(args, "int8"),
    "tenon-bfloat16": lambda args: Tenon(args, "bfloat16"),
    "tenon-float32": lambda args: Tenon(args, "float32"),
    "llama.cpp-f16": lambda args: LlamaCpp(args, "F16"),
    "llama.cpp-q8_0": lambda args: LlamaCpp(args, "Q8_0"),
    "outlines": Outlines,
    "plain-loop": PlainLoop,
}
PINNED: dict[str, Callable[[Namespace], Contender]] = {
    "tenon": lambda args: pinned.PinnedTenon.of_shape(args.shape, fast_gpu=True),
    "tenon-plain-gpu": lambda args: pinned.PinnedTenon.of_shape(args.shape, fast_gpu=False),
    "generate-64": lambda args: pinned.Generate(args, 64),
    "generate-256": lambda args: pinned.Generate(args, 256),
}
WORK = ("one", "batch", "long", "agent", "many")
_COLUMNS = (
    *("contender", "work", "texts", "valid", "f1"),
    *("seconds_each", "cpu_seconds_each", "valid_a_second", "in_products", "peak_gb"),
)


def work_for(name: str, args: Namespace) -> Iterator[tuple[str, Rounds, Rounds]]:
    """Each kind of work: its name, a warm-up that pays for compiling and for the shared prompt, and what is timed."""
    count, alone = args.texts or (256 if args.shape else 64), args.alone
    size = 2 * (count + alone) + 10 * count
    short = pinned.bookings(size) if args.shape else labelled_set(args.data / "snips_restaurant", size)
    batch, single, spare = short[:count], short[count : count + alone], short[count + alone :]
    if args.shape:
        yield "one", [[task] for task in spare[:3]], [[task] for task in single]
        yield "batch", [spare[3 : 3 + count]], [batch]
        return
    slow = name == "plain-loop"  # It takes one text at a time whatever it is given, and has nothing to warm up.
    if not slow:
        yield "one", [spare[:1]], [[task] for task in single]
    warm = 0 if slow else 1
    yield "batch", [spare[1 : 1 + warm]], [batch[: args.plain] if slow else batch]
    long = labelled_set(args.data / "sroie_receipts", 2 if slow else args.long)
    yield "long", [[extraction(f"Receipt {n}", long[0].schema, None) for n in range(warm)]], [long]
    if name != "tenon-peer-prompt":  # In a conversation, everyone has the same prompt.
        yield "agent", conversations(warm, 1), conversations(1 if slow else 4, 2 if slow else args.turns)
    if name == "tenon":
        yield "many", [], [spare[-10 * count :]]


def measure(name: str, args: Namespace) -> list[dict[str, Any]]:
    torch.set_num_threads(args.threads)
    contender, results = (PINNED if args.shape else CONTENDERS)[name](args), []
    try:
        for work, warm_up, rounds in work_for(name, args):
            if work in args.work:
                for tasks in filter(None, warm_up):
                    contender.warm_up(tasks)
                results.append({"contender": name, "work": work, **figures(contender, rounds)})
                print(_line(results[-1][column] for column in _COLUMNS), flush=True)
                if args.out:
                    with args.out.open("a") as out:
                        print(json.dumps(results[-1]), file=out)
    finally:
        contender.close()
    return results


def figures(contender: Contender, rounds: Rounds) -> dict[str, Any]:
    before = contender.product_seconds
    cpu_before = contender.cpu_seconds()
    began = time.perf_counter()
    solved = [pair for tasks in rounds for pair in zip(tasks, contender.solve(tasks), strict=True)]
    seconds = time.perf_counter() - began
    cpu_seconds = contender.cpu_seconds() - cpu_before
    checked = [
        (one, value if jsonschema.Draft202012Validator(one.schema).is_valid(value) else None) for one, value in solved
    ]
    valid = sum(value is not None for _, value in checked)
    counts = sum(by_field(judge(value, task.expected)[1] for task, value in checked).values(), Counts())
    return {
        "texts": len(solved),
        "valid": valid,
        "f1": counts.figures()["f1"],
        "seconds_each": seconds / len(solved),
        "cpu_seconds_each": cpu_seconds / len(solved),
        "valid_a_second": valid / seconds,
        "in_products": None if before is None else (contender.product_seconds - before) / seconds,
        "peak_gb": (torch.cuda.max_memory_allocated() if torch.cuda.is_initialized() else contender.peak_bytes())
        / 2**30,
    }


def _line(cells: Any) -> str:
    shown = ("-" if cell is None else f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    return f"| {' | '.join(shown)} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("--model", default="smollm2-360m")
    parser.add_argument("--data", type=Path, help="a folder with the sets snips_restaurant and sroie_receipts")
    parser.add_argument("--shape", choices=pinned.SHAPES, help="instead of --data: random weights and pinned answers")
    parser.add_argument("--only", nargs="+", choices=[*CONTENDERS, *PINNED], metavar="CONTENDER")
    parser.add_argument("--work", nargs="+", choices=WORK, default=WORK)
    parser.add_argument("--texts", type=int, help="in a batch: 64, or 256 with --shape")
    parser.add_argument("--alone", type=int, default=6, help="texts that are run one at a time")
    parser.add_argument("--long", type=int, default=8, help="long texts")
    parser.add_argument("--turns", type=int, default=6, help="of each of four conversations")
    parser.add_argument("--plain", type=int, default=8, help="texts of the batch that the plain loop takes")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--repeats", type=int, default=1, help="of all the contenders; their fastest runs are compared")
    parser.add_argument("--outlines-batch", type=int, default=32)
    parser.add_argument("--slots", type=int, default=32, help="llama.cpp's parallel slots")
    parser.add_argument("--llama-flags", default="-fa off", help="more flags for llama-server (default: -fa off)")
    parser.add_argument("--out", type=Path, help="a JSONL file that gets each result as it comes")
    args = parser.parse_args()
    if bool(args.data) == bool(args.shape):
        parser.error("give either --data or --shape")
    known = [name for name in (PINNED if args.shape else CONTENDERS) if "gpu" not in name or torch.cuda.is_available()]
    if unknown := set(args.only or ()) - set(known):
        parser.error(f"{', '.join(sorted(unknown))} cannot run here; these can: {', '.join(known)}")

    print(_line(_COLUMNS), _line(["---"] * len(_COLUMNS)), sep="\n", flush=True)
    fastest: dict[tuple[str, str], float] = {}
    for name in (args.only or known) * args.repeats:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            for result in process.submit(measure, name, args).result():
                key = (name, result["work"])
                fastest[key] = min(result["seconds_each"], fastest.get(key, math.inf))
    print()
    peers = {key: seconds for key, seconds in fastest.items() if not key[0].startswith("tenon")}
    for (name, work), ours in fastest.items():
        ratios = [f"{seconds / ours:.1f} times {peer}" for (peer, same), seconds in peers.items() if same == work]
        if ratios and name.startswith("tenon"):
            print(f"{name}, {work}, texts a second: {', '.join(ratios)}")
