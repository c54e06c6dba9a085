"""The fast path proves itself on the user's card as the model loads. What fails or differs is not used."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import sdpa_kernel

from workflows.core.errors import ModelLoadError, one_line
from workflows.engine.gpu.fast_path import FastPath
from workflows.engine.gpu.graphs import GRAPH_TOKENS, CudaGraphs, StaticPass
from workflows.engine.model.architectures import FusedNetwork, Network
from workflows.engine.model.attention import SDPA_BACKENDS, Attention, GroupedAttention, KVCache
from workflows.engine.model.page_tables import Index, Segment, new_pages
from workflows.engine.model.transfers import upload

log = logging.getLogger(__name__)

KERNEL = "The paged attention kernel"
GRAPHS = "CUDA graphs"

# Both are shares of a token's own size. The kernel is compared in every layer on the same inputs, so its error is one
# rounding. A graph is compared after the last layer, where the roundings of all the layers have added up.
_KERNEL_TOLERANCE = 0.03
_GRAPH_TOLERANCE = 0.15
_PROMPT = 150  # More than two blocks of the kernel, and more than one chunk of the plain path.
_PAGES = 2 * _PROMPT + max(GRAPH_TOKENS)


@dataclass(frozen=True)
class Verdict:
    """What the check found for one part of the fast path."""

    part: str
    difference: float | None = None
    """From the plain path, if the part ran."""
    lacks: str | None = None
    """What the part needs, if it was not tried."""
    fault: str | None = None

    @property
    def is_used(self) -> bool:
        return not (self.lacks or self.fault)

    def __str__(self) -> str:
        if self.lacks:
            return f"{self.part}: not used without {self.lacks}."
        if self.fault:
            return f"{self.part}: not used, because {self.fault}."
        return f"{self.part}: used. The largest difference in the check was {self.difference:.2%}."


def checked_fast_path(network: Network, kv_cache: KVCache) -> tuple[FastPath | None, list[Verdict]]:
    """As much of the fast path as gives the plain path's numbers. It writes to `kv_cache`, which must be unused."""
    if lacks := _kernel_lacks(network, kv_cache):
        return None, [Verdict(KERNEL, lacks=lacks)]
    path = FastPath(network, kv_cache)
    passes = _Passes(network.config.vocab_size)
    kernel = _verdict(KERNEL, _KERNEL_TOLERANCE, lambda: _check_kernel(path, passes))
    if not kernel.is_used:
        return None, [kernel]
    if lacks := _graphs_lack(network):
        return path, [kernel, Verdict(GRAPHS, lacks=lacks)]
    graphs: list[StaticPass] = []
    verdict = _verdict(GRAPHS, _GRAPH_TOLERANCE, lambda: _check_graphs(path, passes, graphs))
    if verdict.is_used:
        path.graphs = graphs
    return path, [kernel, verdict]


def _kernel_lacks(network: Network, kv_cache: KVCache) -> str | None:
    # On an older card Triton's compiler may end the whole process, which no check could catch.
    cards = network.devices
    if any(one.type != "cuda" or torch.cuda.get_device_capability(one) < (8, 0) for one in cards):
        return "an NVIDIA GPU from Ampere on"
    if find_spec("triton") is None:
        return "Triton, which torch installs on Linux"
    if kv_cache.capacity <= _PAGES:
        return f"room for {_PAGES} tokens in the cache"
    return None


def _graphs_lack(network: Network) -> str | None:
    if not isinstance(network, FusedNetwork):
        return "unquantised weights on one card, loaded by Tenon"
    if any(kind in network.config.rope_parameters["rope_type"] for kind in ("dynamic", "longrope")):
        return "positions that do not depend on the text's length"
    return None


