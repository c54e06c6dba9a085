"""LocalLLM: HuggingFaceLLM's arguments, Tenon's engine."""

import inspect
from functools import partial
from typing import Any

from llama_index.core.llms import LLMMetadata
from llama_index.llms.huggingface import HuggingFaceLLM
from pydantic import PrivateAttr
from transformers import AutoTokenizer

from workflows.core.errors import UsageError
from workflows.core.settings import default_model
from workflows.engine import instances
from workflows.engine.backend import LocalBackend
from workflows.engine.config import ModelConfig
from workflows.engine.learnt import learnt_model_in
from workflows.engine.model import loading
from workflows.llm.llamaindex.llm import BackendLLM, metadata_of
from workflows.llm.resolution import config_for_weights, local_config, sampling_of


class LocalLLM(BackendLLM, HuggingFaceLLM):
    """A model on this machine, with batching, a prefix cache, grammars and tool calls.

    It takes HuggingFaceLLM's arguments. `model_name` may also be a name from models.yaml, which supplies the defaults.
    """

    _backend: LocalBackend = PrivateAttr()
    _given: dict[str, Any] = PrivateAttr()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        given = dict(inspect.signature(HuggingFaceLLM.__init__).bind(self, *args, **kwargs).arguments)
        del given["self"]
        if args and isinstance(args[0], str):
            raise UsageError(f'The first argument is context_window. Write LocalLLM(model_name="{args[0]}").')
        config, model, loaded = _weights(given)
        overrides = {
            "context_window": given.get("context_window", config.context_window),
            "max_tokens": given.get("max_new_tokens") or config.max_tokens,
            "sampling": sampling_of(given.get("generate_kwargs") or {}, config.sampling),
        }
        backend = loaded.backend(config.model_copy(update=overrides))
        settled = {
            "model": model,
            "model_name": config.source,
            "tokenizer": loaded.tokenizer.hf_tokenizer,
            "context_window": backend.model.window,
            "max_new_tokens": backend.model.max_tokens,
        }
        HuggingFaceLLM.__init__(self, **{"tokenizer_name": config.source, "is_chat_model": True, **given, **settled})
        backend.stop_tokens = self.stopping_ids
        self._backend, self._given = backend, given

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process loads the model for itself."""
        return partial(type(self), **self._given), ()

    @classmethod
    def class_name(cls) -> str:
        return "LocalLLM"

    @property
    def backend(self) -> LocalBackend:
        return self._backend

    @property
    def metadata(self) -> LLMMetadata:
        return metadata_of(self._backend.model)


def _weights(given: dict[str, Any]) -> tuple[ModelConfig, Any, instances.LoadedModel]:
    model, tokenizer = given.get("model"), given.get("tokenizer")
    if tokenizer is None and "tokenizer_name" in given and given["tokenizer_name"] != given.get("model_name"):
        tokenizer = AutoTokenizer.from_pretrained(given["tokenizer_name"], **given.get("tokenizer_kwargs") or {})
    if model is not None:
        name = given.get("model_name") or model.name_or_path or type(model).__name__
        tokenizer = tokenizer or AutoTokenizer.from_pretrained(model.name_or_path)
        return config_for_weights(name), model, instances.from_transformers(model, tokenizer)
    config = local_config(str(given.get("model_name") or default_model()))
    device_map, options = given.get("device_map") or "auto", given.get("model_kwargs") or {}
    if device_map in ("balanced", "balanced_low_0", "sequential"):
        options = {"device_map": device_map, **options}
    elif device_map != "auto":
        config = config.model_copy(update={"device": device_map})
    if tokenizer is None and not options:
        return config, *instances.load(config)
    model, own_tokenizer = loading.read_weights(config, **options)
    loaded = instances.from_transformers(model, tokenizer or own_tokenizer)
    loaded.learnt = learnt_model_in(config.source)
    return config, model, loaded
