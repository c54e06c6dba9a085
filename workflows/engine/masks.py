"""Which tokens a grammar allows next. llguidance computes many masks in one call, on every core and without the GIL."""

import os
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache

import numpy as np
from llguidance import LLExecutor, LLMatcher
from llguidance.numpy import fill_next_token_bitmask_par
from numpy.typing import NDArray

_MAX_THREADS = 16
_CALLERS = 4  # Each waits for the GIL before and after its call, and others should work meanwhile.


@dataclass(slots=True)
class Mask:
    """A mask that is still to be computed. Its matcher must be left alone until it is."""

    matcher: LLMatcher | None
    real_tokens: NDArray[np.int32]
    """What is allowed where there is no grammar."""
    started: tuple[Future[NDArray[np.int32]], int] | None = None
    """The call that computes it, and its row there."""


def start_masks(masks: list[Mask]) -> None:
    """Compute them in the background, for a later `fill_masks`."""
    if masks:
        call = _threads(os.getpid())[0].submit(_computed, masks)
        for row, mask in enumerate(masks):
            mask.started = (call, row)


def fill_masks(masks: Sequence[Mask]) -> NDArray[np.uint8]:
    """A row for each mask, with a bit for each token, lowest bit first. No two masks may have one matcher."""
    unstarted = [mask for mask in masks if mask.started is None]
    computed = iter(_computed(unstarted) if unstarted else ())
    bits = np.empty((len(masks), len(masks[0].real_tokens)), np.int32)
    for index, mask in enumerate(masks):
        if mask.started is None:
            bits[index] = next(computed)
        else:
            call, row = mask.started
            bits[index] = call.result()[row]
    return bits.view(np.uint8)


def _computed(masks: list[Mask]) -> NDArray[np.int32]:
    bits = np.empty((len(masks), len(masks[0].real_tokens)), np.int32)
    matchers = []
    for row, mask in enumerate(masks):
        if mask.matcher is None:
            bits[row] = mask.real_tokens
        else:
            matchers.append((mask.matcher, row))
    if matchers:
        fill_next_token_bitmask_par(_threads(os.getpid())[1], matchers, bits)
    return bits


@cache
def _threads(process: int) -> tuple[ThreadPoolExecutor, LLExecutor]:
    """For each process, because threads do not survive a fork."""
    return ThreadPoolExecutor(_CALLERS, "tenon-masks"), LLExecutor(min(os.cpu_count() or 1, _MAX_THREADS))
