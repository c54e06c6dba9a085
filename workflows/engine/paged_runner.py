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
Collect = Callable[[], Iterable[Answers | None]]
"""Waits for a pass, and gives each request's answers. None is for a request that needs more passes."""

_LOGITS_AT_ONCE = {"cpu": 2**22}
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
        # Those that are under way nearly always fit again, so their pages are pinned in one call.
        begun = list(itertools.takewhile(_has_begun, requests))
        tables, reserved = self._needs(begun)
        cache.begin_pass(tables)
        if cache.pinned + reserved > self.capacity:
            begun = []
            reserved = 0
            cache.begin_pass()
        for count, queries in enumerate(requests[len(begun) :], len(begun)):
            tables, missing = self._needs([queries])
            for pages in tables:
                cache.pin(pages)
            reserved += missing
            # A request that has not begun leaves those that have some room to grow.
            share = 1 if _has_begun(queries) else 0.8
            if count and cache.pinned + reserved > self.capacity * share:
                return self.admit(requests[:count])  # Again, to let go of this request's pages.
        return len(requests)

    def _needs(self, requests: list[list[Query]]) -> tuple[list[Index], int]:
        """The cached pages that the requests read, and how many more they need."""
        tables = []
        more = 0
        for queries in requests:
            prompt = None
            for query in queries:
                pages, missing = self.prefix_cache.lookup(query)
                if query.prompt is prompt:  # The prompt has been counted.
                    tables.append(pages[len(prompt.tokens) :])
                    more += min(len(missing), len(query.tail))
                else:
                    tables.append(pages)
                    more += len(missing)
                prompt = query.prompt
        return tables, more

    @torch.inference_mode()
    def run(self, requests: list[list[Query]]) -> Collect:
        began = time.perf_counter()
        tokens: list[int] = []
        segments: list[Segment] = []
        tables: list[list[Index] | None] = [None] * len(requests)
        # Requests that are already decoding go first, so that a long prompt does not hold up their streams.
        for index in sorted(range(len(requests)), key=lambda index: _is_prefilling(requests[index])):
            tables[index] = self._extend(requests[index], tokens, segments)
        if segments:
            self._forward(tokens, segments)
        rows = iter(self._rows(_probes_of(requests, tables)))
        was_idle = self._collected == self._started
        self._started += 1
        number = self._started

        def collect() -> Iterator[Answers | None]:
            self._collected = number
            first = list(itertools.islice(rows, 1))
            if segments and first and was_idle and number == self._started:  # No other pass's time is in it.
                self.cost_model.record(len(tokens), time.perf_counter() - began)
            return _answers_of(requests, tables, itertools.chain(first, rows))

        return collect

    def _extend(self, queries: list[Query], tokens: list[int], segments: list[Segment]) -> list[Index] | None:
        """Add what a request lacks to the pass, as far as it fits. Once all is there, returns each query's pages."""
        tables = []
        for query in queries:
            pages, missing = self.prefix_cache.lookup(query)
            if new := missing[: self.max_batch_tokens - len(tokens)]:
                if (unread := len(query.prompt.tokens) - len(pages)) > 0:
                    query.prompt.computed += min(unread, len(new))
                pages = self.prefix_cache.extend(query, new)
                tokens += new
                segments.append(Segment(pages, len(new)))
            if len(new) < len(missing):
                return None
            tables.append(pages)
        return tables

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

    def _rows(self, probes: list[tuple[int, Probe]]) -> Iterator[Logprobs]:
        """Reading the first waits for the device, and raises whatever went wrong there."""
        step = _LOGITS_AT_ONCE.get(self.network.device.type, _LOGITS_ON_A_GPU) // self.network.config.vocab_size
        parts = [self._logprobs(probes[start : start + step]) for start in range(0, len(probes), step)]

        def rows() -> Iterator[Logprobs]:
            yield from itertools.chain(*[collect() for collect in parts])

        return rows()

    def _logprobs(self, probes: list[tuple[int, Probe]]) -> Callable[[], Iterator[Logprobs]]:
        assert self._states is not None
        row_of: dict[int, int] = {}
        rows = [row_of.setdefault(page, len(row_of)) for page, _ in probes]
        logits = self.network.logits(self._states.index_select(0, upload(list(row_of), self._states.device)))
        return logprobs_of(logits, rows, [probe for _, probe in probes])


def _probes_of(requests: list[list[Query]], tables: list[list[Index] | None]) -> list[tuple[int, Probe]]:
    """Those of the requests that are ready, each with the page whose hidden state answers it."""
    probes = []
    for queries, found in zip(requests, tables, strict=True):
        for query, pages in zip(queries, found or (), strict=False):
            last = len(query.prompt.tokens) - 1
            for probe in query.probes:
                probes.append((pages.item(last + probe.at), probe))
    return probes


def _answers_of(
    requests: list[list[Query]], tables: list[list[Index] | None], rows: Iterator[Logprobs]
) -> Iterator[Answers | None]:
    for queries, found in zip(requests, tables, strict=True):
        if found is None:
            yield None
        else:
            yield [list(itertools.islice(rows, len(query.probes))) for query in queries]


def _has_begun(queries: list[Query]) -> bool:
    return queries[0].prompt.computed > 0


def _is_prefilling(queries: list[Query]) -> bool:
    return len(queries[0].prompt.pages) < len(queries[0].prompt.tokens)
