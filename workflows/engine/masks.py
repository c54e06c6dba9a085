"""Which tokens a grammar allows next, for a whole batch in one call that uses every core."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from llguidance import LLExecutor, LLMatcher
from llguidance.numpy import fill_next_token_bitmask_par
from numpy.typing import NDArray

_MAX_THREADS = 16


@dataclass(slots=True)
class Mask:
    """A mask that is still to be computed."""

    matcher: LLMatcher | None
    real_tokens: NDArray[np.int32]
    """What is allowed where there is no grammar."""


def fill_masks(masks: Sequence[Mask]) -> NDArray[np.uint8]:
    """A row for each mask, with a bit for each token, lowest bit first. No two masks may have one matcher."""
    bits = np.empty((len(masks), len(masks[0].real_tokens)), np.int32)
    matchers = []
    for row, mask in enumerate(masks):
        if mask.matcher is None:
            bits[row] = mask.real_tokens
        else:
            matchers.append((mask.matcher, row))
    if matchers:
        fill_next_token_bitmask_par(_executor(os.getpid()), matchers, bits)
    return bits.view(np.uint8)


@cache
def _executor(process: int) -> LLExecutor:
    """One for each process, because its threads do not survive a fork."""
    return LLExecutor(min(os.cpu_count() or 1, _MAX_THREADS))
