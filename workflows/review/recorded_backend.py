"""A recorded run in the place of the model and of the world outside."""

import asyncio
import sys
from collections.abc import AsyncGenerator, Callable, Sequence
from typing import Any, TypeVar

from workflows.core.errors import ModelError, TenonError
from workflows.core.trace import ActionRecord, ErrorRecord, ModelCall, RunRecord
from workflows.llm.backend import Delta, ModelInfo, Reply, Request
from workflows.runs.calls import call_for
from workflows.runs.plain import plain
from workflows.runs.text import brief

T = TypeVar("T")

_PATIENCE = 1.0


class OffTapeError(TenonError):
    """The replay asks for something that the record does not hold."""


class Tape:
    """A Backend, and the stand-in for `perform`. What is left in `calls` and `actions` was never asked for."""

    def __init__(self, run: RunRecord) -> None:
        self.calls = list(run.model_calls())
        self.actions = [action for step in run.steps for action in step.actions]
        self.played: list[tuple[ModelCall, ModelCall]] = []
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
            raise self._off(f"asks the model for reply {len(self.played) + 1}; the record has {self._recorded_calls}")
        self.played.append((asked, call))
        await self._order.turn_of(call)
        if call.reply:
            yield Delta(text=call.reply)
        if call.error is not None:
            raise _raised_again(call.error)
        if call.finish is None:
            raise OffTapeError("The record ends here: the model had not finished its reply.")
        fields = call.model_dump(include={"finish", "logprobs", "usage", "model"})
        yield Reply.model_validate({"text": call.reply, "calls": call.tool_calls, **fields})

    async def answer(self, name: str, arguments: Any) -> Any:
        """Only the same action gets the result: another's would be an invention."""
        action: ActionRecord | None = _take(self.actions, [lambda one: (one.name, one.arguments) == (name, arguments)])
        if action is None:
            raise self._off(f"wants {brief(name)} {brief(arguments)}, which the record does not hold")
        await self._order.turn_of(action)
        if action.error is not None:
            raise _raised_again(action.error)
        return plain(action.result)

    def _off(self, what: str) -> OffTapeError:
        self.missing.append(what)
        return OffTapeError(f"The replay {what}.")


class _Order:
    """Lets concurrent calls and actions end in their recorded order, until the replay leaves one out."""

    def __init__(self, ends: Sequence[object]) -> None:
        self._places = {id(one): place for place, one in enumerate(ends)}
        self._next = 0
        self._is_lost = False
        self._moved = asyncio.Event()
        self._loop = asyncio.get_running_loop()

    async def turn_of(self, one: object) -> None:
        self._is_lost |= asyncio.get_running_loop() is not self._loop  # A blocking step has a loop of its own.
        while not self._is_lost and self._next < self._places[id(one)]:
            try:
                await asyncio.wait_for(self._moved.wait(), _PATIENCE)
            except TimeoutError:
                self._is_lost = True
        if not self._is_lost:
            self._next += 1
            self._moved.set()
            self._moved = asyncio.Event()


def _take(items: list[T], tests: Sequence[Callable[[T], bool]]) -> T | None:
    """Remove and return the first item that passes the earliest test that any passes."""
    index = next((index for test in tests for index, item in enumerate(items) if test(item)), None)
    return None if index is None else items.pop(index)


def _raised_again(error: ErrorRecord) -> Exception:
    """An exception with the recorded name and message, which is caught as the recorded one was.

    A record never causes an import, nor runs a constructor.
    """
    kind = getattr(sys.modules.get(error.module), error.type, None)
    parent = kind if isinstance(kind, type) and issubclass(kind, Exception) else Exception
    members = {"__module__": error.module, "__str__": lambda _: error.message}
    try:
        twin: Any = type(error.type, (parent,), members)
        raised: Exception = twin.__new__(twin)
    except TypeError:  # Some classes, such as Pydantic's errors, allow no subclass.
        raised = type(error.type, (Exception,), members)()
    return raised
