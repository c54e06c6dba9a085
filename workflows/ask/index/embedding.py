"""Sentence embeddings on plain transformers weights, as a LlamaIndex embedding."""

import asyncio
import json
import logging
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from llama_index.core.embeddings import BaseEmbedding
from numpy.typing import NDArray

from workflows.core.errors import ModelLoadError, UsageError, one_line
from workflows.engine.config import load_catalog

logger = logging.getLogger(__name__)

Vectors = NDArray[np.float32]

_BATCH = 32
_FILES = ["*.json", "model.safetensors", "*.model", "vocab.txt"]
_lock = threading.Lock()


class LocalEmbedding(BaseEmbedding):
    """`model_name` is a hub id or a folder. The weights load at first use, once a process."""

    def _get_text_embeddings(self, texts: list[str]) -> list[list[float]]:
        return list(embed(self, texts).tolist())

    def _get_text_embedding(self, text: str) -> list[float]:
        return self._get_text_embeddings([text])[0]

    def _get_query_embedding(self, query: str) -> list[float]:
        return self._get_text_embedding(query)

    async def _aget_query_embedding(self, query: str) -> list[float]:
        return await asyncio.to_thread(self._get_text_embedding, query)


def embed(model: BaseEmbedding, texts: Sequence[str]) -> Vectors:
    """One unit vector a row."""
    if not texts:
        return np.zeros((0, 0), np.float32)
    if isinstance(model, LocalEmbedding):
        return unit(_loaded(model.model_name).encode(texts))
    return unit(model.get_text_embedding_batch(list(texts)))


def unit(vectors: Any) -> Vectors:
    array = np.asarray(vectors, np.float32)
    return np.asarray(array / np.maximum(np.linalg.norm(array, axis=-1, keepdims=True), 1e-12), np.float32)


def embedding_for(model: str | BaseEmbedding | None) -> BaseEmbedding:
    """The model that was asked for, or else the first under `embeddings` in models.yaml that can be fetched."""
    if isinstance(model, BaseEmbedding):
        return model
    if isinstance(model, str):
        return LocalEmbedding(model_name=str(Path(model).resolve()) if Path(model).is_dir() else model)
    if model is not None:
        raise UsageError(
            f"embedding must be a hub id, a folder or a LlamaIndex embedding, not a {type(model).__name__}."
        )
    problems: list[str] = []
    for name in load_catalog().embeddings:
        try:
            _loaded(name)
        except ModelLoadError as error:
            problems.append(str(error))
            continue
        if problems:
            logger.info("%s Using %s.", " ".join(problems), name)
        return embedding_for(name)
    raise ModelLoadError(" ".join([*problems, "Name a model's folder with --embedding."]))


class _Encoder:
    def __init__(self, folder: Path) -> None:
        import torch
        from transformers import AutoModel, AutoTokenizer
        from transformers.utils import logging as transformers_logging

        bars = transformers_logging.is_progress_bar_enabled()
        transformers_logging.disable_progress_bar()
        try:
            self.model = AutoModel.from_pretrained(folder, dtype=torch.float32).eval()
        finally:
            if bars:
                transformers_logging.enable_progress_bar()
        self.model.to("cuda" if torch.cuda.is_available() else "cpu")
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        self.window = min(self.tokenizer.model_max_length, 512)
        pooling = folder / "1_Pooling" / "config.json"
        self.first_token = pooling.is_file() and json.loads(pooling.read_bytes()).get("pooling_mode_cls_token")
        self.lock = threading.Lock()  # A fast tokenizer cannot be entered twice.

    def encode(self, texts: Sequence[str]) -> Vectors:
        import torch

        from workflows.engine.threads import release_workers

        order = sorted(range(len(texts)), key=lambda at: len(texts[at]))
        vectors = np.zeros((len(texts), self.model.config.hidden_size), np.float32)
        for start in range(0, len(order), _BATCH):
            rows = order[start : start + _BATCH]
            with self.lock, torch.inference_mode():
                batch = self.tokenizer(
                    [texts[at] for at in rows],
                    padding=True,
                    truncation=True,
                    max_length=self.window,
                    return_tensors="pt",
                ).to(self.model.device)
                states = self.model(**batch).last_hidden_state
                pooled = states[:, 0] if self.first_token else (states * batch["attention_mask"][..., None]).sum(1)
                vectors[rows] = pooled.cpu().numpy()
        release_workers()
        return vectors


def _loaded(name: str) -> _Encoder:
    with _lock:
        return _load(name)


@cache
def _load(name: str) -> _Encoder:
    try:
        return _Encoder(Path(name) if Path(name).is_dir() else _fetch(name))
    except Exception as error:
        raise ModelLoadError(f"Cannot load the embedding model {name} ({one_line(error, 100)}).") from error


def _fetch(name: str) -> Path:
    """A model that is already here is used without asking the hub, so that an index's vectors stay its own."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    weights = try_to_load_from_cache(name, "model.safetensors")
    if isinstance(weights, str) and Path(weights).with_name("tokenizer_config.json").is_file():
        return Path(weights).parent
    return Path(snapshot_download(name, allow_patterns=_FILES))
