"""Faster matrix products on the CPU: weights laid out once as oneDNN wants them, instead of at every call."""

from typing import Any

import torch
from torch import Tensor, nn


class PackedLinear(nn.Module):
    """One or more linear layers with the same input, as one product."""

    def __init__(self, *layers: nn.Linear) -> None:
        super().__init__()
        self.sizes = [layer.out_features for layer in layers]
        self.packed = torch.ops.mkldnn._reorder_linear_weight(torch.cat([layer.weight.data for layer in layers]), 64)
        self.offset = None if layers[0].bias is None else torch.cat([layer.bias.data for layer in layers])

    def forward(self, states: Tensor) -> Tensor:
        product: Tensor = torch.ops.mkldnn._linear_pointwise(states, self.packed, self.offset, "none", [], "")
        return product


def can_pack(model: Any) -> bool:
    if not torch.backends.mkldnn.is_available() or any(one.device.type != "cpu" for one in model.parameters()):
        return False
    return bool(
        model.dtype == torch.float32 or (model.dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())
    )


def pack(model: Any) -> None:
    """Replace the model's linear layers, in place."""
    for parent in [module for module in model.modules() if type(module) is not nn.Linear]:
        for name in [name for name, child in parent.named_children() if type(child) is nn.Linear]:
            setattr(parent, name, PackedLinear(getattr(parent, name)))
