"""A short timing of a loaded model's passes."""

import statistics
import time
from dataclasses import dataclass

from torch.nn.attention import sdpa_kernel

from workflows.engine.masks import Mask
from workflows.engine.model.attention import SDPA_BACKENDS
from workflows.engine.paged_runner import PagedRunner
from workflows.engine.query import Probe, Prompt, Query

_PROMPT_TOKENS = 512
_REQUESTS = 32
_STEPS = 7


@dataclass(frozen=True)
class Speeds:
    """In tokens a second."""

    reading: float
    writing_alone: float
    writing_together: float

    def __str__(self) -> str:
        return (
            f"reads {self.reading:,.0f} tokens a second, and writes {self.writing_alone:,.0f} for one request "
            f"and {self.writing_together:,.0f} for {_REQUESTS} together"
        )


def time_passes(runner: PagedRunner, no_grammar: Mask) -> Speeds:
    """The engine must be idle. Its cache is emptied."""
    size = min(_PROMPT_TOKENS, runner.capacity // 2)
    for _ in range(2):  # The first time pays for compiling.
        runner.reset()
        prompt = Prompt([at % 200 for at in range(size)])
        reading = _seconds(runner, prompt, [[]], no_grammar)
    writing = []
    for requests in (1, _REQUESTS):
        steps = ([[requests + at] * step for at in range(requests)] for step in range(1, _STEPS + 1))
        writing.append(requests / statistics.median(_seconds(runner, prompt, tails, no_grammar) for tails in steps))
    runner.reset()
    return Speeds(size / reading, *writing)


def _seconds(runner: PagedRunner, prompt: Prompt, tails: list[list[int]], mask: Mask) -> float:
    requests = [[Query(prompt, tail, [Probe(len(tail), best=1, mask=mask)])] for tail in tails]
    began = time.perf_counter()
    with sdpa_kernel(SDPA_BACKENDS):
        runner.run(requests[: runner.admit(requests)])()
    return time.perf_counter() - began
