"""`backend_for`: a name or an LLM → a Backend, inside whatever wrappers are recording or replaying."""

import asyncio
import sys
import threading
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import Future
from contextlib import aclosing, contextmanager
from contextvars import ContextVar
from functools import lru_cache
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

from workflows.core.clock import waiting
from workflows.core.errors import UsageError
from workflows.core.sync import in_daemon_thread
from workflows.engine.learnt import learnt_model_in
from workflows.llm.backend import Backend, Delta, ModelInfo, Reply, Request, Sampling
from workflows.llm.default import default_llm
from workflows.llm.resolution import config_for_weights, resolve, sampling_of, stamp_of

if TYPE_CHECKING:
    from llama_index.core.llms import LLM

LLMLike: TypeAlias = "str | PathLike[str] | LLM | Backend | None"

_wrappers: ContextVar[tuple[Callable[[Backend], Backend], ...]] = ContextVar("backend_wrappers", default=())


@contextmanager
def wrapping_backends(wrap: Callable[[Backend], Backend]) -> Iterator[None]:
    """Pass every backend made inside this block, and in tasks started from it, through `wrap`."""
    token = _wrappers.set((*_wrappers.get(), wrap))
    try:
        yield
    finally:
        _wrappers.reset(token)


def backend_for(llm: LLMLike = None) -> Backend:
    """Nothing is loaded or looked up until the backend is used."""
    backend = bare_backend(llm)
    for wrap in _wrappers.get():
        backend = wrap(backend)
    return backend


def bare_backend(llm: LLMLike) -> Backend:
    if llm is None:
        llm = default_llm()
    if isinstance(llm, str | PathLike):
        return named_backend(fspath(llm))
    if _is_backend(llm):
        return llm
    if _is_backend(own := getattr(llm, "backend", None)):
        return own  # Our own LLM classes wrap a Backend.
    stock = sys.modules.get("llama_index.llms.huggingface")
    if stock is not None and isinstance(llm, stock.HuggingFaceLLM):
        return _huggingface_backend(llm)
    from llama_index.core.llms import LLM

    if isinstance(llm, LLM):
        from workflows.llm.llamaindex.backend import LlamaIndexBackend

        return LlamaIndexBackend(llm)
    raise UsageError(f"llm must be a model's name or a LlamaIndex LLM, not a {type(llm).__name__}.")


def _is_backend(value: object) -> TypeGuard[Backend]:
    """`isinstance` with a Protocol is many times slower, and this is asked for every row."""
    return hasattr(value, "info") and hasattr(value, "stream")


class DeferredBackend:
    """A backend that is made at its first use, off the event loop and off the run's clock."""

    def __init__(self, make: Callable[[], Backend]) -> None:
        self._make = make
        self._making: Future[Backend] | None = None
        self._lock = threading.Lock()

    async def resolved(self) -> Backend:
        with self._lock:
            if self._making is None or (self._making.done() and self._making.exception()):
                self._making = in_daemon_thread(self._make, "tenon-load")  # Ctrl-C must not wait for a download.
            making = self._making
        if making.done():
            return making.result()
        with waiting():
            return await asyncio.wrap_future(making)

    async def info(self) -> ModelInfo:
        return await (await self.resolved()).info()

    async def stream(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        async with aclosing((await self.resolved()).stream(request)) as items:
            async for item in items:
                yield item


def named_backend(name: str) -> DeferredBackend:
    """The same backend for the same name, until the user's models.yaml changes or a learnt model is trained again."""
    return _named_backend(name, stamp_of(name))


@lru_cache(maxsize=64)
def _named_backend(name: str, _settings: object) -> DeferredBackend:
    return DeferredBackend(lambda: _make_backend(name))


def _make_backend(asked: str) -> Backend:
    name, config = resolve(asked)
    if config.is_remote:
        from workflows.llm.remote.backend import RemoteBackend

        return RemoteBackend(name, config)
    if (learnt := learnt_model_in(config.source)) is not None and learnt.is_tagger:
        from workflows.llm.taggers.backend import TaggerBackend

        return TaggerBackend(learnt, config)
    from workflows.engine.instances import load

    return load(config)[1].backend(config)


def _huggingface_backend(llm: Any) -> Backend:
    """The backend of a stock HuggingFaceLLM."""
    from workflows.engine.instances import from_transformers

    name = llm._model.name_or_path or llm.model_name
    sampling = sampling_of(llm.generate_kwargs, Sampling())
    limits = {"context_window": llm.context_window, "max_tokens": llm.max_new_tokens}
    config = config_for_weights(name, sampling=sampling, **limits)

    def make() -> Backend:
        backend = from_transformers(llm._model, llm._tokenizer).backend(config)
        backend.stop_tokens = llm.stopping_ids
        return backend

    return DeferredBackend(make)
