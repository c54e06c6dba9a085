"""For architectures that paged attention does not fit: the model's own forward and cache, one request at a time."""

import inspect
from typing import Any

import torch
from transformers.cache_utils import DynamicLayer

from workflows.engine.cost_model import CostModel
from workflows.engine.model.logprobs import logprobs_of
from workflows.engine.paged_runner import Answers, Collect
from workflows.engine.query import Logprobs, Query


class HFRunner:
    max_batch_tokens = max_requests = 1
    is_asynchronous = False

    def __init__(self, model: Any, capacity: int) -> None:
        self.model = model.eval()
        self.capacity = capacity
        self.cost_model = CostModel(0.0, 0)  # A guess would cost a pass of its own.
        self._accepted = inspect.signature(model.forward).parameters
        self._cache_name = next((name for name in ("cache", "past_key_values") if name in self._accepted), None)
        self.reset()

    def reset(self) -> None:
        self._cache: Any = None
        self._tokens: list[int] = []

    def admit(self, requests: list[list[Query]]) -> int:
        return 1

    @torch.inference_mode()
    def run(self, requests: list[list[Query]]) -> Collect:
        answers: list[Answers | None] = [[self._answer(query) for query in queries] for queries in requests]
        return lambda: answers

    def _answer(self, query: Query) -> list[Logprobs]:
        tokens = query.prompt.tokens + query.tail
        first = len(query.prompt.tokens) + query.probes[0].at - 1
        same = (at for at, (old, new) in enumerate(zip(self._tokens, tokens[:first], strict=False)) if old != new)
        kept = self._crop(next(same, min(len(self._tokens), first)))
        query.prompt.computed += max(len(query.prompt.tokens) - kept, 0)
        options: dict[str, Any] = {self._cache_name: self._cache, "use_cache": True} if self._cache_name else {}
        if "logits_to_keep" in self._accepted:
            options["logits_to_keep"] = len(tokens) - first
        output = self.model(input_ids=torch.tensor([tokens[kept:]], device=self.model.device), **options)
        self._cache = getattr(output, self._cache_name, None) if self._cache_name else None
        self._tokens = tokens if self._cache is not None else []
        logits = output.logits[0, [probe.at - len(query.tail) - 1 for probe in query.probes]]
        return list(logprobs_of(logits, range(len(logits)), query.probes)())

    def _crop(self, length: int) -> int:
        """Cut the cache back to `length` tokens. One that holds a window or a running state starts over."""
        if length < len(self._tokens):
            layers = getattr(self._cache, "layers", None)
            if not (length and layers and all(type(layer) is DynamicLayer for layer in layers)):
                self.reset()
                return 0
            self._cache.crop(length - len(self._tokens))
        return length
