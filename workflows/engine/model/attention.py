"""Attention over pages, for a flat sequence that holds the new tokens of many requests."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.attention import SDPBackend
from torch.nn.functional import scaled_dot_product_attention

Index = NDArray[np.int64]

# On H100-class cards torch prefers cuDNN, which plans again for every new shape. Ours change with every pass.
SDPA_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH, SDPBackend.OVERRIDEABLE]
_MIN_SHARED_PAGES = 128


class Attention(Protocol):
    """One pass's attention. It is one opaque object, because accelerate copies tensors and lists at every layer."""

    def __call__(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None
    ) -> Tensor:
        """Store the new keys and values, and attend. Every tensor is (token, head, size)."""
        ...


@dataclass
class Segment:
    """A page table whose last `new` pages are computed in this pass."""

    pages: Index
    new: int


def new_pages(segments: list[Segment]) -> Index:
    return np.concatenate([one.pages[-one.new :] for one in segments])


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


class _Group:
    """Neighbouring segments that attend in one call, so that the pages they share are read once."""

    def __init__(self, start: int, members: list[Segment], pages: Index, depth: Index) -> None:
        self.pages = torch.from_numpy(pages)
        self.distance = torch.from_numpy(np.concatenate([distances(one, pages, depth) for one in members]))
        self.start, self.end = start, start + len(self.distance)
        self._masks: dict[tuple[torch.device, int | None], Tensor] = {}

    def mask(self, like: Tensor, repeats: int, window: int | None) -> Tensor:
        if (like.device, window) not in self._masks:
            self._masks[like.device, window] = mask_of(self.distance.to(like.device), like.dtype, repeats, window)
        return self._masks[like.device, window]


class GroupedAttention:
    """A masked call for each group of requests. On the CPU, a start that all share is attended to once, apart."""

    def __init__(self, segments: list[Segment], depth: Index, kv_cache: KVCache, call_cost: int, share: bool) -> None:
        self.kv_cache = kv_cache
        self.written = torch.from_numpy(new_pages(segments))
        shared = _common_start(segments) if share else 0
        self.shared: slice | Tensor | None = _as_slice(segments[0].pages[:shared]) if shared else None
        self.groups: list[_Group] = []
        for members, pages in _cluster([Segment(one.pages[shared:], one.new) for one in segments], call_cost):
            self.groups.append(_Group(self.groups[-1].end if self.groups else 0, members, pages, depth))

    def __call__(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None
    ) -> Tensor:
        self._move_to(key.device)
        keys, values = self.kv_cache.write(layer, self.written, key, value)
        repeats = query.shape[1] // key.shape[1]
        query = stacked(query, repeats)
        calls = (
            (
                query[:, :, group.start * repeats : group.end * repeats],
                keys.index_select(1, group.pages)[None],
                values.index_select(1, group.pages)[None],
                group.mask(query, repeats, window),
            )
            for group in self.groups
        )
        if self.shared is None:
            parts = [scaled_dot_product_attention(*call, scale=scale) for call in calls]
            return unstacked(torch.cat(parts, 2), repeats)
        # This form of the kernel also gives each softmax's total, by which the two parts are weighed.
        attend = torch._scaled_dot_product_flash_attention_for_cpu
        own, totals = zip(*(attend(*call[:3], attn_mask=call[3], scale=scale) for call in calls), strict=True)
        start, total = attend(query, _gather(keys, self.shared), _gather(values, self.shared), scale=scale)
        weight = (torch.cat(totals, 2) - total).sigmoid_().to(start.dtype)
        return unstacked(start.lerp_(torch.cat(own, 2), weight[..., None]), repeats)

    def _move_to(self, device: torch.device) -> None:
        if self.written.device != device:
            self.written = self.written.to(device)
            for group in self.groups:
                group.pages = group.pages.to(device)


def _gather(stored: Tensor, pages: slice | Tensor) -> Tensor:
    return (stored[:, pages] if isinstance(pages, slice) else stored.index_select(1, pages))[None]


def stacked(query: Tensor, repeats: int) -> Tensor:
    """Heads that share keys become more queries of one head, so that the keys are not repeated."""
    return torch.unflatten(query, 1, (-1, repeats)).transpose(0, 1).flatten(1, 2)[None]


def unstacked(attended: Tensor, repeats: int) -> Tensor:
    return torch.unflatten(attended[0], 1, (-1, repeats)).transpose(0, 1).flatten(1, 2)


def distances(segment: Segment, pages: Index, depth: Index) -> NDArray[np.int32]:
    """From each new token back to each of the sorted `pages`; negative where the token may not see it."""
    positions = np.full(len(pages), np.iinfo(np.int32).max, np.int32)  # Others' pages count as lying in the future.
    positions[np.searchsorted(pages, segment.pages)] = depth[segment.pages]
    return depth[segment.pages[-segment.new :]].astype(np.int32)[:, None] - positions


def mask_of(distance: Tensor, dtype: torch.dtype, repeats: int, window: int | None) -> Tensor:
    hidden = (distance < 0) | (distance >= window) if window else distance < 0
    mask = torch.zeros_like(distance, dtype=dtype).masked_fill_(hidden, -torch.inf)
    return mask[:, None].expand(-1, repeats, -1).flatten(0, 1)


def _common_start(segments: list[Segment]) -> int:
    length = min(len(one.pages) - one.new for one in segments)
    starts = np.stack([one.pages[:length] for one in segments])
    length = int((starts == starts[0]).all(0).sum())  # Paths in a tree never meet again.
    if len(segments) == 1:  # Alone, a request gains only where its pages lie in a row and need no copying.
        length = int(np.argmin(np.append(starts[0] - np.arange(length) == starts[0, :1], False)))
    return length if length >= _MIN_SHARED_PAGES else 0


def _as_slice(pages: Index) -> slice | Tensor:
    low, high = int(pages.min()), int(pages.max()) + 1
    return slice(low, high) if high - low == len(pages) else torch.from_numpy(pages)


def _cluster(segments: list[Segment], call_cost: int) -> list[tuple[list[Segment], Index]]:
    """Join neighbours while one call over all their pages is cheaper than a call each."""

    def cost(tokens: int, pages: Index) -> int:
        return call_cost + len(pages) * (tokens + 10)  # Fetching a page costs as much as ten tokens attending to it.

    clusters: list[tuple[list[Segment], Index]] = []
    for segment in segments:
        if clusters:
            members, pages = clusters[-1]
            tokens, both = sum(one.new for one in members), np.union1d(pages, segment.pages)
            if cost(tokens + segment.new, both) <= cost(tokens, pages) + cost(segment.new, segment.pages):
                clusters[-1] = [*members, segment], both
                continue
        clusters.append(([segment], np.sort(segment.pages)))
    return clusters
