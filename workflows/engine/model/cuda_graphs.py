"""The fast path for one NVIDIA GPU: one attention call a layer, and CUDA graphs for small passes.

Page tables and batching are PagedRunner's own. Only how a pass is computed differs.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from workflows.engine.model.architectures import Network
from workflows.engine.model.attention import KVCache, mask_of
from workflows.engine.model.logprobs import upload
from workflows.engine.model.page_tables import Index, Segment, distances, new_pages
from workflows.engine.paged_runner import PagedRunner

_GRAPH_TOKENS = (8, 32, 128)
_GRAPH_PAGES = (512, 2048, 8192)

Capture = Callable[[Callable[[], Tensor]], Callable[[], Tensor]]
"""Turns work on tensors that stay in place into a function that does the same work again."""


class VarlenAttention:
    """Every request's pages side by side, in one call of the variable-length flash kernel."""

    def __init__(self, segments: list[Segment], kv_cache: KVCache, device: torch.device) -> None:
        self.kv_cache, self.written = kv_cache, upload(new_pages(segments), device)
        self.pages = upload(np.concatenate([one.pages for one in segments]), device)
        lengths = [[one.new for one in segments], [len(one.pages) for one in segments]]
        self.bounds = [upload(np.cumsum([0, *some], dtype=np.int32), device) for some in lengths]
        self.longest = [max(some) for some in lengths]

    def __call__(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None
    ) -> Tensor:
        stored = self.kv_cache.write(layer, self.written, key, value)
        keys, values = (one.transpose(0, 1).index_select(0, self.pages) for one in stored)
        limits = {"window_size_left": window - 1, "window_size_right": 0} if window else {}
        # The kernel aligns its causal mask with the last key, which is where a request's new tokens stand.
        attended: Tensor = torch.ops.aten._flash_attention_forward(
            query.contiguous(), keys, values, *self.bounds, *self.longest, 0.0, True, False, scale=scale, **limits
        )[0]
        return attended


class StaticPass:
    """A pass of one size, whose inputs stay at their addresses. Smaller passes are padded to it."""

    def __init__(self, network: Network, kv_cache: KVCache, tokens: int, pages: int, capture: Capture) -> None:
        self.network, self.kv_cache, self.capture = network, kv_cache, capture
        self.sizes = [tokens, tokens, tokens, pages]
        self.inputs = torch.zeros(sum(self.sizes), dtype=torch.int64, device=network.device)
        self.tokens, self.positions, self.written, self.pages = self.inputs.split_with_sizes(self.sizes)
        self.distance = torch.zeros(tokens, pages, dtype=torch.int32, device=network.device)
        self._masks: dict[int | None, Tensor] = {}
        self._replay: Callable[[], Tensor] | None = None

    def run(self, tokens: list[int], positions: Index, segments: list[Segment], pages: Index, depth: Index) -> Tensor:
        # Padding writes to the spare page, and reads a real one: an unwritten page may hold anything, even NaN.
        fills = (0, 0, self.kv_cache.capacity - 1, pages[0])
        given = (np.asarray(tokens, np.int64), positions, new_pages(segments), pages)
        padded = [
            np.pad(some, (0, size - len(some)), constant_values=fill)
            for some, size, fill in zip(given, self.sizes, fills, strict=True)
        ]
        distance = np.full(self.distance.shape, -1, np.int32)
        distance[: len(tokens), : len(pages)] = np.concatenate([distances(one, pages, depth) for one in segments])
        distance[len(tokens) :, 0] = 0
        self.inputs.copy_(upload(np.concatenate(padded), self.inputs.device))
        self.distance.copy_(upload(distance, self.inputs.device))
        self._replay = self._replay or self.capture(self._work)
        return self._replay()[: len(tokens)]

    def _work(self) -> Tensor:
        self._masks = {}
        return self.network.states(self.tokens, self.positions, self)

    def __call__(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None
    ) -> Tensor:
        stored = self.kv_cache.write(layer, self.written, key, value)
        keys, values = (one.index_select(1, self.pages)[None] for one in stored)
        repeats = query.shape[1] // key.shape[1]
        if window not in self._masks:
            self._masks[window] = mask_of(self.distance, query.dtype, repeats, window)
        attended = scaled_dot_product_attention(
            _stacked(query, repeats), keys, values, self._masks[window], scale=scale
        )
        return _unstacked(attended, repeats)


class CudaGraphs:
    """Graphs share their memory: a pass's output is copied away before the next one runs."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.pool = device, torch.cuda.graph_pool_handle()

    def __call__(self, work: Callable[[], Tensor]) -> Callable[[], Tensor]:
        with torch.cuda.device(self.device):
            side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                work()  # Libraries allocate at their first call, which a capture forbids.
            torch.cuda.current_stream().wait_stream(side)
            with torch.cuda.graph(graph, pool=self.pool, capture_error_mode="thread_local"):
                output = work()

        def replay() -> Tensor:
            graph.replay()
            return output

        return replay


class CudaGraphRunner(PagedRunner):
    def __init__(self, network: Network, capacity: int, capture: Capture) -> None:
        super().__init__(network, capacity)
        self._capture = capture
        self._static: dict[tuple[int, int], StaticPass] = {}

    def _compute(self, tokens: list[int], positions: Index, segments: list[Segment]) -> Tensor:
        if len(tokens) <= _GRAPH_TOKENS[-1]:
            pages = np.unique(np.concatenate([one.pages for one in segments]))
            if len(pages) <= _GRAPH_PAGES[-1]:
                size = _bucket(len(tokens), _GRAPH_TOKENS), _bucket(len(pages), _GRAPH_PAGES)
                if size not in self._static:
                    self._static[size] = StaticPass(self.network, self.kv_cache, *size, self._capture)
                return self._static[size].run(tokens, positions, segments, pages, self.prefix_cache.depth)
        device = self.network.device
        attention = VarlenAttention(segments, self.kv_cache, device)
        return self.network.states(upload(tokens, device), upload(positions, device), attention)


def missing_requirement(network: Network) -> str | None:
    """What the fast path needs and this model lacks."""
    if network.device.type != "cuda" or torch.cuda.get_device_capability(network.device) < (8, 0):
        return "an NVIDIA GPU from Ampere on"
    if network.dtype not in (torch.bfloat16, torch.float16):
        return "16-bit weights"
    if any(kind in network.config.rope_parameters["rope_type"] for kind in ("dynamic", "longrope")):
        return "positions that do not depend on the text's length"
    return None


def _bucket(needed: int, sizes: tuple[int, ...]) -> int:
    return next(size for size in sizes if size >= needed)


def _stacked(query: Tensor, repeats: int) -> Tensor:
    """Heads that share keys become more queries of one head, so that the keys are not repeated."""
    return torch.unflatten(query, 1, (-1, repeats)).transpose(0, 1).flatten(1, 2)[None]


def _unstacked(attended: Tensor, repeats: int) -> Tensor:
    return torch.unflatten(attended[0], 1, (-1, repeats)).transpose(0, 1).flatten(1, 2)
