"""The linear layer under the CRF and the classifiers: over hashed features, and over an encoder's vectors."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeAlias
from zlib import crc32

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from workflows.llm.taggers.chain import Array

Weights: TypeAlias = dict[str, Tensor]
"""One layer's. `keys` holds the sorted hashes of its features, and `by_feature` has a row for each."""


def hashed(features: Sequence[Sequence[str]]) -> Array:
    """A row for each word, filled up with zeros."""
    sizes = np.array([len(names) for names in features], int)
    hashes = np.zeros((len(features), sizes.max(initial=0)), np.uint32)
    hashes[np.arange(hashes.shape[1]) < sizes[:, None]] = [crc32(name.encode()) for names in features for name in names]
    return hashes


class LayerInputs:
    """Some words' vectors, and those of their features that are among `keys`."""

    def __init__(self, hashes: Sequence[Array], vectors: Sequence[Tensor], keys: Tensor) -> None:
        flat = torch.from_numpy(np.concatenate([one[one > 0] for one in hashes]).astype(np.int64))
        sizes = torch.from_numpy(np.concatenate([(one > 0).sum(1) for one in hashes]))
        rows = torch.searchsorted(keys, flat).clamp(max=len(keys) - 1)
        is_known = keys[rows] == flat
        self.rows, self._words = rows[is_known], torch.arange(len(sizes)).repeat_interleave(sizes)[is_known]
        self.sizes = torch.bincount(self._words, minlength=len(sizes))
        self.vectors = torch.cat(list(vectors)).float()

    def scores(self, weights: Weights) -> Tensor:
        product: Tensor = _SparseProduct.apply(weights["by_feature"], self)  # type: ignore[no-untyped-call]
        return product + self.vectors @ weights["by_dimension"]

    @cached_property
    def words_by_row(self) -> Tensor:
        return self._words[self.rows.argsort(stable=True)]


def _sums(indexes: Tensor, sizes: Tensor, rows: Tensor) -> Tensor:
    return embedding_bag(indexes, rows.detach().contiguous(), sizes.cumsum(0) - sizes, mode="sum")


class _SparseProduct(torch.autograd.Function):
    """embedding_bag's own gradient sorts the indexes at every step, which takes longer than the rest of training."""

    @staticmethod
    def forward(ctx: Any, weights: Tensor, inputs: LayerInputs) -> Tensor:
        ctx.inputs, ctx.features = inputs, len(weights)
        return _sums(inputs.rows, inputs.sizes, weights)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        sizes = torch.bincount(ctx.inputs.rows, minlength=ctx.features)
        return _sums(ctx.inputs.words_by_row, sizes, gradients[0]), None
