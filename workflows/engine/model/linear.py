"""Matrix products, where nearly all of the time goes. Layers that read the same input become one product."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

Linear = Callable[[Tensor], Tensor]
LinearMethod = Callable[[Tensor, Tensor | None], Linear]
"""Makes a linear layer from a weight and a bias."""

OPERATOR_ERRORS = (AttributeError, TypeError, RuntimeError)
"""What a private operator of torch raises where it is missing, has changed, or does not support the CPU."""


def fuse(method: LinearMethod, *layers: Any) -> Linear:
    weight = torch.cat([layer.weight.data for layer in layers]) if len(layers) > 1 else layers[0].weight.data
    return method(weight, None if layers[0].bias is None else torch.cat([layer.bias.data for layer in layers]))


def cpu_has(instructions: str) -> bool:
    """False too where torch cannot tell."""
    return bool(getattr(torch.cpu, f"_is_{instructions}_supported", bool)())


def cpu_dtype() -> torch.dtype:
    """16 bits where the CPU multiplies them itself. Emulated, they are slower than 32."""
    return torch.bfloat16 if cpu_has("avx512_bf16") or cpu_has("amx_tile") else torch.float32


def method_for(device: torch.device, dtype: torch.dtype) -> LinearMethod:
    return packed if device.type == "cpu" and _can_pack(dtype) else unpacked


def unpacked(weight: Tensor, bias: Tensor | None) -> Linear:
    return lambda states: nn.functional.linear(states, weight, bias)


def packed(weight: Tensor, bias: Tensor | None) -> Linear:
    """Laid out once as oneDNN wants it, instead of at every call."""
    weight = torch.ops.mkldnn._reorder_linear_weight(weight, 64)
    return lambda states: torch.ops.mkldnn._linear_pointwise(states, weight, bias, "none", [], "")


def _can_pack(dtype: torch.dtype) -> bool:
    """The operators are private, and oneDNN takes 16 bits only on some CPUs."""
    ones = torch.ones(2, 64, dtype=dtype)
    try:
        return dtype != torch.float16 and packed(ones, None)(ones).eq(64).all().item() is True
    except OPERATOR_ERRORS:
        return False
