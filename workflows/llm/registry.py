"""`backend_for`: a name or an LLM → a Backend, inside whatever wrappers are recording or replaying."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from os import PathLike, fspath
from typing import TYPE_CHECKING, TypeAlias

from workflows.core.errors import UsageError
from workflows.core.settings import default_model
from workflows.engine.request import Backend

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
    if llm is None or isinstance(llm, str | PathLike):
        from workflows.llm.resolution import named_backend

        return named_backend(default_model() if llm is None else fspath(llm))
    if isinstance(llm, Backend):
        return llm
    if isinstance(own := getattr(llm, "backend", None), Backend):
        return own  # Our own LLM classes are faces of a Backend.
    stock = sys.modules.get("llama_index.llms.huggingface")
    if stock is not None and isinstance(llm, stock.HuggingFaceLLM):
        from workflows.engine.instances import borrow

        return borrow(llm)
    from llama_index.core.llms import LLM

    if isinstance(llm, LLM):
        from workflows.llm.llamaindex.backend import LlamaIndexBackend

        return LlamaIndexBackend(llm)
    raise UsageError(f"llm must be a model's name or a LlamaIndex LLM, not a {type(llm).__name__}.")
