"""Attention in one call of the paged kernel for each layer. It copies no page, and needs no mask."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from workflows.engine.model.attention import KVCache
from workflows.engine.model.page_tables import Segment, new_pages

DECODING_ROWS = 16  # The fewest that tensor cores multiply.
PREFILL_ROWS = 64
LAUNCH_OPTIONS = {"num_warps": 4, "num_stages": 2}
_PROGRAMS = 1024  # Enough to keep every multiprocessor of a large card busy.
_MAX_SPLITS = 16
_NO_WINDOW = 2**30

Inputs = Callable[[str, torch.device], Tensor]
"""Gives one of the arrays of `kernel_inputs` on a device."""


def tile_rows(segments: list[Segment], repeats: int) -> int:
    """A row is one head of one token. Large tiles read the pages less often, but are mostly empty in decoding."""
    rows_each = sum(one.new for one in segments) * repeats / len(segments)
    return fitted_rows(PREFILL_ROWS if rows_each > PREFILL_ROWS / 2 else DECODING_ROWS, repeats)


def fitted_rows(rows: int, repeats: int) -> int:
    return max(rows, _power_of_two(repeats))


def kernel_inputs(segments: list[Segment], tokens_a_tile: int) -> dict[str, NDArray[Any]]:
    """The pages to write, every page table end to end, and the tiles.

    A tile is four numbers: its first token in the pass, how many tokens it has, where its page table starts, and how
    many of those pages its last token sees.
    """
    tiles: list[int] = []
    token = start = 0
    for one in segments:
        cached = len(one.pages) - one.new
        for done in range(0, one.new, tokens_a_tile):
            count = min(tokens_a_tile, one.new - done)
            tiles += (token + done, count, start, cached + done + count)
        token += one.new
        start += len(one.pages)
    return {
        "written": new_pages(segments),
        "table": np.concatenate([one.pages for one in segments], dtype=np.int32),
        "tiles": np.array(tiles, np.int32),
    }


def kernel_constants(kv_heads: int, repeats: int, size: int, itemsize: int, rows: int) -> dict[str, int]:
    """Triton compiles the kernel once for each set of these."""
    padded_size = max(_power_of_two(size), 16)
    return {
        "KV_HEADS": kv_heads,
        "REPEATS": repeats,
        "SIZE": size,
        "PADDED_SIZE": padded_size,
        "ROWS": rows,
        "COLUMNS": 64 if padded_size * itemsize <= 256 else 16,  # To fit in a small card's shared memory.
    }


class PagedAttention:
    def __init__(self, inputs: Inputs, rows: int, kv_cache: KVCache) -> None:
        self._inputs = inputs
        self._rows = rows
        self._kv_cache = kv_cache

    def __call__(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None
    ) -> Tensor:
        from workflows.engine.gpu.kernel import attend  # Triton is installed only with torch's builds for CUDA.

        device = query.device
        tokens, heads, size = query.shape
        kv_heads = key.shape[1]
        stored = self._kv_cache.write(layer, self._inputs("written", device), key, value)
        tiles = self._inputs("tiles", device)
        count = len(tiles) // 4
        # A few requests would leave most of the card idle, so their pages are split among more programs.
        splits = min(max(_PROGRAMS // (count * kv_heads), 1), _MAX_SPLITS)
        attended = query.new_empty(splits, tokens, heads, size, dtype=torch.float32)
        totals = query.new_empty(splits, tokens, heads, 1, dtype=torch.float32)
        tensors = (query.to(stored.dtype).contiguous(), stored, tiles, self._inputs("table", device), attended, totals)
        numbers = (float(scale), window or _NO_WINDOW, self._kv_cache.capacity, tokens)
        constants = kernel_constants(kv_heads, heads // kv_heads, size, stored.itemsize, self._rows)
        with torch.cuda.device(device) if device.type == "cuda" else nullcontext():  # Triton takes the current card.
            attend[count, kv_heads, splits](*tensors, *numbers, **constants, **LAUNCH_OPTIONS)
        if splits == 1:
            return attended[0].to(value.dtype)
        return attended.mul_(totals.softmax(0)).sum(0).to(value.dtype)


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()
