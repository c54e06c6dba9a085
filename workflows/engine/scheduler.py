"""Which requests go into the next pass, and what happens to them when a pass fails."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch.nn.attention import sdpa_kernel

from workflows.core.errors import ModelError, TenonError, one_line
from workflows.engine.masks import Mask, start_masks
from workflows.engine.model.attention import SDPA_BACKENDS
from workflows.engine.model.placement import is_out_of_memory
from workflows.engine.paged_runner import Answers, Collect, Runner
from workflows.engine.query import Decoding, Query

Program = Callable[[Callable[[Any], None]], Decoding[Any]]
"""Given a function that sends items to the caller, the code that decodes one request."""

STARTED, FINISHED = object(), object()
_SMALLEST_PASS = 16
_MASKS_AT_ONCE = 16
_FIRST_PATIENCE = 32  # Good passes after which a pass that shrank doubles again.
_MOST_PATIENCE = 2048


class EngineRequest:
    def __init__(self, program: Program) -> None:
        self.loop = asyncio.get_running_loop()
        self.output: asyncio.Queue[Any] = asyncio.Queue()
        self.unsent: list[Any] = []
        """Items for `output`. The engine's thread hands over those of all requests at once."""
        self.send = self.unsent.append
        self.watchdog: asyncio.TimerHandle | None = None
        self.decoder = program(self.send)
        self.queries: list[Query] = []
        self.started = self.finished = False
        self.isolated = False
        """It was in a pass that failed, and runs alone until a pass of its own succeeds or fails."""

    def advance(self, answers: Answers | None) -> None:
        try:
            self.queries = next(self.decoder) if answers is None else self.decoder.send(answers)
        except StopIteration as stop:
            self.send(stop.value)
            self._finish(FINISHED)
        except Exception as error:
            self.fail(error)

    def masks(self) -> list[Mask]:
        queries = [] if self.finished else self.queries
        return [probe.mask for query in queries for probe in query.probes if probe.mask]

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


@dataclass
class _Pass:
    batch: list[EngineRequest]
    collect: Collect


class Scheduler:
    """On a GPU, a large batch takes turns in two halves: the host decodes one while the device computes the other."""

    def __init__(self) -> None:
        self.running: _Pass | None = None
        self._larger_limits: list[tuple[int, int]] = []
        self._good_passes = 0
        self._patience = _FIRST_PATIENCE
        self._has_grown = False

    def step(self, runner: Runner, requests: list[EngineRequest]) -> None:
        """Start a pass, and give the requests of a finished pass their answers."""
        admitted = self._admit(runner, requests[: runner.max_requests])
        earlier = self.running
        busy = set(earlier.batch if earlier else ())
        batch = [request for request in admitted if request not in busy]
        # In a smaller batch, reading the weights twice would cost more than the host's work does.
        takes_turns = runner.is_asynchronous and len(admitted) >= runner.cost_model.free_tokens
        if takes_turns:
            batch = batch[: (len(admitted) + 1) // 2]
        started = self._start(runner, batch) if batch else None
        self.running = started if takes_turns else None
        if earlier:
            self._finish(runner, earlier)
        if started and not takes_turns:
            self._finish(runner, started)

    def _admit(self, runner: Runner, requests: list[EngineRequest]) -> list[EngineRequest]:
        for request in requests:
            if not request.queries:
                request.advance(None)
        live = [request for request in requests if not request.finished]
        live = [request for request in live if request.isolated][:1] or live
        return live[: runner.admit([request.queries for request in live])]

    def _start(self, runner: Runner, batch: list[EngineRequest]) -> _Pass | None:
        try:
            with sdpa_kernel(SDPA_BACKENDS):
                return _Pass(batch, runner.run([request.queries for request in batch]))
        except Exception as error:
            self._recover(runner, batch, error)
            return None

    def _finish(self, runner: Runner, done: _Pass) -> None:
        try:
            results = done.collect()
        except Exception as error:
            self._recover(runner, done.batch, error)
            return
        self._grow(runner)
        masks: list[Mask] = []
        for request, answers in zip(done.batch, results, strict=True):
            if answers is not None and not request.finished:
                if not request.started:
                    request.send(STARTED)
                request.started = True
                request.isolated = False
                request.advance(answers)
                masks += request.masks()
            if len(masks) >= _MASKS_AT_ONCE:  # Other cores compute them while this thread decodes further requests.
                start_masks(masks)
                masks = []

    def _recover(self, runner: Runner, batch: list[EngineRequest], error: Exception) -> None:
        runner.reset()
        if is_out_of_memory(error) and runner.max_batch_tokens > _SMALLEST_PASS:
            self._shrink(runner)
        elif len(batch) == 1:
            batch[0].fail(error)
        else:
            for request in batch:
                request.isolated = True

    def _shrink(self, runner: Runner) -> None:
        self._larger_limits.append((runner.max_batch_tokens, runner.max_requests))
        runner.max_batch_tokens //= 2
        runner.max_requests = max(runner.max_requests // 2, 1)
        if self._has_grown:  # The shortage lasts, and every failure empties the cache.
            self._patience = min(2 * self._patience, _MOST_PATIENCE)
        self._has_grown = False
        self._good_passes = 0

    def _grow(self, runner: Runner) -> None:
        self._good_passes += 1
        if self._larger_limits and self._good_passes >= self._patience:
            runner.max_batch_tokens, runner.max_requests = self._larger_limits.pop()
            self._has_grown = True
            self._good_passes = 0
