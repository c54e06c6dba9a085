"""Logits into the few numbers that were asked for. Masks apply on the device, and one transfer brings it all back."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from workflows.engine.masks import fill_masks
from workflows.engine.model.transfers import download, upload
from workflows.engine.query import Logprobs, Probe

_LOG2_E = math.log2(math.e)
_AT_ONCE_ON_A_CPU = 2**19  # Logits that stay in the processor's cache from one operation to the next.


def logprobs_of(logits: Tensor, rows: Sequence[int], probes: list[Probe]) -> Callable[[], Iterator[Logprobs]]:
    """`rows` holds each probe's row of `logits`. The function that this returns waits for the device."""
    size = logits.shape[1]
    named = []
    choosing = []
    masks = []
    for row, probe in zip(rows, probes, strict=True):
        for token in probe.tokens:
            named.append(row * size + token)
        if probe.best and probe.mask:
            choosing.append(row)
            masks.append(probe.mask)
    count = min(max(probe.best for probe in probes), size)
    arrival = download(_select(logits, named, choosing, fill_masks(masks) if masks else None, count))

    def collect() -> Iterator[Logprobs]:
        numbers = arrival()
        if math.isnan(numbers[0]):
            raise FloatingPointError("the model's output is not a number; try dtype float32")
        return _answers(numbers[1:].tolist(), probes, len(named), count)

    return collect


def _select(logits: Tensor, named: list[int], rows: list[int], masks: NDArray[np.uint8] | None, count: int) -> Tensor:
    """A number that is NaN if any logit is, the `named` scores, and the `count` best tokens and scores of `rows`."""
    device = logits.device
    size = logits.shape[1]
    step = max(_AT_ONCE_ON_A_CPU // size, 1) if device.type == "cpu" else max(len(logits), len(rows))
    totals = torch.cat([_log_total(part) for part in logits.split(step)])
    places = upload(named, device)
    found = [totals.sum()[None], logits.flatten()[places] - totals[places // size]]
    if masks is not None:
        for some, bits in zip(upload(rows, device).split(step), upload(masks, device).split(step), strict=True):
            scores, tokens = _best(logits.index_select(0, some), bits, count)
            pairs = torch.stack([tokens.float(), scores - totals[some, None]], 1)  # Exact up to 2**24 tokens.
            found.append(pairs.flatten())
    return torch.cat(found)


def _log_total(logits: Tensor) -> Tensor:
    """logsumexp in 32 bits. On a CPU, exp2 is several times as fast as exp."""
    logits = logits.float()
    top = logits.amax(1, keepdim=True)
    weights = torch.add(top * -_LOG2_E, logits, alpha=_LOG2_E).exp2_()
    return weights.sum(1).log_().add_(top[:, 0])


def _best(logits: Tensor, masks: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The highest logits that the masks allow, and their tokens."""
    penalties = torch.embedding(_penalties(logits.device), masks.int()).flatten(1)
    allowed = penalties[:, : logits.shape[1]].add_(logits)
    if count > 1:
        return allowed.topk(count)
    if logits.device.type == "cpu":  # NumPy's is ten times as fast.
        tokens = torch.from_numpy(allowed.numpy().argmax(1)[:, None])
    else:
        tokens = allowed.argmax(1, keepdim=True)
    return allowed.gather(1, tokens), tokens


@cache
def _penalties(device: torch.device) -> Tensor:
    """For each byte of a mask, what to add to the logits of its eight tokens."""
    bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
    return upload(np.where(bits, 0, -np.inf).astype(np.float32), device)


def _answers(numbers: list[float], probes: list[Probe], named: int, count: int) -> Iterator[Logprobs]:
    """Each is made as it is read. Hundreds at once would set off Python's garbage collector at every pass."""
    asked = iter(numbers)
    start = named
    for probe in probes:
        row = Logprobs({}, [])
        for token in probe.tokens:
            row.scores[token] = next(asked)
        if probe.best:
            for at in range(start, start + min(probe.best, count)):
                if (score := numbers[at + count]) > -math.inf:
                    token = int(numbers[at])
                    row.scores[token] = score
                    row.best.append(token)
            start += 2 * count
        yield row
