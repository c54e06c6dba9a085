"""Attention over pages, for a flat sequence that holds the new tokens of many requests."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

NAME = "tenon_paged"

Index = NDArray[np.int64]


@dataclass
class Segment:
    """A page table whose last `new` pages are computed in this pass."""

    pages: Index
    new: int


@dataclass
class Group:
    """Neighbouring segments that attend in one call, so that the pages they share are read once."""

    start: int
    end: int
    pages: Tensor
    distance: Tensor
    """From each new token back to each page; negative where the token may not see it."""
    masks: dict[tuple[torch.device, int | None], Tensor] = field(default_factory=dict)

    def mask(self, like: Tensor, repeats: int, window: int | None) -> Tensor:
        if (like.device, window) not in self.masks:
            hidden = (self.distance < 0) | (self.distance >= window) if window else self.distance < 0
            mask = torch.zeros(hidden.shape, dtype=like.dtype).masked_fill_(hidden, -torch.inf)
            self.masks[like.device, window] = mask.to(like.device).repeat(repeats, 1)
        return self.masks[like.device, window]


class KeyValues:
    """Every layer's keys and values, by page. Each layer's are made on the device where that layer runs."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._layers: dict[int, tuple[Tensor, Tensor]] = {}

    def layer(self, index: int, key: Tensor) -> tuple[Tensor, Tensor]:
        if index not in self._layers:
            size = (self.capacity, key.shape[1], key.shape[3])
            self._layers[index] = key.new_empty(size), key.new_empty(size)
        return self._layers[index]


class Batch:
    """One pass. An opaque object, because accelerate would copy tensors, lists and dicts at every layer."""

    def __init__(self, segments: list[Segment], depth: Index, store: KeyValues, call_cost: int) -> None:
        self.store = store
        self.written = torch.from_numpy(np.concatenate([one.pages[-one.new :] for one in segments]))
        self.groups: list[Group] = []
        for members, pages in _cluster(segments, call_cost):
            start = self.groups[-1].end if self.groups else 0
            distance = np.concatenate([_distances(one, pages, depth) for one in members])
            self.groups.append(Group(start, start + len(distance), torch.from_numpy(pages), torch.from_numpy(distance)))

    def move_to(self, device: torch.device) -> None:
        if self.written.device != device:
            self.written = self.written.to(device)
            for group in self.groups:
                group.pages = group.pages.to(device)


def _cluster(segments: list[Segment], call_cost: int) -> list[tuple[list[Segment], Index]]:
    """Join neighbours while one call over all their pages is cheaper than a call each."""

    def cost(tokens: int, pages: int) -> int:
        return call_cost + pages * (tokens + 10)  # Fetching a page costs about as much as ten tokens attending to it.

    clusters: list[tuple[list[Segment], Index]] = []
    for segment in segments:
        if clusters:
            members, pages = clusters[-1]
            tokens, both = sum(one.new for one in members), np.union1d(pages, segment.pages)
            if cost(tokens + segment.new, len(both)) <= cost(tokens, len(pages)) + cost(
                segment.new, len(segment.pages)
            ):
                clusters[-1] = [*members, segment], both
                continue
        clusters.append(([segment], np.sort(segment.pages)))
    return clusters


def _distances(segment: Segment, pages: Index, depth: Index) -> NDArray[np.int32]:
    positions = np.full(len(pages), len(segment.pages), np.int32)  # Others' pages count as lying in the future.
    positions[np.searchsorted(pages, segment.pages)] = depth[segment.pages]
    return np.arange(len(segment.pages) - segment.new, len(segment.pages), dtype=np.int32)[:, None] - positions


def paged_attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    tenon_batch: Batch,
    scaling: float | None = None,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    batch = tenon_batch
    batch.move_to(key.device)
    keys, values = batch.store.layer(module.layer_idx, key)
    keys[batch.written] = key[0].transpose(0, 1)
    values[batch.written] = value[0].transpose(0, 1)
    heads, shared, size = query.shape[1], key.shape[1], query.shape[3]
    output = query.new_empty(query.shape[2], heads, size)
    for group in batch.groups:
        # Heads that share keys are stacked as more queries, so that the keys are not repeated.
        attended = scaled_dot_product_attention(
            query[:, :, group.start : group.end].reshape(1, shared, -1, size),
            keys.index_select(0, group.pages).transpose(0, 1)[None],
            values.index_select(0, group.pages).transpose(0, 1)[None],
            attn_mask=group.mask(query, heads // shared, sliding_window),
            scale=scaling,
        )
        output[group.start : group.end] = attended.reshape(heads, -1, size).transpose(0, 1)
    return output[None], None


AttentionInterface.register(NAME, paged_attention)
