"""CUDA graphs, which start a whole small pass with one call instead of several hundred."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from workflows.engine.gpu.attention import DECODING_ROWS, PagedAttention, fitted_rows, kernel_inputs
from workflows.engine.model.architectures import Network
from workflows.engine.model.attention import KVCache
from workflows.engine.model.layers import repeats_of
from workflows.engine.model.page_tables import Index, Segment
from workflows.engine.model.transfers import upload

GRAPH_TOKENS = (8, 32, 64, 128, 192, 256)
_TABLE_PAGES = 2**20

Capture = Callable[[Callable[[], Tensor]], Callable[[], Tensor]]
"""Turns work on tensors that stay in place into a function that does the same work again."""


class StaticPass:
    """A pass of one size, whose inputs stay at their addresses. Smaller passes are padded to it."""

    def __init__(self, network: Network, kv_cache: KVCache, size: int, capture: Capture) -> None:
        self.size = size
        self._device = network.device
        self._spare_page = kv_cache.capacity - 1
        repeats = repeats_of(network.config)
        rows = fitted_rows(DECODING_ROWS, repeats)
        self._tokens_a_tile = rows // repeats
        inputs = {
            "tokens": torch.zeros(size, dtype=torch.int64, device=self._device),
            "positions": torch.zeros(size, dtype=torch.int64, device=self._device),
            "written": torch.zeros(size, dtype=torch.int64, device=self._device),
            "tiles": torch.zeros(4 * size, dtype=torch.int32, device=self._device),
            "table": torch.zeros(_TABLE_PAGES + size, dtype=torch.int32, device=self._device),
        }
        self._inputs = inputs
        self._fill([], np.zeros(0, np.int64), [])
        attention = PagedAttention(lambda name, _: inputs[name], rows, kv_cache)
        self._replay = capture(lambda: network.states(inputs["tokens"], inputs["positions"], attention))

    def fits(self, tokens: list[int], segments: list[Segment]) -> bool:
        return len(tokens) <= self.size and sum(len(one.pages) for one in segments) <= _TABLE_PAGES

    def states(self, tokens: list[int], positions: Index, segments: list[Segment]) -> Tensor:
        """The next pass overwrites them."""
        self._fill(tokens, positions, segments)
        return self._replay()[: len(tokens)]

    def _fill(self, tokens: list[int], positions: Index, segments: list[Segment]) -> None:
        """The padding is one more request, which writes and reads only the spare page. Tiles of no tokens follow."""
        padding = self.size - len(tokens)
        if padding:
            segments = [*segments, Segment(np.full(padding, self._spare_page), padding)]
        arrays = kernel_inputs(segments, self._tokens_a_tile)
        arrays["tokens"] = np.array(tokens + [0] * padding, np.int64)
        arrays["positions"] = np.concatenate([positions, np.zeros(padding, np.int64)])
        arrays["tiles"] = np.concatenate([arrays["tiles"], np.zeros(4 * self.size - len(arrays["tiles"]), np.int32)])
        for name, array in arrays.items():
            self._inputs[name][: len(array)] = upload(array, self._device)


class CudaGraphs:
    """Graphs share their memory: a pass's output is copied away before the next one runs."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.pool = torch.cuda.graph_pool_handle()
        self.stream = torch.cuda.Stream(device)  # One for all, because only one stream reuses its own memory.

    def __call__(self, work: Callable[[], Tensor]) -> Callable[[], Tensor]:
        with torch.cuda.device(self.device):
            side = self.stream
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                work()  # Libraries allocate at their first call, which a capture forbids.
            torch.cuda.current_stream().wait_stream(side)
            graph = torch.cuda.CUDAGraph()
            # A capture that fails leaves its own stream current, so the outer block restores ours. Without `stream`,
            # torch captures on the card of the process's first graph.
            with (
                torch.cuda.stream(side),
                torch.cuda.graph(graph, pool=self.pool, stream=side, capture_error_mode="thread_local"),
            ):
                output = work()

        def replay() -> Tensor:
            graph.replay()
            return output

        return replay
