"""One pass of the model for many requests: find room, compute what is not cached, answer the probes."""

import itertools
import time
from collections.abc import Iterator
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from workflows.engine.cost_model import CostModel
from workflows.engine.model.architectures import Network
from workflows.engine.model.attention import GroupedAttention, KVCache
from workflows.engine.model.logprobs import logprobs_of
from workflows.engine.model.page_tables import Index, Segment, new_pages
from workflows.engine.model.transfers import upload
from workflows.engine.prefix_cache import ROOT, PrefixCache
from workflows.engine.query import Logprobs, Probe, Prompt, Query

Answers = list[list[Logprobs]]

_LOGITS_AT_ONCE = {"cpu": 2**23}
_LOGITS_ON_A_GPU = 2**27


class Runner(Protocol):
    capacity: int
    """The most tokens that one request may hold."""
    max_batch_tokens: int
    max_requests: int

    @property
    def free_tokens(self) -> int:
        """How many tokens a pass can hold before they cost much more than one."""
        ...

    def admit(self, requests: list[list[Query]]) -> int:
        """How many of the requests, oldest first, there is room for in the next pass; at least one."""
        ...

    def run(self, requests: list[list[Query]]) -> list[Answers | None]:
        """One pass over admitted requests. None for one that needs more passes."""
        ...

    def reset(self) -> None:
        """Forget everything cached, after a pass that failed."""
        ...


class PagedRunner:
    def __init__(self, network: Network, capacity: int) -> None:
        self.network, self.capacity = network, capacity
        self._on_cpu = network.device.type == "cpu"
        self.max_batch_tokens, self.max_requests = (512, 64) if self._on_cpu else (4096, 256)
        self.cost_model = CostModel(16 if self._on_cpu else 128)
        self.prefix_cache = PrefixCache(capacity)
        self.kv_cache = KVCache(capacity + 1)  # Padding is written to the last page.
        self._states: Tensor | None = None  # Each page's last hidden state, so that a cached token can be scored.
        self.passes = self.tokens = 0

    @property
    def free_tokens(self) -> int:
        return self.cost_model.free_tokens

    def reset(self) -> None:
        self.prefix_cache.clear()

    def admit(self, requests: list[list[Query]]) -> int:
        self.prefix_cache.begin_pass()
        reserved = 0
        for count, queries in enumerate(requests):
            for prompt in {query.prompt for query in queries}:
                self.prefix_cache.pin(self._prompt_pages(prompt))
                reserved += len(prompt.tokens) - len(prompt.pages)
            for query in queries:
                tail = self._tail_pages(query)
                self.prefix_cache.pin(tail)
                reserved += len(query.tail) - len(tail)
            # A request that has not begun leaves those that have some room to grow.
            begun = any(query.prompt.computed for query in queries)
            if count and self.prefix_cache.pinned + reserved > self.capacity * (1 if begun else 0.8):
                return self.admit(requests[:count])  # Again, to let go of this request's pages.
        return len(requests)

    def _prompt_pages(self, prompt: Prompt) -> list[int]:
        if prompt.epoch != self.prefix_cache.epoch:
            prompt.pages, prompt.epoch = [], self.prefix_cache.epoch
        if (known := len(prompt.pages)) < len(prompt.tokens):
            prompt.pages += self.prefix_cache.match(prompt.tokens[known:], prompt.pages[-1] if known else ROOT)
        return prompt.pages

    def _tail_pages(self, query: Query) -> list[int]:
        prompt = self._prompt_pages(query.prompt)
        return self.prefix_cache.match(query.tail, prompt[-1]) if len(prompt) == len(query.prompt.tokens) else []

    @torch.inference_mode()
    def run(self, requests: list[list[Query]]) -> list[Answers | None]:
        began = time.perf_counter()
        tokens: list[int] = []
        segments: list[Segment] = []
        probes: list[tuple[int, Probe]] = []
        ready = []
        # Requests that are already decoding go first, so that a long prompt does not hold up their streams.
        for index in sorted(range(len(requests)), key=lambda index: self._is_prefilling(requests[index])):
            found = [self._extend(query, tokens, segments) for query in requests[index]]
            if None not in found:
                ready.append(index)
                probes += [probe for some in found for probe in some or ()]
        if segments:
            self._forward(tokens, segments)
        rows = iter(self._rows(probes))
        answers = {index: [[next(rows) for _ in query.probes] for query in requests[index]] for index in ready}
        if segments and probes:
            self.cost_model.record(len(tokens), time.perf_counter() - began)
        return [answers.get(index) for index in range(len(requests))]

    def _is_prefilling(self, queries: list[Query]) -> bool:
        return any(len(query.prompt.pages) < len(query.prompt.tokens) for query in queries)

    def _extend(self, query: Query, tokens: list[int], segments: list[Segment]) -> list[tuple[int, Probe]] | None:
        """Add what `query` lacks to the pass, as far as it fits. Once all is there, returns its probes' pages."""
        prompt = query.prompt
        pages = self._tail_pages(query)
        pages = prompt.pages + pages
        missing = (prompt.tokens + query.tail)[len(pages) :]
        if new := missing[: self.max_batch_tokens - len(tokens)]:
            prompt.computed += max(min(len(prompt.tokens) - len(pages), len(new)), 0)
            pages += self.prefix_cache.grow(new, pages[-1] if pages else ROOT)
            tokens += new
            segments.append(Segment(np.asarray(pages, np.int64), len(new)))
        if len(new) < len(missing):
            return None
        return [(pages[len(prompt.tokens) + probe.at - 1], probe) for probe in query.probes]

    def _forward(self, tokens: list[int], segments: list[Segment]) -> None:
        written = new_pages(segments)
        states = self._compute(tokens, self.prefix_cache.depth[written], segments)
        if self._states is None:
            self._states = states.new_empty(self.capacity, states.shape[-1])
        self._states.index_copy_(0, upload(written, states.device), states)
        self.passes += 1
        self.tokens += len(tokens)

    def _compute(self, tokens: list[int], positions: Index, segments: list[Segment]) -> Tensor:
        device = self.network.device
        has_window = bool(getattr(self.network.config, "sliding_window", None))
        attention = GroupedAttention(segments, self.prefix_cache.depth, self.kv_cache, self._on_cpu, has_window)
        return self.network.states(upload(tokens, device), upload(positions, device), attention)

    def _rows(self, probes: list[tuple[int, Probe]]) -> list[Logprobs]:
        step = _LOGITS_AT_ONCE.get(self.network.device.type, _LOGITS_ON_A_GPU) // self.network.config.vocab_size
        parts = (probes[start : start + step] for start in range(0, len(probes), step))
        return list(itertools.chain.from_iterable(map(self._logprobs, parts)))

    def _logprobs(self, probes: list[tuple[int, Probe]]) -> Iterator[Logprobs]:
        assert self._states is not None
        rows = {page: row for row, page in enumerate({page for page, _ in probes})}
        logits = self.network.logits(self._states.index_select(0, upload(list(rows), self._states.device)))
        return logprobs_of(logits, [(rows[page], probe) for page, probe in probes])
