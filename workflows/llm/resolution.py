"""A model's name → its backend. `auto` is the first model in models.yaml's list that fits and can be fetched."""

import asyncio
import logging
import os
import threading
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import Future
from contextlib import aclosing
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from workflows.core import settings
from workflows.core.clock import waiting
from workflows.core.errors import ModelLoadError
from workflows.engine.adapter import MANIFEST
from workflows.engine.config import Catalog, ModelConfig, load_catalog
from workflows.engine.request import Backend, Delta, ModelInfo, Reply, Request

if TYPE_CHECKING:
    from llama_index.core.llms import LLM

log = logging.getLogger(__name__)

_lock = threading.RLock()
_chosen: dict[str, str] = {}


class DeferredBackend:
    """A backend that is made at its first use, off the event loop and off the run's clock."""

    def __init__(self, make: Callable[[], Backend]) -> None:
        self._make = make
        self._making: Future[Backend] | None = None
        self._lock = threading.Lock()

    async def resolved(self) -> Backend:
        with self._lock:
            if self._making is None or (self._making.done() and self._making.exception()):
                self._making = Future()
                self._making.set_running_or_notify_cancel()  # One caller giving up must not cancel it for the others.
                # A daemon, so that Ctrl-C does not have to wait for a download.
                threading.Thread(target=self._run, args=[self._making], name="tenon-load", daemon=True).start()
            making = self._making
        if making.done():
            return making.result()
        with waiting():
            return await asyncio.wrap_future(making)

    def _run(self, making: Future[Backend]) -> None:
        try:
            making.set_result(self._make())
        except BaseException as error:
            making.set_exception(error)

    async def info(self) -> ModelInfo:
        return await (await self.resolved()).info()

    async def stream(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        async with aclosing((await self.resolved()).stream(request)) as items:
            async for item in items:
                yield item


def named_backend(name: str) -> DeferredBackend:
    """The same backend for the same name, until the user's models.yaml changes or an adapter is trained again."""
    return _named_backend(name, (_place(), _stamp(folder_of(name) / MANIFEST)))


def folder_of(name: str) -> Path:
    """Where the model's files are, if it is in a folder. Nothing is fetched, so `auto` counts as its first choice."""
    return _folder_of(name, _place())


def _place() -> object:
    own = settings.models_file()
    return own, _stamp(own), os.getcwd()  # noqa: PTH109


def _stamp(file: str | Path) -> int | None:
    return os.stat(file).st_mtime_ns if os.path.isfile(file) else None  # noqa: PTH113, PTH116 (Path's raise on odd names)


@lru_cache(maxsize=64)
def _folder_of(name: str, _settings: object) -> Path:
    catalog = load_catalog()
    name = next(iter(catalog.auto), name) if name == "auto" else name
    return Path(catalog.find(name or "auto").source).expanduser()


@lru_cache(maxsize=64)
def _named_backend(name: str, _settings: object) -> DeferredBackend:
    return DeferredBackend(lambda: _make_backend(name))


def _make_backend(asked: str) -> Backend:
    name, config = resolve(asked)
    if config.is_remote:
        from workflows.llm.remote.backend import RemoteBackend

        return RemoteBackend(name, config)
    from workflows.engine.instances import load

    return load(config)[1].backend(config.source, config.context_window, config.max_tokens, config.sampling)


def load_llm(name: str | os.PathLike[str] | None = None) -> "LLM":
    """A LlamaIndex LLM for a name in models.yaml, a hub id or a folder. Weights are loaded once a process."""
    name, config = resolve(settings.default_model() if name is None else os.fspath(name))
    if config.is_remote:
        from workflows.llm.remote.backend import RemoteLLM

        return RemoteLLM(name, config)
    from workflows.llm.local import LocalLLM

    return LocalLLM(model_name=name)


def local_config(asked: str) -> tuple[str, ModelConfig]:
    name, config = resolve(asked)
    if config.is_remote:
        raise ModelLoadError(f'"{name}" is a server, not weights on this machine. Use load_llm("{name}").')
    return config.source, config


def resolve(name: str) -> tuple[str, ModelConfig]:
    """A model that is asked for by name is never replaced."""
    catalog = load_catalog()
    if name == "auto":
        with _lock:
            if (key := catalog.model_dump_json()) not in _chosen:
                _chosen[key] = _first_usable(catalog)
        name = _chosen[key]
    config = catalog.find(name) if name.strip() else None
    if config is None or not (name in catalog.models or "/" in config.source or os.path.isdir(name)):  # noqa: PTH112
        raise ModelLoadError(
            f'There is no model "{name}". Give a folder, a hub id, or one of: auto, {", ".join(catalog.models)}.'
        )
    return name, config


def _first_usable(catalog: Catalog) -> str:
    passed: list[str] = []
    for name in catalog.auto:
        config = catalog.find(name)
        if (reason := None if config.is_remote else _why_unusable(config)) is not None:
            passed.append(f"{name} ({reason})")
            continue
        notes = [f"Using {name}" + (f"; passed over {', '.join(passed)}." if passed else "."), config.warning]
        log.log(logging.WARNING if passed or config.warning else logging.INFO, " ".join(filter(None, notes)))
        return name
    raise ModelLoadError(
        f"No default model can be used: {', '.join(passed) or 'none is listed'}. Name one with --model."
    )


def _why_unusable(config: ModelConfig) -> str | None:
    from workflows.engine.model import loading

    if reason := loading.why_unfit(config):
        return reason
    try:
        loading.fetch(loading.base_of(config))
    except ModelLoadError as error:
        return "cannot be fetched: " + str(error).rpartition('": ')[2].rstrip(".")
    return None
