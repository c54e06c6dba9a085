"""A recorded run in the place of the model and of the world outside."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from typing import Any, TypeVar

from workflows.core.errors import ModelError, TenonError
from workflows.core.trace import ActionRecord, ModelCall
from workflows.llm.backend import Delta, ModelInfo, Reply, Request
from workflows.runs.calls import call_for, recorded_reply
from workflows.runs.plain import plain, recorded_exception
from workflows.runs.run_record import RunRecord
from workflows.runs.text import brief

T = TypeVar("T")

_SECONDS_TO_KEEP_ORDER = 1.0


class NotRecordedError(TenonError):
    """The replay asks for something that the record does not hold."""


class RecordedBackend:
    """A Backend that also answers for `perform`. What is left in `calls` and `actions` was never asked for."""

    def __init__(self, run: RunRecord) -> None:
        self.calls = list(run.model_calls())
        self.actions = [action for step in run.steps for action in step.actions]
        self.answered: list[tuple[ModelCall, ModelCall]] = []
        """Each request, with the recorded call that answered it."""
        self.missing: list[str] = []
        self._models = [ModelInfo.model_validate(info) for info in run.models]
        self._recorded_calls = len(self.calls)
        ends: list[ModelCall | ActionRecord] = [*self.calls, *self.actions]
        self._order = _Order(sorted(ends, key=lambda one: one.started_at + one.seconds))

    async def info(self) -> ModelInfo:
        if not self._models:
            raise ModelError("The recorded run never got as far as loading a model.")
        due = self.calls[0].model if self.calls else None
        return next((info for info in self._models if info.name == due), self._models[0])

    async def stream(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        asked = call_for(request)
        # Concurrent calls can come in another order, and changed code words its prompts differently.
        same, alike = (lambda call: call.messages == asked.messages), (lambda c: c.messages[-1:] == asked.messages[-1:])
        call = _take(self.calls, [same, alike, lambda _: True])
        if call is None:
            raise self._not_recorded(
                f"asks the model for reply {len(self.answered) + 1}; the record has {self._recorded_calls}"
            )
        self.answered.append((asked, call))
        await self._order.wait_for(call)
        if call.reply:
            yield Delta(text=call.reply)
        if call.error is not None:
            raise recorded_exception(call.error)
        if call.finish is None:
            raise NotRecordedError("The record ends here: the model had not finished its reply.")
        yield recorded_reply(call)

    async def answer(self, name: str, arguments: Any) -> Any:
        """Only the same action gets the result: another's would be an invention."""
        action: ActionRecord | None = _take(self.actions, [lambda one: (one.name, one.arguments) == (name, arguments)])
        if action is None:
            raise self._not_recorded(f"wants {brief(name)} {brief(arguments)}, which the record does not hold")
        await self._order.wait_for(action)
        if action.error is not None:
            raise recorded_exception(action.error)
        return plain(action.result)

    def _not_recorded(self, what: str) -> NotRecordedError:
        self.missing.append(what)
        return NotRecordedError(f"The replay {what}.")


class _Order:
    """Lets concurrent calls and actions end in their recorded order, until the replay leaves one out."""

    def __init__(self, ends: Sequence[object]) -> None:
        self._places = {id(one): place for place, one in enumerate(ends)}
        self._next = 0
        self._is_abandoned = False
        self._moved = asyncio.Event()
        self._loop = asyncio.get_running_loop()

    async def wait_for(self, one: object) -> None:
        self._is_abandoned |= asyncio.get_running_loop() is not self._loop  # A blocking step has a loop of its own.
        while not self._is_abandoned and self._next < self._places[id(one)]:
            try:
                await asyncio.wait_for(self._moved.wait(), _SECONDS_TO_KEEP_ORDER)
            except TimeoutError:
                self._is_abandoned = True
        if not self._is_abandoned:
            self._next += 1
            self._moved.set()
            self._moved = asyncio.Event()


def _take(items: list[T], tests: Sequence[Callable[[T], bool]]) -> T | None:
    """Remove and return the first item that passes the earliest test that any passes."""
    index = next((index for test in tests for index, item in enumerate(items) if test(item)), None)
    return None if index is None else items.pop(index)