def _verdict(part: str, tolerance: float, measure: Callable[[], float]) -> Verdict:
    try:
        with torch.inference_mode(), sdpa_kernel(SDPA_BACKENDS):
            difference = measure()
    except Exception as error:  # Triton, its C compiler and CUDA each fail in ways of their own.
        _require_working_card(part, error)
        verdict = Verdict(part, fault=f"the check raised {type(error).__name__}: {one_line(error, 200).rstrip('.')}")
    else:
        fault = None if difference <= tolerance else f"the check found a difference of {difference:.0%}"
        verdict = Verdict(part, difference, fault=fault)
    if verdict.fault:
        log.warning("%s The model runs more slowly. For a report, run python -m workflows.doctor --check.", verdict)
    return verdict


def _require_working_card(part: str, cause: Exception) -> None:
    """After a fault on the card itself, CUDA refuses all further work in this process."""
    try:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
    except RuntimeError:
        raise ModelLoadError(
            f"{part} failed on this GPU, which is unusable until the process ends: {one_line(cause, 200)} "
            "Set fast_gpu: false for this model in models.yaml."
        ) from cause


class _Passes:
    """Three requests on scattered pages, of which the second branches off the first."""

    def __init__(self, vocabulary: int) -> None:
        chance = np.random.default_rng(0)
        self._tokens = chance.integers(0, min(vocabulary, 30_000), _PAGES)
        self.depth = np.zeros(_PAGES, np.int64)
        long, branch, short, self._free = np.split(chance.permutation(_PAGES), [_PROMPT, _PROMPT + 37, _PROMPT + 42])
        self.prompts = [
            Segment(long, len(long)),
            Segment(np.concatenate([long[:70], branch]), len(branch)),
            Segment(short, len(short)),
        ]

    def step(self, tokens: int) -> list[Segment]:
        """The requests go on by this many tokens in all."""
        added = np.split(self._free[:tokens], [1, tokens - 1])
        pairs = zip(self.prompts, added, strict=True)
        return [Segment(np.concatenate([prompt.pages, pages]), len(pages)) for prompt, pages in pairs]

    def inputs(self, segments: list[Segment]) -> tuple[list[int], Index]:
        for one in segments:
            self.depth[one.pages] = np.arange(len(one.pages))
        written = new_pages(segments)
        return self._tokens[written].tolist(), self.depth[written]


class _Compared:
    """Runs both attentions on each layer's real inputs."""

    def __init__(self, plain: Attention, fast: Attention) -> None:
        self._plain = plain
        self._fast = fast
        self.differences: list[Tensor] = []

    def __call__(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None
    ) -> Tensor:
        found = self._fast(layer, query, key, value, scale, window)
        expected = self._plain(layer, query, key, value, scale, window)
        self.differences.append(_differences(found.flatten(1), expected.flatten(1)).max().cpu())
        return expected


def _check_kernel(path: FastPath, passes: _Passes) -> float:
    device = path.network.device
    differences = []
    for segments in (passes.prompts, passes.step(4)):
        tokens, positions = passes.inputs(segments)
        plain = GroupedAttention(segments, passes.depth, path.kv_cache, on_cpu=False, has_window=True)
        both = _Compared(plain, path.attention(segments))
        path.network.states(upload(tokens, device), upload(positions, device), both)
        differences += both.differences
    return float(torch.stack(differences).max())


def _check_graphs(path: FastPath, passes: _Passes, graphs: list[StaticPass]) -> float:
    """Fills `graphs`. Each is replayed with other inputs than it was captured with, after all have been captured."""
    capture = CudaGraphs(path.network.device)
    for size in reversed(GRAPH_TOKENS):  # The smaller ones then reuse the largest's memory.
        graphs.insert(0, StaticPass(path.network, path.kv_cache, size, capture))
    differences = []
    for graph in graphs:
        segments = passes.step(graph.size - 3)
        tokens, positions = passes.inputs(segments)
        found = graph.states(tokens, positions, segments).clone()
        differences.append(_differences(found, path.states(tokens, positions, segments)).mean())
    return float(torch.stack(differences).max())


def _differences(found: Tensor, expected: Tensor) -> Tensor:
    """For each token. It is NaN where either is, and NaN passes no comparison."""
    errors: Tensor = (found.float() - expected.float()).norm(dim=1)
    return errors.div_(expected.float().norm(dim=1).clamp_min(1e-6))
