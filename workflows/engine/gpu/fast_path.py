"""How a pass is computed on a GPU that has passed the check: by the paged kernel, in a CUDA graph if it is small."""

from torch import Tensor

from workflows.engine.gpu.attention import PagedAttention, kernel_inputs, tile_rows
from workflows.engine.gpu.graphs import StaticPass
from workflows.engine.model.architectures import Network
from workflows.engine.model.attention import KVCache
from workflows.engine.model.layers import repeats_of
from workflows.engine.model.page_tables import Index, Segment
from workflows.engine.model.transfers import DeviceCopies, upload


class FastPath:
    def __init__(self, network: Network, kv_cache: KVCache) -> None:
        self.network = network
        self.kv_cache = kv_cache
        self.graphs: list[StaticPass] = []
        """Smallest first."""

    def states(self, tokens: list[int], positions: Index, segments: list[Segment]) -> Tensor:
        for graph in self.graphs:
            if graph.fits(tokens, segments):
                return graph.states(tokens, positions, segments)
        device = self.network.device
        return self.network.states(upload(tokens, device), upload(positions, device), self.attention(segments))

    def attention(self, segments: list[Segment]) -> PagedAttention:
        repeats = repeats_of(self.network.config)
        rows = tile_rows(segments, repeats)
        return PagedAttention(DeviceCopies(**kernel_inputs(segments, rows // repeats)), rows, self.kv_cache)
