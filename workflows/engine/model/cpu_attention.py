"""Softmax attention on a CPU, with the logarithm of each softmax's total, by which two parts of it are weighed."""

import math
from functools import cache

import torch
from torch import Tensor

from workflows.engine.model.linear import OPERATOR_ERRORS, cpu_has

_SCORES_AT_ONCE = 2**20  # So that they stay in the processor's cache between the steps of the softmax.


def attend_with_totals(
    query: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, *, scale: float
) -> tuple[Tensor, Tensor]:
    """Every tensor is (head, group, row, size)."""
    if _flash_serves(query.dtype):
        return _flash(query, keys, values, mask, scale)
    step = max(_SCORES_AT_ONCE // math.prod(keys.shape[:3]), 64)
    if query.shape[2] <= step:
        return _products(query, keys, values, mask, scale)
    parts = []
    for start in range(0, query.shape[2], step):
        rows = slice(start, start + step)
        parts.append(_products(query[:, :, rows], keys, values, None if mask is None else mask[:, :, rows], scale))
    return torch.cat([one[0] for one in parts], 2), torch.cat([one[1] for one in parts], 2)


def _flash(query: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, scale: float) -> tuple[Tensor, Tensor]:
    attended, totals = torch._scaled_dot_product_flash_attention_for_cpu(
        query, keys, values, attn_mask=mask, scale=scale
    )
    return attended, totals[..., None]


def _products(query: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, scale: float) -> tuple[Tensor, Tensor]:
    scores = query @ keys.mT
    if mask is not None:
        scores += mask
    scores = scores.float()
    top = scores.amax(-1, keepdim=True).mul_(scale)
    # exp2 is several times as fast as exp.
    weights = torch.add(top * -math.log2(math.e), scores, alpha=scale * math.log2(math.e), out=scores).exp2_()
    total = weights.sum(-1, keepdim=True)
    attended = weights.to(values.dtype) @ values
    return attended / total, top.add_(total.log())


@cache
def _flash_serves(dtype: torch.dtype) -> bool:
    """torch's fused kernel is private. It multiplies in bfloat16 only with AMX, and is otherwise the slower way."""
    if dtype == torch.bfloat16 and cpu_has("avx512_bf16") and not cpu_has("amx_tile"):
        return False
    ones = torch.ones(1, 1, 2, 8, dtype=dtype)
    try:
        return _flash(ones, ones, ones, None, 1.0)[1].shape == (1, 1, 2, 1)
    except OPERATOR_ERRORS:
        return False
