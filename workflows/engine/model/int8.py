"""Linear layers in 8 bits on a CPU, with a scale for each row of the weight and for each token."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from workflows.engine.model.linear import OPERATOR_ERRORS, Linear, cpu_has

_ROTATION_BLOCK = 64  # Inputs that are rotated together.
_STEP = 1 / 127

Kernel = Callable[[Tensor, Tensor], Linear]
"""Packs an int8 weight and its rows' scales. The product takes inputs from -1 to 1, and may overwrite them."""


def fbgemm(weight: Tensor, scales: Tensor) -> Linear:
    with warnings.catch_warnings(action="ignore"):  # torch calls its quantised tensors deprecated.
        zeros = torch.zeros(len(weight), dtype=torch.int64)
        quantised = torch._make_per_channel_quantized_tensor(weight, scales.double(), zeros, 0)
        packed = torch.ops.quantized.linear_prepack(quantised, None)
    product = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32
    return lambda states: product(states, _STEP, 128, packed)


def onednn(weight: Tensor, scales: Tensor) -> Linear:
    packed, zeros = torch.ops.onednn.qlinear_prepack(weight, None), torch.zeros(len(weight), dtype=torch.int64)
    settings: tuple[object, ...] = (_STEP, 128, packed, scales, zeros, None, 1.0, 0, torch.float32, "none", [], "")
    return lambda states: torch.ops.onednn.qlinear_pointwise(states.div_(_STEP).add_(128.5).byte(), *settings)


@dataclass(frozen=True)
class Int8Method:
    """A few inputs are hundreds of times larger than the rest and would use up all 8 bits.

    Rotating inputs and weights alike spreads them out and leaves the product as it is.
    """

    kernel: Kernel
    largest: int
    """Of a weight. Without VNNI, pairs of products are added in 16 bits, which weights of 127 overflow."""

    def __call__(self, weight: Tensor, bias: Tensor | None) -> Linear:
        weight, scales = _normalised(weight.float())
        product = self.kernel(weight.mul_(self.largest).round_().to(torch.int8), scales[:, 0] / self.largest)
        bias = None if bias is None else bias.float()

        def linear(states: Tensor) -> Tensor:
            states, scale = _normalised(states)
            return product(states).mul_(scale) if bias is None else bias.addcmul(product(states), scale)

        return linear


@cache
def int8_method() -> Int8Method | None:
    """The fastest kernel that this torch has, at the widest weights that it multiplies rightly on this CPU."""
    # A call to oneDNN costs as much as several tokens do, but only oneDNN uses AMX.
    for kernel in (onednn, fbgemm) if cpu_has("amx_tile") else (fbgemm, onednn):
        for largest in (127, 63):
            with suppress(*OPERATOR_ERRORS):
                product = kernel(torch.full((64, 128), largest, dtype=torch.int8), torch.ones(64) / largest)
                if all(product(torch.ones(rows, 128)).sub_(128).abs().max() < 0.01 for rows in (1, 64)):
                    return Int8Method(kernel, largest)
    return None


def _normalised(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Rotated rows whose largest value is 1, and what each was divided by."""
    across, within = _rotations(rows.shape[1])
    blocks = (rows.reshape(-1, len(within)) @ within).view(-1, len(across), len(within))
    rows = torch.bmm(across.expand(len(blocks), -1, -1), blocks).view(rows.shape)
    scale = rows.abs().amax(1, keepdim=True).clamp_min_(1e-12)
    return rows.div_(scale), scale


@cache
def _rotations(width: int) -> tuple[Tensor, Tensor]:
    """One across blocks of inputs and one within each. Together they cost far less than one of the whole width."""
    block = min(_ROTATION_BLOCK, width & -width)
    count = max(one for one in range(1, _ROTATION_BLOCK + 1) if width // block % one == 0)
    # Hartley's matrix, unlike Hadamard's, exists in every size.
    angles = torch.outer(*[torch.arange(count, dtype=torch.float64)] * 2) * (2 * torch.pi / count)
    return ((angles.cos() + angles.sin()) / count**0.5).float(), _hadamard(block)


def _hadamard(size: int) -> Tensor:
    if size == 1:
        return torch.ones(1, 1)
    return torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / 2**0.5, _hadamard(size // 2))
