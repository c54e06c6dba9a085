"""The host's share of a decoding step on a GPU, timed with no GPU.

The vocabulary is Qwen2.5's, the grammars are real, and the replies are pinned. Requests go through the real backend,
scheduler, page tables and masks. Only the network is missing: it does no arithmetic, and takes no time.
"""

import argparse
import gc
import itertools
import json
import random
import statistics
import sys
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np
import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from speed.pinned import PinnedTenon, bookings
from speed.work import Task
from tests.engine.published import qwen_tokenizer
from workflows.engine.engine import Engine
from workflows.engine.gpu.fast_path import FastPath
from workflows.engine.instances import LoadedModel
from workflows.engine.model import logprobs
from workflows.engine.paged_runner import PagedRunner
from workflows.engine.tokenizer import ChatTokenizer

SIZES = ("32x200", "64x200", "128x200", "256x200", "32x2000")
_LOGITS = 152_064
_FILLER = "please note that our party may arrive later than planned because the train from the coast is often slow"


class EmptyNetwork:
    """Qwen2.5-7B's shape. Its tensors have no data, so the runner takes a GPU's settings."""

    device = torch.device("meta")
    config = SimpleNamespace(vocab_size=_LOGITS, num_attention_heads=28, num_key_value_heads=4)

    def states(self, tokens: torch.Tensor, positions: torch.Tensor, attention: Any) -> torch.Tensor:
        return torch.empty(len(tokens), 8, device=self.device)

    def logits(self, states: torch.Tensor) -> torch.Tensor:
        return torch.empty(len(states), _LOGITS, device=self.device)


def no_selection(logits: torch.Tensor, named: Any, rows: Any, masks: Any, count: int) -> torch.Tensor:
    """Stands for the device's work on the logits."""
    return torch.from_numpy(np.zeros(1 + len(named) + 2 * count * len(rows), np.float32))


def padded(tasks: list[Task], own_tokens: int, seed: int) -> list[Task]:
    chance = random.Random(seed)
    for task in tasks:
        task.text += ". " + " ".join(chance.choices(_FILLER.split(), k=own_tokens - 25))
        task.messages[-1]["content"] = task.text
    return tasks


def measure(tokenizer: ChatTokenizer, requests: int, own_tokens: int, plain: bool) -> dict[str, float]:
    """Milliseconds for a step, which is one turn of every request, from the passes in which all are decoding."""
    runner = PagedRunner(EmptyNetwork(), 2**19)
    runner.cost_model.record = lambda *_: None  # This device's times say nothing about a real one.
    runner.max_batch_tokens = 2**20  # So that all the prompts are read at once, and all the requests decode together.
    if not plain:
        runner.fast_path = FastPath(runner.network, runner.kv_cache)
    engine = Engine(runner)
    tenon = PinnedTenon(LoadedModel(engine, tokenizer, 32768))
    marks = []
    run = runner.run
    live_requests = engine._live_requests

    def when_all_have_come() -> list[Any]:
        if not marks:
            while len(engine._requests) < requests:
                time.sleep(0.01)
            gc.collect()  # Or setting up would set off a collection of every imported module in a timed step.
        return live_requests()

    def marked(batch: list[Any]) -> Any:
        is_full = len(engine._requests) == requests and all(queries[0].prompt.computed for queries in batch)
        marks.append((time.perf_counter(), time.process_time(), len(batch) if is_full else 0))
        return run(batch)

    runner.run = marked
    engine._live_requests = when_all_have_come
    tasks = padded(bookings(requests), own_tokens, seed=requests)
    if tenon.solve(tasks) != [task.expected for task in tasks]:
        raise SystemExit("The replies are not the pinned ones.")
    engine.close()
    timed = [(first, second) for first, second in itertools.pairwise(marks) if first[2] and second[2]]
    steps = sum(first[2] for first, _ in timed) / requests
    return {
        "wall_ms": 1000 * sum(second[0] - first[0] for first, second in timed) / steps,
        "cpu_ms": 1000 * sum(second[1] - first[1] for first, second in timed) / steps,
        "steps": steps,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=SIZES, help="requests x each request's own tokens")
    parser.add_argument("--plain", action="store_true", help="the path that a GPU takes if the fast one fails")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    qwen = qwen_tokenizer()
    tokenizer = ChatTokenizer(qwen, _LOGITS, [qwen.eos_token_id])
    for size in args.sizes:
        requests, own_tokens = map(int, size.split("x"))
        with mock.patch.object(logprobs, "_select", no_selection):
            measure(tokenizer, requests, own_tokens, args.plain)  # It fills the cache of pinned tokens.
            runs = [measure(tokenizer, requests, own_tokens, args.plain) for _ in range(args.repeats)]
        medians = {name: round(statistics.median(one[name] for one in runs), 1) for name in runs[0]}
        print(json.dumps({"size": size, **medians}), flush=True)


if __name__ == "__main__":
    main()
