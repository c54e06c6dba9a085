"""One pass of the model for many requests: find room, compute what is not cached, return the rows asked for."""

import copy
import itertools
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from workflows.llm.local import attention
from workflows.llm.local.attention import Batch, KeyValues, Segment
from workflows.llm.local.pages import ROOT, PageTree
from workflows.llm.local.query import Prompt, Query, Row

# Models whose every layer attends through the registered function, and whose logits are a plain projection.
PAGED_ARCHITECTURES = ("llama", "mistral", "qwen2", "qwen3")

Answers = list[list[Row]]


class Runner(Protocol):
    capacity: int
    """The most tokens that one request may hold."""
    pass_tokens: int
    max_requests: int
    free_tokens: int
    """How many tokens a pass can hold before they cost much more than one."""

    def admit(self, requests: list[list[Query]]) -> int:
        """How many of the requests, oldest first, there is room for in the next pass; at least one."""
        ...

    def run(self, requests: list[list[Query]]) -> list[Answers | None]:
        """One pass over admitted requests. None for one that needs more passes."""
        ...

    def reset(self) -> None:
        """Forget everything cached, after a pass that failed."""
        ...


def bytes_per_page(model: Any) -> int:
    config = model.config
    head = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    numbers = 2 * config.num_hidden_layers * config.num_key_value_heads * head + config.hidden_size
    return int(numbers * model.dtype.itemsize)


def twin_of(model: Any) -> Any:
    """A second set of modules around the same weights, so that a borrowed model stays as its owner left it."""
    return copy.deepcopy(model, {id(one): one for one in itertools.chain(model.parameters(), model.buffers())})


def log_probabilities(logits: Tensor) -> Row:
    rows: Row = torch.log_softmax(logits, -1, dtype=torch.float32).cpu().numpy()
    if np.isnan(rows[:, 0]).any():
        raise FloatingPointError("the model's output is not a number; try dtype float32")
    return rows


class PagedRunner:
    def __init__(self, model: Any, capacity: int) -> None:
        """Takes `model` over: its attention is replaced."""
        model.config._attn_implementation = attention.NAME
        self.model = model.eval()
        self.device = model.get_input_embeddings().weight.device
        self.capacity = capacity
        on_cpu = self.device.type == "cpu"
        self.pass_tokens, self.max_requests = (512, 64) if on_cpu else (4096, 256)
        self.free_tokens = 24 if on_cpu else 128
        self._call_cost = 2_000 if on_cpu else 2_000_000
        self.tree = PageTree(capacity)
        self._store = KeyValues(capacity)
        self._states: Tensor | None = None  # Each page's last hidden state, so that a cached token can be scored.
        self.passes = self.tokens = 0

    def reset(self) -> None:
        self.tree.clear()

    def admit(self, requests: list[list[Query]]) -> int:
        self.tree.begin_pass()
        promised = 0
        for count, queries in enumerate(requests):
            for prompt in {query.prompt for query in queries}:
                self.tree.pin(self._prompt_pages(prompt))
                promised += len(prompt.tokens) - len(prompt.pages)
            for query in queries:
                tail = self._tail_pages(query)
                self.tree.pin(tail)
                promised += len(query.tail) - len(tail)
            # A request that has not begun leaves those that have some room to grow.
            limit = self.capacity if any(query.tail for query in queries) else self.capacity * 0.8
            if count and self.tree.pinned + promised > limit:
                return self.admit(requests[:count])  # Again, to let go of this request's pages.
        return len(requests)

    def _prompt_pages(self, prompt: Prompt) -> list[int]:
        if prompt.epoch != self.tree.epoch:
            prompt.pages, prompt.epoch = [], self.tree.epoch
        if (known := len(prompt.pages)) < len(prompt.tokens):
            prompt.pages += self.tree.match(prompt.tokens[known:], prompt.pages[-1] if known else ROOT)
        return prompt.pages

    def _tail_pages(self, query: Query) -> list[int]:
        prompt = self._prompt_pages(query.prompt)
        return self.tree.match(query.tail, prompt[-1]) if len(prompt) == len(query.prompt.tokens) else []

    @torch.inference_mode()
    def run(self, requests: list[list[Query]]) -> list[Answers | None]:
        tokens: list[int] = []
        segments: list[Segment] = []
        wanted: dict[int, list[list[int]]] = {}
        # Requests that are already writing go first, so that a long prompt does not hold up their streams.
        for index in sorted(range(len(requests)), key=lambda index: self._is_reading(requests[index])):
            tables = [self._extend(query, tokens, segments) for query in requests[index]]
            if all(table is not None for table in tables):
                wanted[index] = [table or [] for table in tables]
        if segments:
            self._forward(tokens, segments)
        rows = self._rows(list({page for tables in wanted.values() for table in tables for page in table}))
        return [
            [[rows[page] for page in table] for table in wanted[index]] if index in wanted else None
            for index in range(len(requests))
        ]

    def _is_reading(self, queries: list[Query]) -> bool:
        return any(len(query.prompt.pages) < len(query.prompt.tokens) for query in queries)

    def _extend(self, query: Query, tokens: list[int], segments: list[Segment]) -> list[int] | None:
        """Add what `query` lacks to the pass, as far as it fits. Returns the pages of its rows once it is whole."""
        prompt = query.prompt
        pages = self._tail_pages(query)
        pages = prompt.pages + pages
        missing = (prompt.tokens + query.tail)[len(pages) :]
        if new := missing[: self.pass_tokens - len(tokens)]:
            prompt.computed += max(min(len(prompt.tokens) - len(pages), len(new)), 0)
            pages += self.tree.grow(new, pages[-1] if pages else ROOT)
            tokens += new
            segments.append(Segment(np.asarray(pages, np.int64), len(new)))
        return [pages[len(prompt.tokens) + row - 1] for row in query.rows] if len(new) == len(missing) else None

    def _forward(self, tokens: list[int], segments: list[Segment]) -> None:
        batch = Batch(segments, self.tree.depth, self._store, self._call_cost)
        positions = torch.from_numpy(self.tree.depth[batch.written.numpy()])
        states = self.model.base_model(
            input_ids=torch.tensor([tokens], device=self.device),
            position_ids=positions.to(self.device)[None],
            use_cache=False,
            tenon_batch=batch,
        ).last_hidden_state[0]
        if self._states is None:
            self._states = states.new_empty(self.capacity, states.shape[-1])
        self._states[batch.written.to(states.device)] = states
        self.passes += 1
        self.tokens += len(tokens)

    def _rows(self, pages: list[int]) -> dict[int, Row]:
        if self._states is None or not pages:
            return {}
        logits = self.model.get_output_embeddings()(self._states[pages])
        return dict(zip(pages, log_probabilities(logits), strict=True))
