"""Copies to and from a GPU that do not make the host wait for the work that is queued there."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


def upload(array: NDArray[Any] | list[int], device: torch.device) -> Tensor:
    tensor = torch.from_numpy(np.array(array, np.int64) if isinstance(array, list) else array)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def download(tensor: Tensor) -> Callable[[], NDArray[Any]]:
    """Start the copy. The function waits for it, but not for work that is queued later."""
    if tensor.device.type != "cuda":
        return lambda: tensor.cpu().numpy()
    copy = tensor.to("cpu", non_blocking=True)
    arrived = torch.cuda.current_stream(tensor.device).record_event()

    def wait() -> NDArray[Any]:
        arrived.synchronize()
        return copy.numpy()

    return wait


class DeviceCopies:
    """Arrays that the layers of a pass share. Each goes once to each device that asks for it."""

    def __init__(self, **arrays: NDArray[Any]) -> None:
        self._arrays = arrays
        self._tensors: dict[tuple[str, torch.device], Tensor] = {}

    def __call__(self, name: str, device: torch.device) -> Tensor:
        if (name, device) not in self._tensors:
            self._tensors[name, device] = upload(self._arrays[name], device)
        return self._tensors[name, device]
