"""Logits into the few numbers that were asked for. Masks apply on the device, and one transfer brings it all back."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from workflows.engine.query import Logprobs, Probe


def upload(array: NDArray[Any] | list[int], device: torch.device) -> Tensor:
    """From pinned memory, a copy to a GPU does not make the host wait for the work that is queued there."""
    tensor = torch.tensor(array, dtype=torch.int64) if isinstance(array, list) else torch.from_numpy(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


def logprobs_of(logits: Tensor, probes: Sequence[tuple[int, Probe]]) -> list[Logprobs]:
    """Each probe comes with its row of `logits`."""
    device, size = logits.device, logits.shape[1]
    scores = torch.log_softmax(logits, -1, dtype=torch.float32)
    named = [row * size + token for row, probe in probes for token in probe.tokens]
    found = [scores[:, 0].sum()[None], scores.flatten()[upload(named, device)]]
    choosing = [(row, probe.mask()) for row, probe in probes if probe.best and probe.mask]
    count = min(max(probe.best for _, probe in probes), size)
    if choosing:
        masks = np.frombuffer(bytearray().join(mask for _, mask in choosing), np.uint8).reshape(len(choosing), -1)
        allowed = scores.index_select(0, upload([row for row, _ in choosing], device))
        allowed.masked_fill_(_forbidden(masks, device)[:, :size], -torch.inf)
        best = allowed.max(1, keepdim=True) if count == 1 else allowed.topk(count)
        found.append(torch.stack([best.indices.float(), best.values], 2).flatten())  # Exact up to 2**24 tokens.
    numbers = torch.cat(found).cpu().numpy()
    if math.isnan(numbers[0]):
        raise FloatingPointError("the model's output is not a number; try dtype float32")
    asked = iter(numbers[1 : 1 + len(named)].tolist())
    chosen = iter(numbers[1 + len(named) :].reshape(len(choosing), count, 2))
    rows = []
    for _, probe in probes:
        top = {int(token): score for token, score in next(chosen)[: probe.best].tolist()} if probe.best else {}
        top = {token: score for token, score in top.items() if score > -math.inf}
        rows.append(Logprobs({token: next(asked) for token in probe.tokens} | top, list(top)))
    return rows


def _forbidden(masks: NDArray[np.uint8], device: torch.device) -> Tensor:
    if device.type == "cpu":
        return torch.from_numpy(np.unpackbits(~masks, axis=1, bitorder="little").view(bool))
    return unpacked(upload(~masks, device))


def unpacked(masks: Tensor) -> Tensor:
    """A flag for each bit of each row, lowest bit first."""
    shifts = torch.arange(8, dtype=torch.uint8, device=masks.device)
    return ((masks[..., None] >> shifts) & 1).flatten(1).bool()
