"""Attention over pages, for a flat sequence that holds the new tokens of many requests.

This is the plain path. It uses only torch, runs on any device, and copies the pages that each group of requests reads.
"""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend
from torch.nn.functional import scaled_dot_product_attention

from workflows.engine.model.cpu_attention import attend_with_totals
from workflows.engine.model.page_tables import (
    AttentionCosts,
    Group,
    Index,
    PaddedGroups,
    Segment,
    SharedStart,
    batches,
    groups_of,
    new_pages,
    split_shared_starts,
)
from workflows.engine.model.transfers import DeviceCopies, upload

# On H100-class cards torch prefers cuDNN, which plans again for every new shape. Ours change with every pass.
SDPA_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH, SDPBackend.OVERRIDEABLE]

# What a call copies on a CPU should still be in the processor's cache when it is read.
_ON_A_CPU = AttentionCosts(group=50, call=2000, max_pages=2048)
_ON_A_GPU = AttentionCosts(group=0, call=50_000, max_pages=2**16)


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
        self._layers: dict[int, Tensor] = {}

    def write(self, layer: int, pages: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Returns the whole layer as (head, page, size), with the keys' heads before the values'."""
        both = torch.cat([key, value], 1).transpose(0, 1)
        if layer not in self._layers:
            self._layers[layer] = both.new_empty(len(both), self.capacity, both.shape[2])
        return self._layers[layer].index_copy_(1, pages, both)


class _Pages:
    """Pages that every layer reads."""

    def __init__(self, pages: Index) -> None:
        self._pages = pages
        self._rows: dict[torch.device, Tensor] = {}

    def copied_from(self, stored: Tensor) -> Tensor:
        """On a CPU, torch uses all its threads only to select along the first dimension."""
        heads, capacity, size = stored.shape
        device = stored.device
        if device not in self._rows:
            starts = torch.arange(0, heads * capacity, capacity, device=device)
            self._rows[device] = (starts[:, None] + upload(self._pages, device)).flatten()
        return stored.view(-1, size).index_select(0, self._rows[device]).view(heads, -1, size)


class _Call:
    """Groups that attend side by side."""

    def __init__(self, groups: list[Group], depth: Index, written: Index) -> None:
        padded = PaddedGroups(groups)
        self.size = padded.size
        self.tokens = padded.tokens
        self._padded = padded
        self._depth = depth
        self._written = written
        self._uploaded = DeviceCopies(tokens=padded.tokens)
        self._pages = _Pages(padded.pages.ravel())
        self._masks: dict[tuple[torch.device, int | None], Tensor] = {}

    def arguments(self, query: Tensor, stored: Tensor, window: int | None) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The query, keys, values and mask, as (head, group, row, size). `query` is (head, token, repeat, size)."""
        heads, _, repeats, size = query.shape
        device = query.device
        if (device, window) not in self._masks:
            hidden = self._hidden(device, window)[:, :, None].expand(-1, -1, repeats, -1)
            mask = torch.zeros(hidden.shape, dtype=query.dtype, device=device).masked_fill_(hidden, -torch.inf)
            self._masks[device, window] = mask.flatten(1, 2)[None]
        groups = self.size[0]
        rows = query.index_select(1, self._uploaded("tokens", device)).view(heads, groups, -1, size)
        keys, values = self._pages.copied_from(stored).view(2, heads, groups, -1, size)
        return rows, keys, values, self._masks[device, window]

    def _hidden(self, device: torch.device, window: int | None) -> Tensor:
        """(group, token, page). It is made on the device, so the host's work grows only with the pages."""
        padded = self._padded
        rows = upload(padded.rows.astype(np.int16), device)[:, :, None]
        hidden = rows < upload(padded.seen_from, device)[:, None]
        hidden |= rows >= upload(padded.seen_until, device)[:, None]
        if window:
            positions = self._depth[self._written[padded.tokens]].reshape(padded.rows.shape)
            too_old = upload(positions - window, device)[:, :, None]
            hidden |= upload(self._depth[padded.pages], device)[:, None] <= too_old
        return hidden


class _SharedCall:
    def __init__(self, start: SharedStart) -> None:
        self._pages = _Pages(start.pages)
        self._tokens = torch.from_numpy(start.tokens)

    def add_to(self, attended: Tensor, totals: Tensor, query: Tensor, stored: Tensor, scale: float) -> None:
        """`attended` and `totals` are of each token's other pages. The two parts are weighed by their totals."""
        query = query.index_select(1, self._tokens)
        keys, values = self._pages.copied_from(stored)[:, None].chunk(2)
        start, total = attend_with_totals(query.flatten(1, 2)[:, None], keys, values, None, scale=scale)
        own_total = totals.index_select(1, self._tokens)
        weight = own_total.sub_(total.view(own_total.shape)).sigmoid_()
        joined = start.view(query.shape).lerp_(attended.index_select(1, self._tokens), weight.to(start.dtype))
        attended.index_copy_(1, self._tokens, joined)


class GroupedAttention:
    """A few masked calls for all the requests. On a CPU, a start that many share is attended to once, apart."""

    def __init__(
        self, segments: list[Segment], depth: Index, kv_cache: KVCache, on_cpu: bool, has_window: bool
    ) -> None:
        self.kv_cache = kv_cache
        costs = _ON_A_CPU if on_cpu else _ON_A_GPU
        starts: list[SharedStart] = []
        if on_cpu and not has_window:
            starts, segments = split_shared_starts(segments, costs)
        written = new_pages(segments)
        self.calls = [_Call(some, depth, written) for some in batches(groups_of(segments, costs), costs)]
        self.shared = [_SharedCall(start) for start in starts]
        padded = np.concatenate([call.tokens for call in self.calls])
        self._uploaded = DeviceCopies(written=written, unpadding=np.unique(padded, return_index=True)[1])

    def __call__(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None
    ) -> Tensor:
        stored = self.kv_cache.write(layer, self._uploaded("written", key.device), key, value)
        # Heads that share keys become more rows of one head, so that the keys are not repeated.
        query = torch.unflatten(query, 1, (key.shape[1], -1)).transpose(0, 1).contiguous()
        calls = (call.arguments(query, stored, window) for call in self.calls)
        if query.device.type != "cpu":
            attended = self._unpadded([scaled_dot_product_attention(*call, scale=scale) for call in calls], query)
            return attended.transpose(0, 1).flatten(1, 2)
        own = [attend_with_totals(*call, scale=scale) for call in calls]
        attended = self._unpadded([one[0] for one in own], query)
        if self.shared:
            totals = self._unpadded([one[1] for one in own], query)
            for call in self.shared:
                call.add_to(attended, totals, query, stored, scale)
        return attended.transpose(0, 1).flatten(1, 2).to(query.dtype)

    def _unpadded(self, outputs: list[Tensor], query: Tensor) -> Tensor:
        """The calls' outputs as (head, token, repeat, size), in the order of the pass."""
        heads, _, repeats, _ = query.shape
        parts = [one.reshape(heads, -1, repeats, one.shape[-1]) for one in outputs]
        padded = torch.cat(parts, 1) if len(parts) > 1 else parts[0]
        return padded.index_select(1, self._uploaded("unpadding", query.device))
