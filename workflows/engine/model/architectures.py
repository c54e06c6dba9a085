"""The model families that run paged and batched, and their forward pass: tokens into hidden states, then logits.

To add a family, give it an entry in ARCHITECTURES and a tiny config in tests/engine/tiny.py.
"""

import copy
import re
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from workflows.engine.model import progress
from workflows.engine.model.attention import Attention
from workflows.engine.model.int8 import int8_method
from workflows.engine.model.layers import DecoderLayer, RMSNorm
from workflows.engine.model.linear import cpu_dtype, fuse, method_for


@dataclass(frozen=True)
class Architecture:
    """How a family differs from Llama."""

    features: tuple[str, ...] = ()
    """The settings in its config that change the arithmetic, and that both networks below implement."""
    requires: dict[str, object] = field(default_factory=dict)
    """Settings that must have these values."""
    mlp: tuple[str, ...] = ("mlp.gate_proj", "mlp.up_proj", "mlp.down_proj")


_GRANITE = ("embedding_multiplier", "attention_multiplier", "residual_multiplier", "logits_scaling")
ARCHITECTURES = {
    "llama": Architecture(),
    "mistral": Architecture(("sliding_window",)),
    "qwen2": Architecture(("sliding_window",)),
    "qwen3": Architecture(("sliding_window",)),
    "granite": Architecture(_GRANITE),
    "granitemoehybrid": Architecture(  # Granite 4's dense models.
        _GRANITE,
        requires={"num_local_experts": 0, "position_embedding_type": "rope"},
        mlp=("shared_mlp.input_linear", "shared_mlp.output_linear"),
    ),
}
"""By transformers' `model_type`."""

# Configs also hold notes from other tools, so a setting is judged by its name.
_FEATURE = re.compile(r"soft_?cap|multiplier|(?<!rope_)scal(e|ing|ar)|clip|alibi|sink|partial_rotary|^sliding_window$")
_LAYER_TYPES = {"attention", "full_attention", "sliding_attention"}
_PAGED = "tenon_paged"


def unsupported_feature(config: Any) -> str | None:
    """What keeps a model with this config off the paged path."""
    if (architecture := ARCHITECTURES.get(config.model_type)) is None:
        return f"the architecture {config.model_type}"
    if others := set(getattr(config, "layer_types", None) or ()) - _LAYER_TYPES:
        return f"{min(others)} layers"
    for name, value in config.to_dict().items():
        unknown = _FEATURE.search(name) and name not in architecture.features and value not in (None, False)
        if unknown or value != architecture.requires.get(name, value):
            return f"the setting {name}={value}"
    return None


def logits_scaling(config: Any) -> float:
    """What a paged model's logits are divided by."""
    return getattr(config, "logits_scaling", None) or 1


class Network(Protocol):
    config: Any
    device: torch.device
    """Where the tokens go in."""
    devices: set[torch.device]
    """Where the layers run."""
    dtype: torch.dtype
    """Of hidden states, keys and values."""

    def states(self, tokens: Tensor, positions: Tensor, attention: Attention) -> Tensor: ...

    def logits(self, states: Tensor) -> Tensor: ...


def sharing_weights(model: Any) -> Any:
    """A second set of modules around the same weights, so that a caller's model stays as it was."""
    shared = [*model.parameters(), *model.buffers()]
    for module in model.modules():  # accelerate keeps offloaded weights in its hooks.
        hook = getattr(module, "_hf_hook", None)
        shared += [getattr(one, "weights_map", None) for one in getattr(hook, "hooks", [hook])]
    return copy.deepcopy(model, {id(one): one for one in shared})


class HFNetwork:
    """transformers' own modules, which it takes over: for a caller's weights, quantised ones, and several devices."""

    def __init__(self, model: Any) -> None:
        from transformers import AttentionInterface  # It takes seconds, which FusedNetwork does without.

        AttentionInterface.register(_PAGED, _attend)
        self.model = model.eval()
        self.model.config._attn_implementation = _PAGED
        self.config, self.dtype = self.model.config, model.dtype
        self.device = _runs_on(model.get_input_embeddings())
        self.devices = {_runs_on(layer.input_layernorm) for layer in model.base_model.layers}

    def states(self, tokens: Tensor, positions: Tensor, attention: Attention) -> Tensor:
        inputs = {"input_ids": tokens[None], "position_ids": positions[None]}
        states: Tensor = self.model.base_model(**inputs, use_cache=False, tenon=attention).last_hidden_state[0]
        return states

    def logits(self, states: Tensor) -> Tensor:
        logits: Tensor = self.model.get_output_embeddings()(states / logits_scaling(self.config))
        return logits


def _runs_on(module: Any) -> torch.device:
    """An offloaded module's weight is a placeholder, and accelerate's hook knows where it runs."""
    hook = getattr(module, "_hf_hook", None)
    for one in getattr(hook, "hooks", [hook]):
        if (device := getattr(one, "execution_device", None)) is not None:
            return torch.empty(0, device=device).device
    return torch.device(module.weight.device)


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


def can_fuse(model: Any) -> bool:
    """Quantised layers, and those that PEFT wraps, keep their own forward."""
    names = ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj", "self_attn.o_proj", *_mlp_of(model))
    plain = all(type(layer.get_submodule(name)) is nn.Linear for layer in model.base_model.layers for name in names)
    devices = {one.device for one in model.parameters()}
    return len(devices) == 1 and devices.pop().type != "meta" and plain and model.config.hidden_act == "silu"


def _mlp_of(model: Any) -> tuple[str, ...]:
    return ARCHITECTURES[model.config.model_type].mlp


class FusedNetwork:
    """The same arithmetic in four products a layer. It takes the layers out of `model`, one by one, to save memory."""

    def __init__(self, model: Any, int8: bool = False) -> None:
        body = model.base_model
        self.config = model.config
        self.device = model.device
        self.devices = {model.device}
        self.dtype = cpu_dtype() if int8 else model.dtype
        method, mlp = (int8 and int8_method(self.dtype)) or method_for(self.device, self.dtype), _mlp_of(model)
        layers = progress.over_layers(model)
        self._layers = [DecoderLayer(body.layers.pop(0), mlp, method, self.dtype) for _ in layers]
        self._embedding, self._rotary, self._norm = body.embed_tokens, body.rotary_emb, RMSNorm(body.norm, self.dtype)
        self._embedding_multiplier = getattr(body, "embedding_multiplier", 1)
        self._lm_head = fuse(method, model.get_output_embeddings())
        model.set_output_embeddings(nn.Identity())

    def states(self, tokens: Tensor, positions: Tensor, attention: Attention) -> Tensor:
        states = self._embedding(tokens).to(self.dtype) * self._embedding_multiplier
        cos, sin = (one[0, :, None] for one in self._rotary(states, positions[None]))
        sin[..., : sin.shape[-1] // 2].neg_()  # So that rolling a head by half its size rotates it.
        for index, layer in enumerate(self._layers):
            layer(index, states, cos, sin, attention)
        return self._norm(states)

    def logits(self, states: Tensor) -> Tensor:
        return self._lm_head(states / logits_scaling(self.config))
