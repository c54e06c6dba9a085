"""Linear layers in 8 bits on a CPU, with a scale for each row of the weight and for each token."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from workflows.engine.model.linear import OPERATOR_ERRORS, Linear, cpu_has, method_for

_ROTATION_BLOCK = 64  # Inputs that are rotated together.
_ROWS_AT_ONCE = 256  # Of a weight, as it is made smaller. They stay in the processor's cache.
# In a smaller matrix, rotating and rounding the inputs costs more than 8 bits save over 16.
_SMALLEST_BESIDE_BFLOAT16 = 2**22
_FEW_ROWS = 24  # So few are rotated sooner in 32 bits, because a product in 16 takes long to set up.
_STEP = 1 / 127

Product = Callable[[Tensor, Tensor], Tensor]
"""Takes rows in 32 bits, which it may overwrite, and each row's largest size. Multiplies the rows divided by that."""
Kernel = Callable[[Tensor, Tensor, torch.dtype], Product]
"""Packs an int8 weight and its rows' scales, for a product whose output has the given type."""


def fbgemm(weight: Tensor, scales: Tensor, dtype: torch.dtype) -> Product:
    with warnings.catch_warnings(action="ignore"):  # torch calls its quantised tensors deprecated.
        zeros = torch.zeros(len(weight), dtype=torch.int64)
        quantised = torch._make_per_channel_quantized_tensor(weight, scales.double(), zeros, 0)
        packed = torch.ops.quantized.linear_prepack(quantised, None)
    product = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32
    return lambda rows, largest: product(rows.div_(largest), _STEP, 128, packed).to(dtype)


def onednn(weight: Tensor, scales: Tensor, dtype: torch.dtype) -> Product:
    packed = torch.ops.onednn.qlinear_prepack(weight, [64, weight.shape[1]])
    zeros = torch.zeros(len(weight), dtype=torch.int64)
    settings: tuple[object, ...] = (_STEP, 128, packed, scales, zeros, None, 1.0, 0, dtype, "none", [], "")
    product = torch.ops.onednn.qlinear_pointwise.default

    def multiply(rows: Tensor, largest: Tensor) -> Tensor:
        # The half rounds to the nearest. Floats become bytes several times as fast by way of short integers.
        unsigned = rows.div_(largest * _STEP).add_(128.5).short().byte()
        output: Tensor = product(unsigned, *settings)
        return output

    return multiply


@dataclass(frozen=True)
class Int8Method:
    """A few inputs are hundreds of times larger than the rest and would use up all 8 bits.

    Rotating inputs and weights alike spreads them out and leaves the product as it is.
    """

    kernel: Kernel
    largest: int
    """Of a weight. Without VNNI, pairs of products are added in 16 bits, which weights of 127 overflow."""
    dtype: torch.dtype
    """Of inputs and outputs."""

    def __call__(self, weight: Tensor, bias: Tensor | None) -> Linear:
        bias = None if bias is None else bias.to(self.dtype)
        if self.dtype == torch.bfloat16 and weight.numel() < _SMALLEST_BESIDE_BFLOAT16:
            return method_for(weight.device, self.dtype)(weight.to(self.dtype), bias)
        quantised = torch.empty(weight.shape, dtype=torch.int8)
        scales = torch.empty(len(weight), 1)
        for start in range(0, len(weight), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            rows, largest = _rotated(weight[part].to(self.dtype))
            scales[part] = largest / self.largest
            quantised[part] = rows.div_(scales[part]).round_()
        product = self.kernel(quantised, scales[:, 0], self.dtype)

        def linear(states: Tensor) -> Tensor:
            rows, largest = _rotated(states)
            output = product(rows, largest).mul_(largest.to(self.dtype))
            return output if bias is None else output.add_(bias)

        return linear


@cache
def int8_method(dtype: torch.dtype) -> Int8Method | None:
    """The fastest kernel that this torch has, at the widest weights that it multiplies rightly on this CPU."""
    # A call to oneDNN costs as much as several tokens do, which only its use of VNNI and AMX makes up for.
    for kernel in (onednn, fbgemm) if cpu_has("vnni") else (fbgemm, onednn):
        for largest in (127, 63):
            with suppress(*OPERATOR_ERRORS):
                product = kernel(torch.full((64, 128), largest, dtype=torch.int8), torch.ones(64) / largest, dtype)
                outputs = (product(torch.ones(rows, 128), torch.ones(rows, 1)) for rows in (1, 64))
                if all(output.sub_(128).abs().max() < 0.01 for output in outputs):
                    return Int8Method(kernel, largest, dtype)
    return None


def _rotated(rows: Tensor) -> tuple[Tensor, Tensor]:
    """The rotated rows in 32 bits, and the size of each row's largest value."""
    if len(rows) <= _FEW_ROWS:
        rows = rows.float()
    across, within = _rotations(rows.shape[1], rows.dtype)
    blocks = (rows.reshape(-1, len(within)) @ within).view(-1, len(across), len(within))
    rows = torch.bmm(across.expand(len(blocks), -1, -1), blocks).view(rows.shape).float()
    return rows, rows.abs().amax(1, keepdim=True).clamp_min_(1e-12)


@cache
def _rotations(width: int, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """One across blocks of inputs and one within each. Together they cost far less than one of the whole width."""
    block = min(_ROTATION_BLOCK, width & -width)
    count = max(one for one in range(1, _ROTATION_BLOCK + 1) if width // block % one == 0)
    # Hartley's matrix, unlike Hadamard's, exists in every size.
    angles = torch.outer(*[torch.arange(count, dtype=torch.float64)] * 2) * (2 * torch.pi / count)
    return ((angles.cos() + angles.sin()) / count**0.5).to(dtype), _hadamard(block).to(dtype)


def _hadamard(size: int) -> Tensor:
    if size == 1:
        return torch.ones(1, 1)
    return torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / 2**0.5, _hadamard(size // 2))
