"""A pretrained encoder such as BERT, which gives each word a vector. Its own weights are never changed."""

import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModel, AutoTokenizer
from transformers.utils import logging as transformers_logging

from workflows.core.errors import ModelLoadError, one_line
from workflows.engine.config import ModelConfig
from workflows.engine.model import linear, loading, placement, progress
from workflows.engine.model.lora import digest_of
from workflows.llm.taggers.chain import Array
from workflows.llm.taggers.words import Words

_WINDOW, _OVERLAP = 256, 40  # Tokens.
_BATCH_TOKENS, _MOST_PADDING = 512, 0.15


class _Window(NamedTuple):
    text: int
    tokens: list[int]
    offsets: Array


_loaded: "WeakValueDictionary[tuple[str, ...], Encoder]" = WeakValueDictionary()
_loading = threading.Lock()


def load_encoder(config: ModelConfig) -> "Encoder":
    """All the learnt models that have one encoder share it."""
    folder = loading.fetch(config.source)
    key = (config.source, digest := digest_of(folder), config.device, config.dtype)
    with _loading:
        return _loaded.get(key) or _loaded.setdefault(key, Encoder(config, folder, digest))


class Encoder:
    def __init__(self, config: ModelConfig, folder: Path, digest: str) -> None:
        self.source, self.digest, self._lock = config.source, digest, threading.Lock()
        device = placement.device_type(config)
        dtype = placement.dtype_for(config.model_copy(update={"dtype": config.dtype.replace("int8", "auto")}))
        verbosity = transformers_logging.get_verbosity()
        transformers_logging.set_verbosity_error()  # It would list the pretraining layers that are not used.
        try:
            with progress.library_bars():
                self._tokenizer: Any = AutoTokenizer.from_pretrained(folder)
                model = AutoModel.from_pretrained(folder, dtype=dtype)
        except Exception as error:  # A damaged or foreign folder fails in many ways, in several libraries.
            raise ModelLoadError(f'The encoder "{config.source}" cannot be loaded: {one_line(error)}') from error
        finally:
            transformers_logging.set_verbosity(verbosity)
        if model.config.is_encoder_decoder or any(getattr(one, "is_causal", False) for one in model.modules()):
            raise ModelLoadError(f'"{config.source}" is not an encoder such as BERT. To train it, use --method lora.')
        self._model = _with_packed_weights(model.to(config.device if ":" in config.device else device).eval())
        self._window = min(_WINDOW, model.config.max_position_embeddings - 2)
        # bert-base-chinese knows no capital letters, but its tokenizer keeps them.
        self._lowers = self._tokenizer.unk_token_id in self._tokenizer.encode("Ab", add_special_tokens=False)
        self.width: int = 2 * model.config.hidden_size

    def vectors(self, texts: Sequence[tuple[Words, Array]]) -> list[Tensor]:
        """For each text, a vector for each of the words with the given indexes. Only those words are read."""
        sums = [torch.zeros(len(read), self.width) for _, read in texts]
        counts = [torch.zeros(len(read), 1) for _, read in texts]
        bounds = [(np.array(words.starts)[read], np.array(words.ends)[read]) for words, read in texts]
        with self._lock:  # A tokenizer cannot be used by two threads at once.
            windows = [one for index, text in enumerate(texts) for one in self._windows(index, *text)]
        for batch in _batches(windows):
            for window, states in zip(batch, self._states(batch), strict=True):
                (starts, ends), (lows, highs) = bounds[window.text], window.offsets.T
                own = slice(ends.searchsorted(lows[lows < highs].min(), "right"), starts.searchsorted(highs.max()))
                overlaps = (lows < ends[own, None]) & (highs > starts[own, None]) & (lows < highs)
                shares = torch.from_numpy(overlaps).float()
                sums[window.text][own] += shares @ states[: len(window.tokens)]
                counts[window.text][own] += shares.sum(1, keepdim=True)
        return [total / count.clamp(min=1) for total, count in zip(sums, counts, strict=True)]

    def _windows(self, index: int, words: Words, read: Array) -> Iterator[_Window]:
        for run in np.split(read, np.flatnonzero(np.diff(read) > 1) + 1) if len(read) else ():
            start = words.starts[run[0]]
            text = words.text[start : words.ends[run[-1]]]
            encoded = self._tokenizer(
                "".join(one.lower()[0] for one in text) if self._lowers else text,
                max_length=self._window,
                stride=min(_OVERLAP, self._window // 4),
                truncation=True,
                return_overflowing_tokens=True,
                return_offsets_mapping=True,
                split_special_tokens=True,
            )
            for tokens, offsets in zip(encoded["input_ids"], encoded["offset_mapping"], strict=True):
                if any(low < high for low, high in offsets):
                    yield _Window(index, tokens, np.array(offsets) + start)

    @torch.no_grad()
    def _states(self, batch: list[_Window]) -> Tensor:
        """The mean of the middle third of the layers, beside that of the top third."""
        sizes = torch.tensor([len(one.tokens) for one in batch])
        mask = torch.arange(int(sizes.max())) < sizes[:, None]
        tokens = torch.full(mask.shape, self._tokenizer.pad_token_id or 0)
        tokens[mask] = torch.tensor([token for one in batch for token in one.tokens])
        device = self._model.device
        output = self._model(input_ids=tokens.to(device), attention_mask=mask.to(device), output_hidden_states=True)
        layers, third = output.hidden_states, max((len(output.hidden_states) - 1) // 3, 1)
        groups = (layers[-2 * third : -third], layers[-third:])
        return torch.cat([torch.stack(group).float().mean(0) for group in groups], -1).cpu()


def _batches(windows: list[_Window]) -> Iterator[list[_Window]]:
    """Windows of about the same length, so that little is padding."""
    batch: list[_Window] = []
    for window in sorted(windows, key=lambda one: -len(one.tokens)):
        longest = len(batch[0].tokens) if batch else 0
        if (len(batch) + 1) * longest > _BATCH_TOKENS or len(window.tokens) + 2 < (1 - _MOST_PADDING) * longest:
            yield batch
            batch = []
        batch.append(window)
    if batch:
        yield batch


def _with_packed_weights(model: Any) -> Any:
    if (method := linear.method_for(model.device, model.dtype)) is linear.packed:
        for layer in model.modules():
            if type(layer) is torch.nn.Linear:
                layer.forward = linear.fuse(method, layer)  # type: ignore[method-assign, assignment]
                layer.weight.data = layer.weight.data.new_empty(0)
    return model
