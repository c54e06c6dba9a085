"""The model's arithmetic: a flat sequence of tokens into hidden states, and those into logits."""

import copy
import itertools
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.nn.functional import rms_norm, silu
from transformers import AttentionInterface

from workflows.engine.model.attention import Attention
from workflows.engine.model.linear import Int8, Multiplier, joined, multiplier_for

# Models whose every layer attends through the registered function, and whose logits are a plain projection.
PAGED_ARCHITECTURES = ("llama", "mistral", "qwen2", "qwen3")
_PAGED = "tenon_paged"


class Network(Protocol):
    config: Any
    device: torch.device
    dtype: torch.dtype
    """Of hidden states, keys and values."""

    def states(self, tokens: Tensor, positions: Tensor, attention: Attention) -> Tensor: ...

    def logits(self, states: Tensor) -> Tensor: ...


def twin_of(model: Any) -> Any:
    """A second set of modules around the same weights, so that a borrowed model stays as its owner left it."""
    return copy.deepcopy(model, {id(one): one for one in itertools.chain(model.parameters(), model.buffers())})


class StockNetwork:
    """transformers' own modules: for borrowed weights, which stay as they are, and for weights on several devices."""

    def __init__(self, model: Any) -> None:
        self.model = twin_of(model).eval()
        self.model.config._attn_implementation = _PAGED
        self.config, self.dtype = self.model.config, model.dtype
        self.device = model.get_input_embeddings().weight.device

    def states(self, tokens: Tensor, positions: Tensor, attention: Attention) -> Tensor:
        inputs = {"input_ids": tokens[None], "position_ids": positions[None]}
        states: Tensor = self.model.base_model(**inputs, use_cache=False, tenon=attention).last_hidden_state[0]
        return states

    def logits(self, states: Tensor) -> Tensor:
        logits: Tensor = self.model.get_output_embeddings()(states)
        return logits


def _attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    tenon: Attention,
    scaling: float,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    query, key, value = (one[0].transpose(0, 1) for one in (query, key, value))
    return tenon(module.layer_idx, query, key, value, scaling, sliding_window)[None], None


AttentionInterface.register(_PAGED, _attend)


def can_fuse(model: Any) -> bool:
    devices = {one.device for one in model.parameters()}
    plain = all(type(one) is nn.Linear for one in model.base_model.layers[0].mlp.children() if hasattr(one, "weight"))
    return len(devices) == 1 and devices.pop().type != "meta" and plain and model.config.hidden_act == "silu"


class FusedNetwork:
    """The same arithmetic in four products a layer. It takes the layers out of `model`, one by one, to save memory."""

    def __init__(self, model: Any, int8: bool = False) -> None:
        body = model.base_model
        self.config, self.device = model.config, model.device
        self.dtype = torch.float32 if int8 else model.dtype
        multiplier = Int8 if int8 else multiplier_for(self.device, self.dtype)
        self._layers = [_Layer(body.layers.pop(0), multiplier, self.dtype) for _ in range(len(body.layers))]
        self._embedding, self._rotary, self._norm = body.embed_tokens, body.rotary_emb, _Norm(body.norm, self.dtype)
        self._lm_head = joined(multiplier, model.get_output_embeddings())
        model.set_output_embeddings(nn.Identity())

    def states(self, tokens: Tensor, positions: Tensor, attention: Attention) -> Tensor:
        states = self._embedding(tokens).to(self.dtype)
        cos, sin = (one[0, :, None] for one in self._rotary(states, positions[None]))
        sin[..., : sin.shape[-1] // 2].neg_()  # So that rolling a head by half its size rotates it.
        for index, layer in enumerate(self._layers):
            layer(index, states, cos, sin, attention)
        return self._norm(states)

    def logits(self, states: Tensor) -> Tensor:
        return self._lm_head(states)


class _Norm:
    def __init__(self, norm: Any, dtype: torch.dtype) -> None:
        self.weight, self.epsilon = norm.weight.data.to(dtype), norm.variance_epsilon

    def __call__(self, states: Tensor) -> Tensor:
        return rms_norm(states, self.weight.shape, self.weight, self.epsilon)


class _Layer:
    def __init__(self, layer: Any, multiplier: Multiplier, dtype: torch.dtype) -> None:
        attention, mlp, config = layer.self_attn, layer.mlp, layer.self_attn.config
        self.heads, self.shared, self.size = config.num_attention_heads, config.num_key_value_heads, attention.head_dim
        self.scale = attention.scaling
        self.window = getattr(attention, "sliding_window", getattr(config, "sliding_window", None))
        self.input_layernorm = _Norm(layer.input_layernorm, dtype)
        self.post_attention_layernorm = _Norm(layer.post_attention_layernorm, dtype)
        self.head_norms = [_Norm(one, dtype) for name, one in attention.named_children() if name.endswith("_norm")]
        self.qkv_proj = joined(multiplier, attention.q_proj, attention.k_proj, attention.v_proj)
        self.o_proj = joined(multiplier, attention.o_proj)
        self.gate_up_proj = joined(multiplier, mlp.gate_proj, mlp.up_proj)
        self.down_proj = joined(multiplier, mlp.down_proj)

    def __call__(self, index: int, states: Tensor, cos: Tensor, sin: Tensor, attention: Attention) -> None:
        """Adds this layer's work to `states`."""
        sizes = [self.heads, self.shared]
        heads = self.qkv_proj(self.input_layernorm(states)).view(len(states), -1, self.size)
        turned, value = heads.split_with_sizes([sum(sizes), self.shared], 1)
        if self.head_norms:
            parts = zip(self.head_norms, turned.split_with_sizes(sizes, 1), strict=True)
            turned = torch.cat([norm(part) for norm, part in parts], 1)
        query, key = turned.roll(self.size // 2, -1).mul_(sin).addcmul_(turned, cos).split_with_sizes(sizes, 1)
        states += self.o_proj(attention(index, query, key, value, self.scale, self.window).flatten(1))
        gate, up = self.gate_up_proj(self.post_attention_layernorm(states)).chunk(2, 1)
        states += self.down_proj(silu(gate).mul_(up))
