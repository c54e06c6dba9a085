"""Weights become an engine once a process, whether Tenon loads them or borrows them from a LlamaIndex LLM."""

import threading
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workflows.llm.backend import Backend, Sampling
from workflows.llm.config import ModelConfig
from workflows.llm.local import packing, weights
from workflows.llm.local.backend import LocalBackend
from workflows.llm.local.engine import Engine
from workflows.llm.local.plain_runner import PlainRunner
from workflows.llm.local.runner import PAGED_ARCHITECTURES, PagedRunner, Runner, bytes_per_page, twin_of
from workflows.llm.local.vocabulary import Vocabulary
from workflows.llm.named import DeferredBackend

_MAX_PAGES = 2**20
_UNSTATED_WINDOW = 4096


@dataclass
class Loaded:
    engine: Engine
    vocabulary: Vocabulary
    window: int

    def backend(self, name: str, window: int | None, max_tokens: int, sampling: Sampling) -> LocalBackend:
        window = min(window or self.window, self.window)
        return LocalBackend(self.engine, self.vocabulary, name, window, max_tokens, sampling)


_lock = threading.RLock()
_loaded: dict[tuple[Any, ...], tuple[Any, Loaded]] = {}
_borrowed: "weakref.WeakKeyDictionary[Any, Loaded]" = weakref.WeakKeyDictionary()


def load(config: ModelConfig) -> tuple[Any, Loaded]:
    """The transformers model, which now runs only through the engine, and that engine."""
    folder = Path(config.source).expanduser()
    key = (folder.resolve() if folder.is_dir() else config.source, config.device, weights.dtype_for(config))
    with _lock:
        if key not in _loaded:
            model, tokenizer = weights.read_weights(config)
            _loaded[key] = model, _start(model, tokenizer, config.cache_gb, own=True)
            _borrowed[model] = _loaded[key][1]
        return _loaded[key]


def lend(model: Any, tokenizer: Any) -> Loaded:
    """An engine on the weights of someone else's model, which goes on working as before."""
    with _lock:
        if model not in _borrowed:
            _borrowed[model] = _start(twin_of(model), tokenizer, None, own=False)
        return _borrowed[model]


def borrow(llm: Any) -> Backend:
    """The backend of a stock HuggingFaceLLM."""
    name = llm._model.name_or_path or llm.model_name
    return DeferredBackend(
        lambda: lend(llm._model, llm._tokenizer).backend(name, llm.context_window, llm.max_new_tokens, Sampling())
    )


def _start(model: Any, tokenizer: Any, cache_gb: float | None, own: bool) -> Loaded:
    config = model.config.get_text_config()
    window = getattr(config, "max_position_embeddings", None) or _UNSTATED_WINDOW
    ends = model.generation_config.eos_token_id
    stop_tokens = [
        one for one in (tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])) if one is not None
    ]
    vocabulary = Vocabulary(tokenizer, config.vocab_size, stop_tokens)
    runner: Runner
    if model.config.model_type in PAGED_ARCHITECTURES:
        runner = PagedRunner(model, min(weights.cache_bytes(model, cache_gb) // bytes_per_page(model), _MAX_PAGES))
        if own and packing.can_pack(model):
            packing.pack(model)
    else:
        runner = PlainRunner(model, 2 * window)
    return Loaded(Engine(runner), vocabulary, window)
