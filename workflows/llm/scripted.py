"""ScriptedLLM: a model for tests, which says what it is told to."""

import asyncio
import threading
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from functools import partial
from typing import Any, TypeAlias

from llama_index.core.llms import LLMMetadata
from pydantic import PrivateAttr

from workflows.core.errors import ModelError, UsageError
from workflows.core.records import Usage
from workflows.core.sync import call
from workflows.llm.backend import Delta, Message, ModelInfo, Reply, Request
from workflows.llm.llamaindex.llm import BackendLLM, metadata_of

Line: TypeAlias = str | Reply | BaseException
Script: TypeAlias = Iterable[Line] | Callable[[list[Message]], Line | Awaitable[Line]]

KEPT_REQUESTS = 100
_PIECE = 8


class ScriptedBackend:
    def __init__(self, script: Script, delay: float, window: int) -> None:
        self.model = ModelInfo(name="scripted", window=window, max_tokens=min(2048, max(window // 4, 1)))
        self.requests: deque[Request] = deque(maxlen=KEPT_REQUESTS)
        self._script = script if callable(script) else iter([script] if isinstance(script, str | Reply) else script)
        self._delay = delay
        self._given = 0
        self._lock = threading.Lock()

    async def info(self) -> ModelInfo:
        return self.model

    async def stream(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        self.requests.append(request)
        line = await self._next_line(request)
        await asyncio.sleep(self._delay)
        if isinstance(line, BaseException) or (isinstance(line, type) and issubclass(line, BaseException)):
            raise line
        reply = Reply(text=line) if isinstance(line, str) else line
        if not isinstance(reply, Reply):
            raise UsageError(
                f"A scripted reply must be a string, a Reply or an exception, not a {type(line).__name__}."
            )
        for start in range(0, len(reply.text), _PIECE):
            yield Delta(text=reply.text[start : start + _PIECE])
        usage = Usage(
            prompt_tokens=sum(self.model.count(message.content) for message in request.messages),
            completion_tokens=self.model.count(reply.text),
        )
        defaults = {"usage": usage, "model": self.model.name}
        yield reply.model_copy(update={key: defaults[key] for key in defaults.keys() - reply.model_fields_set})

    async def _next_line(self, request: Request) -> Any:
        if callable(self._script):
            return await call(self._script, list(request.messages))
        with self._lock:
            for line in self._script:
                self._given += 1
                return line
        raise ModelError(f"ScriptedLLM was asked for reply {self._given + 1}, but its script has only {self._given}.")


class ScriptedLLM(BackendLLM):
    """Gives `replies` in order. Each is a raw reply, an exception to raise, or a `Reply`.

    `replies` may instead be one function, sync or async, from the messages to any of those.
    Each reply takes `delay` seconds.
    """

    _backend: ScriptedBackend = PrivateAttr()

    def __init__(self, replies: Script, *, delay: float = 0.0, context_window: int = 32_768, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._backend = ScriptedBackend(replies, delay, context_window)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the rest of the script. LlamaIndex's own pickling would drop it."""
        backend = self._backend
        return partial(ScriptedLLM, delay=backend._delay, context_window=backend.model.window), (backend._script,)

    @classmethod
    def class_name(cls) -> str:
        return "ScriptedLLM"

    @property
    def backend(self) -> ScriptedBackend:
        return self._backend

    @property
    def metadata(self) -> LLMMetadata:
        return metadata_of(self._backend.model)

    @property
    def requests(self) -> list[Request]:
        """The last 100 requests, oldest first."""
        return list(self._backend.requests)
