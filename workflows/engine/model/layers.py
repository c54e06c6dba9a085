"""A decoder layer in four matrix products, made from the weights of one of transformers' layers."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import rms_norm, silu

from workflows.engine.model.attention import Attention
from workflows.engine.model.linear import LinearMethod, fuse


class RMSNorm:
    def __init__(self, norm: Any, dtype: torch.dtype) -> None:
        self.weight = norm.weight.data.to(dtype)
        self.epsilon = norm.variance_epsilon

    def __call__(self, states: Tensor) -> Tensor:
        return rms_norm(states, self.weight.shape, self.weight, self.epsilon)


class DecoderLayer:
    def __init__(self, layer: Any, mlp: Sequence[str], method: LinearMethod, dtype: torch.dtype) -> None:
        attention, config = layer.self_attn, layer.self_attn.config
        self.heads = [config.num_attention_heads, config.num_key_value_heads]
        self.head_dim, self.scale = attention.head_dim, attention.scaling
        self.window = getattr(attention, "sliding_window", getattr(config, "sliding_window", None))
        self.residual_multiplier = getattr(layer, "residual_multiplier", 1)
        self.input_layernorm = RMSNorm(layer.input_layernorm, dtype)
        self.post_attention_layernorm = RMSNorm(layer.post_attention_layernorm, dtype)
        self.qk_norms = [RMSNorm(one, dtype) for name, one in attention.named_children() if name.endswith("_norm")]
        *gate_up, down = map(layer.get_submodule, mlp)
        self.qkv_proj = fuse(method, attention.q_proj, attention.k_proj, attention.v_proj)
        self.o_proj = fuse(method, attention.o_proj)
        self.gate_up_proj, self.down_proj = fuse(method, *gate_up), fuse(method, down)

    def __call__(self, index: int, states: Tensor, cos: Tensor, sin: Tensor, attention: Attention) -> None:
        """Adds this layer's output to `states`."""
        qkv = self.qkv_proj(self.input_layernorm(states)).view(len(states), -1, self.head_dim)
        qk, value = qkv.split_with_sizes([sum(self.heads), self.heads[1]], 1)
        if self.qk_norms:
            parts = zip(self.qk_norms, qk.split_with_sizes(self.heads, 1), strict=True)
            qk = torch.cat([norm(part) for norm, part in parts], 1)
        query, key = qk.roll(self.head_dim // 2, -1).mul_(sin).addcmul_(qk, cos).split_with_sizes(self.heads, 1)
        attended = attention(index, query, key, value, self.scale, self.window)
        states.add_(self.o_proj(attended.flatten(1)), alpha=self.residual_multiplier)
        gate, up = self.gate_up_proj(self.post_attention_layernorm(states)).chunk(2, 1)
        states.add_(self.down_proj(silu(gate).mul_(up)), alpha=self.residual_multiplier)


def head_dim_of(config: Any) -> int:
    return int(getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads)


def repeats_of(config: Any) -> int:
    """How many heads share one head of keys and values."""
    return int(config.num_attention_heads // config.num_key_value_heads)
