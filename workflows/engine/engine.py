"""The engine: one thread for each model, which runs passes for every live request."""

import asyncio
import atexit
import threading
import time
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any

from workflows.core.clock import waiting
from workflows.core.errors import ModelError
from workflows.engine.paged_runner import Runner
from workflows.engine.scheduler import FINISHED, STARTED, EngineRequest, Program, step


class Engine:
    stall_seconds = 600.0
    """Callers fail when one pass takes longer than this."""
    idle_seconds = 10.0

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self._wake = threading.Condition()
        self._requests: list[EngineRequest] = []
        self._thread: threading.Thread | None = None
        self._pass_began: float | None = None
        self._closing = False

    async def run(self, program: Program) -> AsyncGenerator[Any, None]:
        """What the program sends, then what it returns. Closing this takes the request out of the next pass."""
        request = EngineRequest(program)
        self._submit(request)
        try:
            with waiting():
                item = await self._receive(request)
            while item is not FINISHED:
                if isinstance(item, BaseException):
                    raise item
                if item is not STARTED:
                    yield item
                item = await self._receive(request)
        finally:
            request.finished = True

    def pass_cost(self) -> float:
        """One request's share of what a pass costs however small it is, counted in tokens."""
        return self.runner.free_tokens / max(len(self._requests), 1)

    async def _receive(self, request: EngineRequest) -> Any:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(self.stall_seconds / 10):
                    return await request.output.get()
            if (began := self._pass_began) is not None and time.monotonic() - began > self.stall_seconds:
                raise ModelError(f"The engine has made no progress for {self.stall_seconds:g} s. Restart the process.")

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
                step(self.runner, requests)
            except BaseException as error:  # Rust's panics are not Exceptions, and no caller may be left waiting.
                self.runner.reset()
                for request in requests:
                    request.fail(error)
            self._pass_began = None

    def _live_requests(self) -> list[EngineRequest]:
        """An idle thread ends, so that it does not keep an unused model in memory."""
        with self._wake:
            self._requests = [request for request in self._requests if not request.finished]
            if self._wake.wait_for(lambda: self._requests or self._closing, self.idle_seconds) and not self._closing:
                return self._requests[: self.runner.max_requests]
            self._thread = None
            atexit.unregister(self.close)
            return []
