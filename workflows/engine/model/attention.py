"""Attention over pages, for a flat sequence that holds the new tokens of many requests."""

from collections.abc import Sequence
from functools import cache
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend
from torch.nn.functional import scaled_dot_product_attention

from workflows.engine.model.linear import OPERATOR_ERRORS
from workflows.engine.model.page_tables import (
    AttentionCosts,
    Group,
    Index,
    Segment,
    batches,
    common_start,
    distances,
    new_pages,
)

# On H100-class cards torch prefers cuDNN, which plans again for every new shape. Ours change with every pass.
SDPA_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH, SDPBackend.OVERRIDEABLE]


class Attention(Protocol):
    """One pass's attention. It is one opaque object, because accelerate copies tensors and lists at every layer."""

    def __call__(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None
    ) -> Tensor:
        """Store the new keys and values, and attend. Every tensor is (token, head, size)."""
        ...


class KVCache:
    """Every layer's keys and values, by page. Each layer's are made on the device where that layer runs."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._layers: dict[int, tuple[Tensor, Tensor]] = {}

    def write(self, layer: int, pages: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """Returns all the layer's keys and values, as (head, page, size): a head reads its pages in one sweep."""
        if layer not in self._layers:
            size = (key.shape[1], self.capacity, key.shape[2])
            self._layers[layer] = key.new_empty(size), key.new_empty(size)
        keys, values = self._layers[layer]
        return keys.index_copy_(1, pages, key.transpose(0, 1)), values.index_copy_(1, pages, value.transpose(0, 1))


class _Call:
    """Groups that attend side by side, each padded to the most tokens and pages among them."""

    def __init__(self, groups: list[Group], depth: Index) -> None:
        self.size = len(groups), max(one.tokens for one in groups), max(len(one.pages) for one in groups)
        # Padding repeats a real token or page: a page that was never written may hold anything, even NaN.
        rows = np.minimum(np.arange(self.size[1]), [[one.tokens - 1] for one in groups])
        pages, distance = np.empty(self.size[::2], np.int64), np.full(self.size, -1, np.int32)
        for index, one in enumerate(groups):
            pages[index], pages[index, : len(one.pages)] = one.pages[0], one.pages
            own = np.concatenate([distances(member, one.pages, depth) for member in one.members])
            distance[index, :, : len(one.pages)] = own[rows[index]]
        self.tokens = (rows + np.array([[one.start] for one in groups])).ravel()
        self.pages, self._distance = torch.from_numpy(pages.ravel()), torch.from_numpy(distance).flatten(0, 1)
        self._masks: dict[tuple[torch.device, int | None], Tensor] = {}

    def arguments(
        self, query: Tensor, keys: Tensor, values: Tensor, window: int | None
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The query, keys, values and mask, as (group, head, row, size). `query` is (head, token, repeat, size)."""
        if (kind := (query.device, window)) not in self._masks:
            mask = mask_of(self._distance.to(query.device), query.dtype, query.shape[2], window)
            self._masks[kind] = mask.reshape(self.size[0], 1, -1, self.size[2])
            self.pages = self.pages.to(query.device)
        heads = (query, keys.index_select(1, self.pages), values.index_select(1, self.pages))
        sizes = len(query), self.size[0], -1, query.shape[-1]
        query, keys, values = (one.view(sizes).transpose(0, 1) for one in heads)
        return query, keys, values, self._masks[kind]


class GroupedAttention:
    """A few masked calls for all the requests. With `share`, a start that all share is attended to once, apart."""

    def __init__(
        self, segments: list[Segment], depth: Index, kv_cache: KVCache, costs: AttentionCosts, share: bool
    ) -> None:
        self.kv_cache = kv_cache
        shared = common_start(segments) if share and _has_totals() else 0
        self.shared: slice | Tensor | None = _as_slice(segments[0].pages[:shared]) if shared else None
        own = [Segment(one.pages[shared:], one.new) for one in segments]
        self.calls = [_Call(groups, depth) for groups in batches(own, costs)]
        padded = np.concatenate([call.tokens for call in self.calls])
        self.written = torch.from_numpy(new_pages(segments))
        self.padding, self.unpadding = map(torch.from_numpy, (padded, np.unique(padded, return_index=True)[1]))

    def __call__(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None
    ) -> Tensor:
        self._move_to(key.device)
        keys, values = self.kv_cache.write(layer, self.written, key, value)
        repeats = query.shape[1] // key.shape[1]
        query = torch.unflatten(query, 1, (-1, repeats)).transpose(0, 1).contiguous()
        parts = query.index_select(1, self.padding).split_with_sizes([len(call.tokens) for call in self.calls], 1)
        calls = (call.arguments(part, keys, values, window) for call, part in zip(self.calls, parts, strict=True))
        if self.shared is None:
            attended = self._unpadded([scaled_dot_product_attention(*call, scale=scale) for call in calls], repeats)
            return attended.transpose(0, 1).flatten(1, 2)
        own, totals = zip(*(_with_totals(*call, scale=scale) for call in calls), strict=True)
        start, total = _with_totals(
            query.flatten(1, 2)[None], _gather(keys, self.shared), _gather(values, self.shared), scale=scale
        )
        weight = (self._unpadded(totals, repeats) - total.view(*query.shape[:3], 1)).sigmoid_().to(start.dtype)
        return start.view(query.shape).lerp_(self._unpadded(own, repeats), weight).transpose(0, 1).flatten(1, 2)

    def _unpadded(self, outputs: Sequence[Tensor], repeats: int) -> Tensor:
        """The calls' outputs as (head, token, repeat, size), in the order of the pass."""
        parts = [one.transpose(0, 1).reshape(one.shape[1], -1, repeats, one.shape[3]) for one in outputs]
        return (torch.cat(parts, 1) if len(parts) > 1 else parts[0]).index_select(1, self.unpadding)

    def _move_to(self, device: torch.device) -> None:
        if self.written.device != device:
            self.written, self.padding, self.unpadding = (
                one.to(device) for one in (self.written, self.padding, self.unpadding)
            )


def _with_totals(
    query: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None = None, *, scale: float
) -> tuple[Tensor, Tensor]:
    """Attention on a CPU, and the logarithm of each softmax's total, by which two parts of it are weighed."""
    attended, totals = torch._scaled_dot_product_flash_attention_for_cpu(
        query, keys, values, attn_mask=mask, scale=scale
    )
    return attended, totals[..., None]


@cache
def _has_totals() -> bool:
    try:
        return _with_totals(*torch.zeros(3, 1, 1, 2, 8), scale=1.0)[1].shape == (1, 1, 2, 1)
    except OPERATOR_ERRORS:
        return False


def _gather(stored: Tensor, pages: slice | Tensor) -> Tensor:
    return (stored[:, pages] if isinstance(pages, slice) else stored.index_select(1, pages))[None]


def mask_of(distance: Tensor, dtype: torch.dtype, repeats: int, window: int | None) -> Tensor:
    hidden = (distance < 0) | (distance >= window) if window else distance < 0
    mask = torch.zeros_like(distance, dtype=dtype).masked_fill_(hidden, -torch.inf)
    return mask[:, None].expand(-1, repeats, -1).flatten(0, 1)


def _as_slice(pages: Index) -> slice | Tensor:
    low, high = int(pages.min()), int(pages.max()) + 1
    return slice(low, high) if high - low == len(pages) else torch.from_numpy(pages)
