"""An index of a long text, so that looking up many values does not read it once for each."""

import numpy as np
from numpy.typing import NDArray

_BITS = 21  # Of a code point.


class Trigrams:
    def __init__(self, text: str) -> None:
        self._codes = _codes(text + "\0\0")
        keys = _keys(self._codes)
        self._starts = np.argsort(keys, kind="stable")
        self._keys = keys[self._starts]

    def starts(self, value: str) -> list[int]:
        """Every offset at which `value` stands, in order."""
        codes = _codes(value)
        lows = _keys(_codes(value.ljust(3, "\0")))
        highs = lows + ((1 << _BITS * max(3 - len(value), 0)) - 1)
        first, last = np.searchsorted(self._keys, lows), np.searchsorted(self._keys, highs, "right")
        rarest = int(np.argmin(last - first))
        found = self._starts[first[rarest] : last[rarest]] - rarest
        found = found[(found >= 0) & (found + len(codes) <= len(self._keys))]
        for offset, code in enumerate(codes):
            found = found[self._codes[found + offset] == code]
        return sorted(found.tolist())


def _codes(text: str) -> NDArray[np.int64]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4").astype(np.int64)


def _keys(codes: NDArray[np.int64]) -> NDArray[np.int64]:
    return codes[:-2] << 2 * _BITS | codes[1:-1] << _BITS | codes[2:]
