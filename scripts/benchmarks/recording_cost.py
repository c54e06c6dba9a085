"""What recording adds to a batch: python scripts/benchmarks/recording_cost.py [--model NAME] [--seconds N]

Each round extracts four batches of fresh texts in the order off, on, on, off (or the reverse), so that a drift in the
machine's speed falls on both sides. A recorded batch's time includes writing all of it to a SQLite store.
With `--model scripted` replies cost nothing, which shows the recorder's own time for a row.
"""

import argparse
import random
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import count
from pathlib import Path
from typing import Any

from workflows.extract import extract_many
from workflows.llm import ScriptedLLM
from workflows.runs import Store, open_store, recording

FIELDS = "name, city, item, quantity:int"
EXAMPLES = [
    {
        "text": "Two lamps for Mina, please. She lives in Oslo.",
        "expected": {"name": "Mina", "city": "Oslo", "item": "lamps", "quantity": 2},
    },
    {
        "text": "This is Jon. My 4 chairs never came.",
        "expected": {"name": "Jon", "city": None, "item": "chairs", "quantity": 4},
    },
]


def texts(draw: random.Random) -> Iterator[str]:
    while True:
        name = draw.choice(["Ada", "Boris", "Chen", "Dara", "Emil", "Fatima", "Gus", "Hana"])
        city = draw.choice(["Lyon", "Chengdu", "Porto", "Austin", "Leeds", "Osaka"])
        item = draw.choice(["kettles", "notebooks", "blankets", "monitors", "cables"])
        order, quantity = draw.randrange(10_000, 99_999), draw.randrange(2, 40)
        yield f"Order {order}: hello, this is {name} from {city}. I asked for {quantity} {item} and none has arrived."


def timed(batch: list[str], store: Store | None, options: dict[str, Any]) -> tuple[float, float]:
    """Seconds on the clock, and of this process's CPU."""
    wall, cpu = time.perf_counter(), time.process_time()
    with nullcontext() if store is None else recording(store=store):
        extract_many(batch, FIELDS, examples=EXAMPLES, progress=False, **options)
    if store is not None:
        store.flush()
    return time.perf_counter() - wall, time.process_time() - cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="smollm2-135m")
    parser.add_argument("--rows", type=int, default=32, help="in a batch")
    parser.add_argument("--seconds", type=float, default=150, help="no round begins after this long")
    parser.add_argument("--min-confidence", type=float, default=0.5, help="rows under it are committed for review")
    args = parser.parse_args()
    scripted = ScriptedLLM(lambda _: '{"name": null, "city": null, "item": null, "quantity": 2}')
    options = {
        "llm": scripted if args.model == "scripted" else args.model,
        "min_confidence": args.min_confidence or None,
    }
    source = texts(random.Random(0))

    with tempfile.TemporaryDirectory() as folder:
        store = open_store(Path(folder) / "tenon.db")
        timed([next(source) for _ in range(args.rows)], store, options)  # Loads the model and creates the store.
        rounds, deadline = [], time.monotonic() + args.seconds
        for number in count():
            spent = {False: [0.0, 0.0], True: [0.0, 0.0]}
            for recorded in (False, True, True, False) if number % 2 else (True, False, False, True):
                times = timed([next(source) for _ in range(args.rows)], store if recorded else None, options)
                spent[recorded] = [total + more for total, more in zip(spent[recorded], times, strict=True)]
            rounds.append(spent)
            print(f"round {number + 1}, clock and CPU: off {spent[False]}, on {spent[True]}", flush=True)
            if time.monotonic() > deadline:
                break
        runs, queued = len(store.runs.summaries(limit=None)), sum(1 for _ in store.review.items())
        store.database.release_space()
        size = sum(file.stat().st_size for file in Path(folder).iterdir())

    rows = 2 * args.rows * len(rounds)
    print(f"{args.model}: {rows} rows each way; {runs} runs stored, {queued} queued, {size / runs:,.0f} bytes a run")
    for index, name in enumerate(["clock", "CPU"]):
        off, on = (sum(spent[recorded][index] for spent in rounds) for recorded in (False, True))
        shares = [spent[True][index] / spent[False][index] - 1 for spent in rounds]
        error = statistics.stdev(shares) / len(shares) ** 0.5 if len(shares) > 1 else float("nan")
        per_row = f"{off / rows * 1000:.1f} ms a row off, {on / rows * 1000:.1f} ms on"
        print(f"{name}: {per_row}: {on / off - 1:+.1%} (standard error {error:.1%})")


if __name__ == "__main__":
    main()
