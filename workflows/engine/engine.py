"""The engine: one thread for each model, which runs passes for every live request."""

import asyncio
import atexit
import threading
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from typing import Any

import torch

from workflows.core.clock import waiting
from workflows.core.errors import ModelError, TenonError, one_line
from workflows.engine.paged_runner import Answers, Runner
from workflows.engine.query import Decoding, Query

Program = Callable[[Callable[[Any], None]], Decoding[Any]]
"""Given a function that sends items to the caller, the code that decodes one request."""

_STARTED, _FINISHED = object(), object()
_SMALLEST_PASS = 16


class _Job:
    def __init__(self, program: Program) -> None:
        self.loop = asyncio.get_running_loop()
        self.outbox: asyncio.Queue[Any] = asyncio.Queue()
        self.decoder = program(self.send)
        self.queries: list[Query] = []
        self.started = self.over = False
        self.suspect = False
        """It was in a pass that failed, and runs alone until it is cleared or blamed."""

    def send(self, item: Any) -> None:
        try:
            self.loop.call_soon_threadsafe(self.outbox.put_nowait, item)
        except RuntimeError:  # The caller's loop has closed.
            self.over = True

    def advance(self, answers: Answers | None) -> None:
        try:
            self.queries = next(self.decoder) if answers is None else self.decoder.send(answers)
        except StopIteration as stop:
            self.send(stop.value)
            self.end(_FINISHED)
        except Exception as error:
            self.fail(error)

    def fail(self, error: BaseException) -> None:
        if not isinstance(error, TenonError):
            advice = " Use a smaller model or a lower cache_gb." if is_out_of_memory(error) else ""
            problem = "ran out of memory" if advice else "failed"
            cause, error = error, ModelError(f"The model {problem}: {one_line(error)}.{advice}")
            error.__cause__ = cause
        self.end(error)

    def end(self, last: Any) -> None:
        self.over = True
        self.send(last)


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA has a class for it; the CPU's and MPS's allocators raise RuntimeError."""
    phrases = ("out of memory", "allocate memory")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(one in str(error) for one in phrases)


class Engine:
    stall_seconds = 600.0
    """Callers fail when one pass takes longer than this."""
    idle_seconds = 10.0

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self._wake = threading.Condition()
        self._jobs: list[_Job] = []
        self._thread: threading.Thread | None = None
        self._pass_began: float | None = None
        self._closing = False

    async def run(self, program: Program) -> AsyncGenerator[Any, None]:
        """What the program sends, then what it returns. Closing this takes the request out of the next pass."""
        job = _Job(program)
        self._submit(job)
        try:
            with waiting():
                item = await self._receive(job)
            while item is not _FINISHED:
                if isinstance(item, BaseException):
                    raise item
                if item is not _STARTED:
                    yield item
                item = await self._receive(job)
        finally:
            job.over = True

    def pass_cost(self) -> float:
        """One request's share of what a pass costs however small it is, counted in tokens."""
        return self.runner.free_tokens / max(len(self._jobs), 1)

    async def _receive(self, job: _Job) -> Any:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(self.stall_seconds / 10):
                    return await job.outbox.get()
            if (began := self._pass_began) is not None and time.monotonic() - began > self.stall_seconds:
                raise ModelError(f"The engine has made no progress for {self.stall_seconds:g} s. Restart the process.")

    def _submit(self, job: _Job) -> None:
        with self._wake:
            self._jobs.append(job)
            self._wake.notify()
            if self._thread is None or not self._thread.is_alive():
                self._thread = threading.Thread(target=self._serve, name="tenon-engine", daemon=True)
                self._thread.start()
                atexit.register(self.close)

    def close(self) -> None:
        """A thread that is inside torch when the interpreter ends aborts the process."""
        with self._wake:
            self._closing, thread = True, self._thread
            self._wake.notify()
        if thread is not None:
            thread.join(10)

    def _serve(self) -> None:
        while jobs := self._live_jobs():
            self._pass_began = time.monotonic()
            try:
                self._pass(jobs)
            except BaseException as error:  # Rust's panics are not Exceptions, and no caller may be left waiting.
                self.runner.reset()
                for job in jobs:
                    job.fail(error)
            self._pass_began = None

    def _live_jobs(self) -> list[_Job]:
        """An idle thread ends, so that it does not keep an unused model in memory."""
        with self._wake:
            self._jobs = [job for job in self._jobs if not job.over]
            if self._wake.wait_for(lambda: self._jobs or self._closing, self.idle_seconds) and not self._closing:
                return self._jobs[: self.runner.max_requests]
            self._thread = None
            atexit.unregister(self.close)
            return []

    def _pass(self, jobs: list[_Job]) -> None:
        for job in jobs:
            if not job.queries:
                job.advance(None)
        jobs = [job for job in jobs if not job.over]
        if not (jobs := [job for job in jobs if job.suspect][:1] or jobs):
            return
        jobs = jobs[: self.runner.admit([job.queries for job in jobs])]
        try:
            results = self.runner.run([job.queries for job in jobs])
        except Exception as error:
            self._recover(jobs, error)
            return
        for job, answers in zip(jobs, results, strict=True):
            if answers is not None:
                if not job.started:
                    job.send(_STARTED)
                job.started, job.suspect = True, False
                job.advance(answers)

    def _recover(self, jobs: list[_Job], error: Exception) -> None:
        self.runner.reset()
        if is_out_of_memory(error) and self.runner.pass_tokens > _SMALLEST_PASS:
            self.runner.pass_tokens //= 2
            self.runner.max_requests = max(self.runner.max_requests // 2, 1)
        elif len(jobs) == 1:
            jobs[0].fail(error)
        else:
            for job in jobs:
                job.suspect = True
