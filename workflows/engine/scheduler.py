"""Which requests go into the next pass, and what happens to them when a pass fails."""

import asyncio
from collections.abc import Callable
from typing import Any

from torch.nn.attention import sdpa_kernel

from workflows.core.errors import ModelError, TenonError, one_line
from workflows.engine.model.attention import SDPA_BACKENDS
from workflows.engine.model.placement import is_out_of_memory
from workflows.engine.paged_runner import Answers, Runner
from workflows.engine.query import Decoding, Query

Program = Callable[[Callable[[Any], None]], Decoding[Any]]
"""Given a function that sends items to the caller, the code that decodes one request."""

STARTED, FINISHED = object(), object()
_SMALLEST_PASS = 16


class EngineRequest:
    def __init__(self, program: Program) -> None:
        self.loop = asyncio.get_running_loop()
        self.output: asyncio.Queue[Any] = asyncio.Queue()
        self.decoder = program(self.send)
        self.queries: list[Query] = []
        self.started = self.finished = False
        self.isolated = False
        """It was in a pass that failed, and runs alone until a pass of its own succeeds or fails."""

    def send(self, item: Any) -> None:
        try:
            self.loop.call_soon_threadsafe(self.output.put_nowait, item)
        except RuntimeError:  # The caller's loop has closed.
            self.finished = True

    def advance(self, answers: Answers | None) -> None:
        try:
            self.queries = next(self.decoder) if answers is None else self.decoder.send(answers)
        except StopIteration as stop:
            self.send(stop.value)
            self._finish(FINISHED)
        except Exception as error:
            self.fail(error)

    def fail(self, error: BaseException) -> None:
        if not isinstance(error, TenonError):
            advice = " Use a smaller model or a lower cache_gb." if is_out_of_memory(error) else ""
            problem = "ran out of memory" if advice else "failed"
            cause, error = error, ModelError(f"The model {problem}: {one_line(error)}.{advice}")
            error.__cause__ = cause
        self._finish(error)

    def _finish(self, last: Any) -> None:
        self.finished = True
        self.send(last)


def step(runner: Runner, requests: list[EngineRequest]) -> None:
    """Schedule a batch, run one pass, and give each request its answers."""
    if not (batch := _schedule(runner, requests)):
        return
    try:
        with sdpa_kernel(SDPA_BACKENDS):
            results = runner.run([request.queries for request in batch])
    except Exception as error:
        _recover(runner, batch, error)
        return
    for request, answers in zip(batch, results, strict=True):
        if answers is not None:
            if not request.started:
                request.send(STARTED)
            request.started, request.isolated = True, False
            request.advance(answers)


def _schedule(runner: Runner, requests: list[EngineRequest]) -> list[EngineRequest]:
    for request in requests:
        if not request.queries:
            request.advance(None)
    live = [request for request in requests if not request.finished]
    live = [request for request in live if request.isolated][:1] or live
    return live[: runner.admit([request.queries for request in live])]


def _recover(runner: Runner, batch: list[EngineRequest], error: Exception) -> None:
    runner.reset()
    if is_out_of_memory(error) and runner.max_batch_tokens > _SMALLEST_PASS:
        runner.max_batch_tokens //= 2
        runner.max_requests = max(runner.max_requests // 2, 1)
    elif len(batch) == 1:
        batch[0].fail(error)
    else:
        for request in batch:
            request.isolated = True
