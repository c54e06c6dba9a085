"""Matrix products, where nearly all of the time goes. Layers that read the same input become one product."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

Linear = Callable[[Tensor], Tensor]
LinearMethod = Callable[[Tensor, Tensor | None], Linear]
"""Makes a linear layer from a weight and a bias."""

_ROTATION_BLOCK = 64  # Inputs that are rotated together.


def fuse(method: LinearMethod, *layers: Any) -> Linear:
    weight = torch.cat([layer.weight.data for layer in layers]) if len(layers) > 1 else layers[0].weight.data
    return method(weight, None if layers[0].bias is None else torch.cat([layer.bias.data for layer in layers]))


def method_for(device: torch.device, dtype: torch.dtype) -> LinearMethod:
    if device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return unpacked
    fits = dtype == torch.float32 or (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return packed if fits else unpacked


def unpacked(weight: Tensor, bias: Tensor | None) -> Linear:
    return lambda states: nn.functional.linear(states, weight, bias)


def packed(weight: Tensor, bias: Tensor | None) -> Linear:
    """Laid out once as oneDNN wants it, instead of at every call."""
    weight = torch.ops.mkldnn._reorder_linear_weight(weight, 64)
    return lambda states: torch.ops.mkldnn._linear_pointwise(states, weight, bias, "none", [], "")


class Int8:
    """oneDNN's 8-bit product, with a scale for each row of the weight and each token.

    A few inputs are hundreds of times larger than the rest and would use up all 8 bits. Rotating inputs and weights
    alike spreads them out and leaves the product as it is.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self.rotation = _hadamard(min(_ROTATION_BLOCK, weight.shape[1] & -weight.shape[1]))
        weight = self._rotated(weight.float())
        # Without VNNI, oneDNN adds pairs of products in 16 bits, which full-range weights overflow.
        self.scales = weight.abs().amax(1).clamp_min(1e-12) / (127 if torch.cpu._is_vnni_supported() else 63)
        self.weight = torch.ops.onednn.qlinear_prepack(weight.div_(self.scales[:, None]).round_().to(torch.int8), None)
        self.zeros = torch.zeros(len(weight), dtype=torch.int64)
        self.bias = None if bias is None else bias.float()

    def __call__(self, states: Tensor) -> Tensor:
        states = self._rotated(states)
        scale = states.abs().amax(1, keepdim=True).clamp_min_(1e-12).div_(127)
        quantised = states.div_(scale).add_(128.5).to(torch.uint8)
        product: Tensor = torch.ops.onednn.qlinear_pointwise(
            quantised, 1.0, 128, self.weight, self.scales, self.zeros, None, 1.0, 0, torch.float32, "none", [], ""
        ).mul_(scale)
        return product if self.bias is None else product.add_(self.bias)

    def _rotated(self, rows: Tensor) -> Tensor:
        return (rows.reshape(-1, len(self.rotation)) @ self.rotation).view(rows.shape)


@cache
def _hadamard(size: int) -> Tensor:
    if size == 1:
        return torch.ones(1, 1)
    return torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / 2**0.5, _hadamard(size // 2))
