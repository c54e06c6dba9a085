"""What a pass costs on this device, as measured: a fixed time, mostly for reading the weights, and a time a token."""

import math
import statistics
from collections import deque

import numpy as np

_CANDIDATES = np.geomspace(4, 256, 49)  # For the number of free tokens.
_MEMORY = 0.99  # How much of its weight a measurement keeps at each pass.
_GUESS_WEIGHT = 0.2
_DRAFT_SECONDS = 0.0005  # What the host spends on a request's guesses in one step, whether or not they come true.


class CostModel:
    def __init__(self, fixed_seconds: float, free_tokens: int) -> None:
        """The arguments are guesses, which hold until passes have been measured."""
        self.fixed_seconds = fixed_seconds
        self.free_tokens = free_tokens
        """The tokens that together cost as much as the fixed time."""
        self._errors = _GUESS_WEIGHT * np.abs(np.log(_CANDIDATES / max(free_tokens, 1)))
        self._recent: deque[tuple[int, float]] = deque(maxlen=9)

    def share(self, requests: int) -> float:
        """One request's share of the fixed time, in tokens. It is 0 where guessing would cost more than it can save."""
        if self.fixed_seconds / requests < _DRAFT_SECONDS:
            return 0.0
        return self.free_tokens / requests

    def record(self, tokens: int, seconds: float) -> None:
        """Each pass is compared only with the one before it, since a busy machine can halve its speed for a while."""
        if self._recent:
            last_tokens, last_seconds = self._recent[-1]
            expected = np.log((_CANDIDATES + tokens) / (_CANDIDATES + last_tokens))
            self._errors = _MEMORY * self._errors + np.abs(expected - math.log(seconds / last_seconds))
        self._recent.append((tokens, seconds))
        free = round(_CANDIDATES[self._errors.argmin()])
        self.free_tokens = free
        self.fixed_seconds = statistics.median(took * free / (free + size) for size, took in self._recent)
