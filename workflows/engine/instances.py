"""Weights become an engine once a process, whether Tenon loads them or is given them by a LlamaIndex LLM."""

import asyncio
import logging
import threading
import weakref
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workflows.core.errors import ModelLoadError
from workflows.engine.allocator import keep_freed_memory
from workflows.engine.backend import LocalBackend
from workflows.engine.config import ModelConfig, load_catalog
from workflows.engine.engine import Engine
from workflows.engine.hf_runner import HFRunner
from workflows.engine.learnt import LearntModel, learnt_model_in
from workflows.engine.model import loading, placement
from workflows.engine.model.architectures import (
    FusedNetwork,
    HFNetwork,
    Network,
    can_fuse,
    sharing_weights,
    unsupported_feature,
)
from workflows.engine.model.linear import cpu_dtype
from workflows.engine.model.safetensors_model import SafetensorsModel
from workflows.engine.paged_runner import PagedRunner, Runner
from workflows.engine.threads import release_workers
from workflows.engine.tokenizer import ChatTokenizer

log = logging.getLogger(__name__)

_UNSTATED_WINDOW = 4096


@dataclass
class LoadedModel:
    engine: Engine
    tokenizer: ChatTokenizer
    window: int
    learnt: LearntModel | None = None

    def backend(self, config: ModelConfig) -> LocalBackend:
        """Backends with different limits, sampling and adjustments share the engine."""
        window = min(config.context_window or self.window, self.window)
        backend = LocalBackend(self.engine, self.tokenizer, config.source, window, config.max_tokens, config.sampling)
        details: dict[str, Any] = {"adjustments": (self.learnt.manifest if self.learnt else config).adjustments}
        if self.learnt:
            details |= {"learnt_folder": str(self.learnt.folder), "learnt_digest": self.learnt.digest}
            details["min_confidence"] = tuple(self.learnt.manifest.min_confidence.items())
        backend.model = backend.model.model_copy(update=details)
        return backend


_lock = threading.RLock()
_loaded: dict[tuple[Any, ...], tuple[Any, LoadedModel]] = {}
_by_model: "weakref.WeakKeyDictionary[Any, LoadedModel]" = weakref.WeakKeyDictionary()


def load(config: ModelConfig) -> tuple[Any, LoadedModel]:
    """The model, which now runs only through the engine, and that engine."""
    key, learnt = _key(config), learnt_model_in(config.source)
    with _lock:
        if key not in _loaded or _loaded[key][1].learnt != learnt:
            _loaded.pop(key, None)
            model, hf_tokenizer = loading.read_weights(config, for_engine=True)
            _loaded[key] = model, start(model, hf_tokenizer, config)
            _by_model[model] = _loaded[key][1]
            release_workers()
        return _loaded[key]


def _key(config: ModelConfig) -> tuple[Any, ...]:
    folder = Path(config.source).expanduser()
    source = folder.resolve() if folder.is_dir() else config.source
    return source, config.base, config.device, placement.precision_of(config), config.quantization, config.fast_gpu


@asynccontextmanager
async def temporary_backend(config: ModelConfig) -> AsyncIterator[LocalBackend]:
    """A backend whose weights leave memory after the block, unless the process had loaded them already."""
    is_own = _key(config) not in _loaded
    loaded = await asyncio.to_thread(
        lambda: start(*loading.read_weights(config, for_engine=True), config) if is_own else load(config)[1]
    )
    try:
        yield loaded.backend(config)
    finally:
        if is_own:
            await asyncio.to_thread(loaded.engine.close)
            del loaded.engine.runner  # Finished workflows may hold the backend for a long time.
            placement.free_memory()


def from_transformers(model: Any, hf_tokenizer: Any) -> LoadedModel:
    """An engine on the weights of someone else's model, which goes on working as before."""
    with _lock:
        if model not in _by_model:
            _by_model[model] = start(model, hf_tokenizer, None)
        return _by_model[model]


def start(model: Any, hf_tokenizer: Any, own: ModelConfig | None) -> LoadedModel:
    """An engine on `model`. With `own`, its settings, the model is taken over."""
    window, learnt = window_of(model), learnt_model_in(own.source) if own else None
    return LoadedModel(Engine(_runner(model, own, window)), tokenizer_of(model, hf_tokenizer), window, learnt)


def window_of(model: Any) -> int:
    return getattr(model.config.get_text_config(), "max_position_embeddings", None) or _UNSTATED_WINDOW


def tokenizer_of(model: Any, hf_tokenizer: Any) -> ChatTokenizer:
    ends = model.generation_config.eos_token_id
    stop_tokens = [
        one for one in (hf_tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])) if one is not None
    ]
    return ChatTokenizer(hf_tokenizer, model.config.get_text_config().vocab_size, stop_tokens)


def _runner(model: Any, own: ModelConfig | None, window: int) -> Runner:
    unsupported = unsupported_feature(model.config)
    fused = not unsupported and own is not None and _fuses(model)
    int8 = fused and own is not None and placement.precision_of(own) == "int8"
    if own is not None and own.dtype == "int8" and not fused:
        raise ModelLoadError(f"dtype int8 does not support {unsupported or 'these weights'}. Remove it in models.yaml.")
    model = model if own else sharing_weights(model)
    if unsupported:
        log.warning("The batched engine does not support %s, so this model answers one request at a time.", unsupported)
        return HFRunner(model, 2 * window)
    pages = placement.cache_pages(model, cpu_dtype() if int8 else model.dtype, own.cache_gb if own else None)
    network: Network = FusedNetwork(model, int8) if fused else HFNetwork(model)
    runner = PagedRunner(network, pages)
    if network.device.type == "cpu":
        keep_freed_memory()
    if network.device.type == "cuda" and (own or load_catalog().find(model.name_or_path or "unnamed")).fast_gpu:
        runner.try_fast_path()
    return runner


def _fuses(model: Any) -> bool:
    return isinstance(model, SafetensorsModel) or can_fuse(model)
