"""What a pass costs on this device, as measured: a fixed time, mostly for reading the weights, and a time a token."""

import statistics
from collections import defaultdict, deque

_SAMPLES = 9
_FEWEST, _MOST = 4, 256
_DRAFT_SECONDS = 0.0005  # What the host spends on a request's guesses in one step, whether or not they come true.


class CostModel:
    def __init__(self, fixed_seconds: float, free_tokens: int) -> None:
        """The arguments are guesses, which hold until passes have been measured."""
        self.fixed_seconds = fixed_seconds
        self.free_tokens = free_tokens
        """The tokens that together cost as much as the fixed time."""
        self._recent: dict[int, deque[tuple[int, float]]] = defaultdict(lambda: deque(maxlen=_SAMPLES))

    def share(self, requests: int) -> float:
        """One request's share of the fixed time, in tokens. It is 0 where guessing would cost more than it can save."""
        if self.fixed_seconds / requests < _DRAFT_SECONDS:
            return 0.0
        return self.free_tokens / requests

    def record(self, tokens: int, seconds: float) -> None:
        """Passes are sorted by size. The line through the medians of the smallest and the largest gives both costs."""
        self._recent[tokens.bit_length()].append((tokens, seconds))
        sizes = sorted(size for size, passes in self._recent.items() if len(passes) >= 3)
        if not sizes or sizes[-1] - sizes[0] < 2 or sizes[0] > self.free_tokens.bit_length():
            return
        (few, short), (many, long) = (
            map(statistics.median, zip(*self._recent[size], strict=True)) for size in (sizes[0], sizes[-1])
        )
        each = max((long - short) / (many - few), 1e-9)
        self.fixed_seconds = short - each * few
        self.free_tokens = int(min(max(short / each - few, _FEWEST), _MOST))
