"""The engine: one thread for each model, which runs passes for every live request."""

import asyncio
import atexit
import threading
import time
from collections import defaultdict
from collections.abc import AsyncGenerator
from typing import Any

from workflows.core.clock import waiting
from workflows.core.errors import ModelError
from workflows.engine.paged_runner import Runner
from workflows.engine.scheduler import FINISHED, STARTED, EngineRequest, Program, Scheduler

_PIECES_A_STEP = 12


class Engine:
    stall_seconds = 600.0
    """Callers fail when one pass takes longer than this."""
    idle_seconds = 10.0

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self._scheduler = Scheduler()
        self._wake = threading.Condition()
        self._requests: list[EngineRequest] = []
        self._thread: threading.Thread | None = None
        self._pass_began: float | None = None
        self._closing = False

    async def run(self, program: Program) -> AsyncGenerator[Any, None]:
        """What the program sends, then what it returns. Closing this takes the request out of the next pass."""
        request = EngineRequest(program)
        self._submit(request)
        self._watch(request)
        try:
            with waiting():
                item = await request.output.get()
            while item is not FINISHED:
                if isinstance(item, BaseException):
                    raise item
                if item is not STARTED:
                    yield item
                item = await request.output.get()
        finally:
            request.finished = True
            if request.watchdog:
                request.watchdog.cancel()

    def pass_cost(self) -> float:
        """One request's share of what a pass costs however small it is, counted in tokens."""
        return self.runner.cost_model.share(max(len(self._requests), 1))

    def stream_interval(self) -> int:
        """The fewest tokens in a piece of a reply. Callers handle each piece while they hold the GIL."""
        return 1 + len(self._requests) // _PIECES_A_STEP

    def _watch(self, request: EngineRequest) -> None:
        """It runs on the caller's loop, because a stalled thread can report nothing."""
        if (began := self._pass_began) is not None and time.monotonic() - began > self.stall_seconds:
            stalled = f"The engine has made no progress for {self.stall_seconds:g} s. Restart the process."
            request.output.put_nowait(ModelError(stalled))
        else:
            request.watchdog = request.loop.call_later(self.stall_seconds / 10, self._watch, request)

    def _submit(self, request: EngineRequest) -> None:
        with self._wake:
            self._requests.append(request)
            self._wake.notify()
            if self._thread is None or not self._thread.is_alive():
                self._thread = threading.Thread(target=self._loop, name="tenon-engine", daemon=True)
                self._thread.start()
                atexit.register(self.close)

    def close(self) -> None:
        """A thread that is inside torch when the interpreter ends aborts the process."""
        with self._wake:
            self._closing, thread = True, self._thread
            self._wake.notify()
        if thread is not None:
            thread.join(10)

    def _loop(self) -> None:
        while requests := self._live_requests():
            self._pass_began = time.monotonic()
            try:
                self._scheduler.step(self.runner, requests)
            except BaseException as error:  # Rust's panics are not Exceptions, and no caller may be left waiting.
                self.runner.reset()
                self._scheduler.running = None
                for request in requests[: self.runner.max_requests]:
                    request.fail(error)
            _hand_over(requests)
            self._pass_began = None

    def _live_requests(self) -> list[EngineRequest]:
        """An idle thread ends, so that it does not keep an unused model in memory."""
        with self._wake:
            self._requests = [request for request in self._requests if not request.finished]
            if self._wake.wait_for(lambda: self._requests or self._closing, self.idle_seconds) and not self._closing:
                return self._requests.copy()
            self._thread = None
            self._scheduler.running = None
            atexit.unregister(self.close)
            return []


def _hand_over(requests: list[EngineRequest]) -> None:
    """Waking a loop is a system call, so each is woken once a step."""
    by_loop: dict[asyncio.AbstractEventLoop, list[tuple[EngineRequest, list[Any]]]] = defaultdict(list)
    for request in requests:
        if request.unsent:
            by_loop[request.loop].append((request, request.unsent.copy()))
            request.unsent.clear()
    for loop, deliveries in by_loop.items():
        try:
            loop.call_soon_threadsafe(_deliver, deliveries)
        except RuntimeError:  # The callers' loop has closed.
            for request, _ in deliveries:
                request.finished = True


def _deliver(deliveries: list[tuple[EngineRequest, list[Any]]]) -> None:
    for request, items in deliveries:
        for item in items:
            request.output.put_nowait(item)
