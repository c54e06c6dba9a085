"""One pass of the model for many requests: find room, compute what is not cached, answer the probes."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

import torch
from torch import Tensor

from workflows.engine.cost_model import CostModel
from workflows.engine.gpu.check import Verdict, checked_fast_path
from workflows.engine.gpu.fast_path import FastPath
from workflows.engine.model.architectures import Network
from workflows.engine.model.attention import GroupedAttention, KVCache
from workflows.engine.model.logprobs import logprobs_of
from workflows.engine.model.page_tables import Index, Segment, new_pages
from workflows.engine.model.transfers import upload
from workflows.engine.prefix_cache import PrefixCache
from workflows.engine.query import Logprobs, Probe, Query

Answers = list[list[Logprobs]]
Collect = Callable[[], list[Answers | None]]
"""Waits for a pass, and gives each request's answers. None is for a request that needs more passes."""

_LOGITS_AT_ONCE = {"cpu": 2**23}
_LOGITS_ON_A_GPU = 2**26


class Runner(Protocol):
    capacity: int
    """The most tokens that one request may hold."""
    max_batch_tokens: int
    max_requests: int
    is_asynchronous: bool
    """Whether the device computes a pass while the host goes on."""
    cost_model: CostModel

    def admit(self, requests: list[list[Query]]) -> int:
        """How many of the requests, oldest first, there is room for in the next pass; at least one."""
        ...

    def run(self, requests: list[list[Query]]) -> Collect:
        """Start one pass over admitted requests. Passes are collected in the order in which they start."""
        ...

    def reset(self) -> None:
        """Forget everything cached, after a pass that failed."""
        ...


class PagedRunner:
    def __init__(self, network: Network, capacity: int) -> None:
        self.network = network
        self.capacity = capacity
        self._on_cpu = network.device.type == "cpu"
        self.is_asynchronous = network.device.type not in ("cpu", "mps")
        self.max_batch_tokens = 512 if self._on_cpu else 4096
        self.max_requests = 64 if self._on_cpu else 256
        self.cost_model = CostModel(0.03, 16) if self._on_cpu else CostModel(0.01, 128)
        self.prefix_cache = PrefixCache(capacity)
        self.kv_cache = KVCache(capacity + 1)  # Padding is written to the last page.
        self.fast_path: FastPath | None = None
        self.verdicts: list[Verdict] = []
        self._states: Tensor | None = None  # Each page's last hidden state, so that a cached token can be scored.
        self.passes = self.tokens = 0
        self._started = self._collected = 0

    def try_fast_path(self) -> None:
        """Before the first request."""
        self.fast_path, self.verdicts = checked_fast_path(self.network, self.kv_cache)

    def reset(self) -> None:
        self.prefix_cache.clear()

    def admit(self, requests: list[list[Query]]) -> int:
        cache = self.prefix_cache
        cache.begin_pass()
        reserved = 0
        for count, queries in enumerate(requests):
            prompt = None
            for query in queries:
                pages, missing = cache.lookup(query)
                if query.prompt is prompt:  # The prompt has been counted.
                    cache.pin(pages[len(prompt.tokens) :])
                    reserved += min(len(missing), len(query.tail))
                else:
                    cache.pin(pages)
                    reserved += len(missing)
                prompt = query.prompt
            # A request that has not begun leaves those that have some room to grow.
            share = 1 if prompt and prompt.computed else 0.8
            if count and cache.pinned + reserved > self.capacity * share:
                return self.admit(requests[:count])  # Again, to let go of this request's pages.
        return len(requests)

    @torch.inference_mode()
    def run(self, requests: list[list[Query]]) -> Collect:
        began = time.perf_counter()
        tokens: list[int] = []
        segments: list[Segment] = []
        probes: list[tuple[int, Probe]] = []
        ready = []
        # Requests that are already decoding go first, so that a long prompt does not hold up their streams.
        for index in sorted(range(len(requests)), key=lambda index: _is_prefilling(requests[index])):
            found = [self._extend(query, tokens, segments) for query in requests[index]]
            if None not in found:
                ready.append(index)
                probes += [probe for some in found for probe in some or ()]
        if segments:
            self._forward(tokens, segments)
        rows = iter(self._rows(probes))
        was_idle = self._collected == self._started
        self._started += 1
        number = self._started

        def collect() -> list[Answers | None]:
            self._collected = number
            answers = {index: [[next(rows) for _ in query.probes] for query in requests[index]] for index in ready}
            if segments and probes and was_idle and number == self._started:  # No other pass's time is in it.
                self.cost_model.record(len(tokens), time.perf_counter() - began)
            return [answers.get(index) for index in range(len(requests))]

        return collect

    def _extend(self, query: Query, tokens: list[int], segments: list[Segment]) -> list[tuple[int, Probe]] | None:
        """Add what `query` lacks to the pass, as far as it fits. Once all is there, returns its probes' pages."""
        size = len(query.prompt.tokens)
        pages, missing = self.prefix_cache.lookup(query)
        if new := missing[: self.max_batch_tokens - len(tokens)]:
            if len(pages) < size:
                query.prompt.computed += min(size - len(pages), len(new))
            pages = self.prefix_cache.extend(query, new)
            tokens += new
            segments.append(Segment(pages, len(new)))
        if len(new) < len(missing):
            return None
        return [(pages.item(size + probe.at - 1), probe) for probe in query.probes]

    def _forward(self, tokens: list[int], segments: list[Segment]) -> None:
        written = new_pages(segments)
        states = self._compute(tokens, self.prefix_cache.depth[written], segments)
        if self._states is None:
            self._states = states.new_empty(self.capacity, states.shape[-1])
        self._states[upload(written, states.device)] = states
        self.passes += 1
        self.tokens += len(tokens)

    def _compute(self, tokens: list[int], positions: Index, segments: list[Segment]) -> Tensor:
        if self.fast_path:
            return self.fast_path.states(tokens, positions, segments)
        device = self.network.device
        has_window = bool(getattr(self.network.config, "sliding_window", None))
        attention = GroupedAttention(segments, self.prefix_cache.depth, self.kv_cache, self._on_cpu, has_window)
        return self.network.states(upload(tokens, device), upload(positions, device), attention)

    def _rows(self, probes: list[tuple[int, Probe]]) -> Iterable[Logprobs]:
        step = _LOGITS_AT_ONCE.get(self.network.device.type, _LOGITS_ON_A_GPU) // self.network.config.vocab_size
        parts = [self._logprobs(probes[start : start + step]) for start in range(0, len(probes), step)]
        return itertools.chain.from_iterable(parts)

    def _logprobs(self, probes: list[tuple[int, Probe]]) -> Iterator[Logprobs]:
        assert self._states is not None
        rows = {page: row for row, page in enumerate({page for page, _ in probes})}
        logits = self.network.logits(self._states.index_select(0, upload(list(rows), self._states.device)))
        return logprobs_of(logits, [(rows[page], probe) for page, probe in probes])


def _is_prefilling(queries: list[Query]) -> bool:
    return len(queries[0].prompt.pages) < len(queries[0].prompt.tokens)
