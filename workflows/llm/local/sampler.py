"""Picking one token from a row."""

import numpy as np

from workflows.llm.backend import Sampling
from workflows.llm.local.query import Row


class Sampler:
    def __init__(self, sampling: Sampling) -> None:
        self.sampling = sampling
        self.is_greedy = sampling.temperature == 0
        self._random = np.random.default_rng(None if sampling.seed is None else sampling.seed % 2**64)

    def pick(self, scores: Row) -> int:
        """The index of one of `scores`, which are log-probabilities."""
        if self.is_greedy:
            return int(scores.argmax())
        count = min(self.sampling.top_k or len(scores), len(scores))
        best = np.argpartition(-scores, count - 1)[:count]
        best = best[np.argsort(-scores[best], kind="stable")]
        weights = np.exp((scores[best].astype(np.float64) - scores[best[0]]) / self.sampling.temperature)
        weights /= weights.sum()
        weights[np.cumsum(weights) - weights >= self.sampling.top_p] = 0
        return int(self._random.choice(best, p=weights / weights.sum()))
