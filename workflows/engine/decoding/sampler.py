"""Picking one token from a row."""

import numpy as np

from workflows.engine.query import Logprobs
from workflows.engine.request import Sampling

_WIDEST = 1000  # Tokens to sample among, where top_k sets no limit.


class Sampler:
    def __init__(self, sampling: Sampling, greedy_width: int = 1) -> None:
        self.sampling = sampling
        self.is_greedy = sampling.temperature == 0
        self.width = greedy_width if self.is_greedy else min(sampling.top_k or _WIDEST, _WIDEST)
        """How many of the likeliest tokens a row has to name."""
        self._random = np.random.default_rng(None if sampling.seed is None else sampling.seed % 2**64)

    def pick(self, row: Logprobs) -> int:
        if self.is_greedy:
            return row.best[0]
        scores = np.array([row.scores[token] for token in row.best])
        weights = np.exp((scores - scores[0]) / self.sampling.temperature)
        weights /= weights.sum()
        weights[np.cumsum(weights) - weights >= self.sampling.top_p] = 0
        return int(self._random.choice(row.best, p=weights / weights.sum()))
