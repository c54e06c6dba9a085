"""What FusedNetwork takes from a transformers model, read straight from safetensors files.

transformers' modelling code takes seconds to import, and FusedNetwork runs none of it. Each weight is also read only
when its layer is packed, so the model is never in memory twice.
"""

import json
import math
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor, nn
from transformers import AutoConfig, GenerationConfig, PreTrainedConfig
from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

from workflows.engine.model.architectures import ARCHITECTURES, unsupported_feature
from workflows.engine.model.layers import head_dim_of

_ROPE_TYPES = ("default", "llama3")  # Some others change with the length of the text.
_EMBEDDING, _HEAD = "model.embed_tokens", "lm_head"
_LLAMA_SETTINGS = (
    *("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "num_key_value_heads"),
    *("vocab_size", "max_position_embeddings", "hidden_act", "rms_norm_eps", "tie_word_embeddings"),
)


class StoredLayer(nn.Module):
    """A linear layer or a norm. Its tensors are read at each use."""

    def __init__(self, name: str, files: dict[str, Any], dtype: torch.dtype, epsilon: float) -> None:
        super().__init__()
        self._name, self._files, self._dtype, self.variance_epsilon = name, files, dtype, epsilon

    @property
    def weight(self) -> Tensor:
        return self._read(f"{self._name}.weight")

    @property
    def bias(self) -> Tensor | None:
        return self._read(name) if (name := f"{self._name}.bias") in self._files else None

    def _read(self, name: str) -> Tensor:
        tensor: Tensor = self._files[name].get_tensor(name)
        return tensor.to(self._dtype, copy=True)  # A view would keep the whole file mapped.


class RotaryEmbedding(nn.Module):
    def __init__(self, config: Any) -> None:
        super().__init__()
        rope, size = config.rope_parameters, head_dim_of(config)
        if rope["rope_type"] == "default":
            self.inv_freq = 1.0 / rope["rope_theta"] ** (torch.arange(0, size, 2, dtype=torch.float32) / size)
        else:
            self.inv_freq = ROPE_INIT_FUNCTIONS[rope["rope_type"]](config)[0]

    def forward(self, states: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        angles = (positions[..., None].float() * self.inv_freq).repeat(1, 1, 2)
        return angles.cos().to(states.dtype), angles.sin().to(states.dtype)


class SafetensorsModel(nn.Module):
    """A model on the CPU, good only for making one FusedNetwork. Its modules have transformers' names."""

    device = torch.device("cpu")

    def __init__(self, folder: Path, config: Any, files: dict[str, Any], dtype: torch.dtype) -> None:
        super().__init__()
        self.name_or_path, self.config, self.dtype = str(folder), config, dtype
        has_own = (folder / "generation_config.json").is_file()
        self.generation_config = GenerationConfig.from_pretrained(folder) if has_own else config
        shapes = {name: shape for name, shape in _shapes(config).items() if f"{name}.weight" in files}
        self._size = sum(map(math.prod, shapes.values()))
        self.model: Any = nn.Module()
        self.model.layers = nn.ModuleList(_layer(config, index) for index in range(config.num_hidden_layers))
        for name in shapes:
            self.set_submodule(name, StoredLayer(name, files, dtype, config.rms_norm_eps))
        body: Any = self.model
        body.embed_tokens = nn.Embedding.from_pretrained(body.embed_tokens.weight)
        body.norm = _module(weight=body.norm.weight, variance_epsilon=config.rms_norm_eps)
        body.rotary_emb = RotaryEmbedding(config)
        body.embedding_multiplier = getattr(config, "embedding_multiplier", 1)
        if _HEAD not in shapes:
            self.lm_head = _module(weight=body.embed_tokens.weight.data, bias=None)

    @property
    def base_model(self) -> Any:
        return self.model

    def get_output_embeddings(self) -> nn.Module:
        return self.lm_head

    def set_output_embeddings(self, head: nn.Module) -> None:
        self.lm_head = head

    def num_parameters(self) -> int:
        return self._size


def open_model(folder: Path, dtype: torch.dtype) -> SafetensorsModel | None:
    """None unless the files hold just the tensors that FusedNetwork expects. transformers reads or refuses the rest."""
    config = llama_config(folder) or AutoConfig.from_pretrained(folder)
    if unsupported_feature(config) or getattr(config, "quantization_config", None) or config.hidden_act != "silu":
        return None
    if config.rope_parameters.get("rope_type") not in _ROPE_TYPES:
        return None
    files = {name: file for file in _shards(folder) for name in file.keys()}  # noqa: SIM118 (It cannot be iterated.)
    found = {name: tuple(file.get_slice(name).get_shape()) for name, file in files.items()}
    shapes = _shapes(config)
    if config.tie_word_embeddings and f"{_HEAD}.weight" not in found:
        del shapes[_HEAD]
    expected = {f"{name}.weight": shape for name, shape in shapes.items()}
    expected |= {f"{name}.bias": shape[:1] for name, shape in shapes.items() if _has_bias(config, name)}
    is_plain = not (getattr(config, "attention_bias", False) or getattr(config, "mlp_bias", False))
    return SafetensorsModel(folder, config, files, dtype) if is_plain and found == expected else None


def llama_config(folder: Path) -> Any:
    """The config of a Llama that needs none of its class's defaults, or else None.

    Unlike the other families' classes, LlamaConfig imports much of the modelling code.
    """
    stored = json.loads((folder / "config.json").read_bytes())
    if stored.get("model_type") != "llama" or any(stored.get(name) is None for name in _LLAMA_SETTINGS):
        return None
    rope = stored.pop("rope_scaling", None) or stored.pop("rope_parameters", None) or {"rope_type": "default"}
    rope = {"rope_theta": stored.pop("rope_theta", None)} | rope
    if rope["rope_theta"] is None or "rope_type" not in rope or "eos_token_id" not in stored:
        return None
    return PreTrainedConfig(**stored | {"rope_parameters": rope, "name_or_path": str(folder)})


def _shards(folder: Path) -> list[Any]:
    names, index = {"model.safetensors"}, folder / "model.safetensors.index.json"
    if index.is_file() and not (folder / "model.safetensors").is_file():
        names = set(json.loads(index.read_bytes())["weight_map"].values())
    return [safe_open(folder / name, "pt") for name in names if (folder / name).is_file()]


def _shapes(config: Any) -> dict[str, tuple[int, ...]]:
    """Of each module's weight."""
    hidden, head = config.hidden_size, head_dim_of(config)
    queries, keys = config.num_attention_heads * head, config.num_key_value_heads * head
    inner = getattr(config, "shared_intermediate_size", config.intermediate_size)
    *gate_up, down = ARCHITECTURES[config.model_type].mlp
    layer: dict[str, tuple[int, ...]] = {
        "input_layernorm": (hidden,),
        "post_attention_layernorm": (hidden,),
        "self_attn.q_proj": (queries, hidden),
        "self_attn.k_proj": (keys, hidden),
        "self_attn.v_proj": (keys, hidden),
        "self_attn.o_proj": (hidden, queries),
        **dict.fromkeys(gate_up, (2 * inner // len(gate_up), hidden)),
        down: (hidden, inner),
    }
    if config.model_type == "qwen3":
        layer |= {"self_attn.q_norm": (head,), "self_attn.k_norm": (head,)}
    layers = {f"model.layers.{at}.{name}": layer[name] for at in range(config.num_hidden_layers) for name in layer}
    return layers | dict.fromkeys([_EMBEDDING, _HEAD], (config.vocab_size, hidden)) | {"model.norm": (hidden,)}


def _has_bias(config: Any, name: str) -> bool:
    return config.model_type == "qwen2" and name.endswith(("q_proj", "k_proj", "v_proj"))


def _layer(config: Any, index: int) -> nn.Module:
    """Without its weights."""
    types, head = getattr(config, "layer_types", None), head_dim_of(config)
    slides = not types or types[index] == "sliding_attention"
    attention = _module(
        config=config,
        head_dim=head,
        scaling=getattr(config, "attention_multiplier", head**-0.5),
        sliding_window=getattr(config, "sliding_window", None) if slides else None,
    )
    mlp = {ARCHITECTURES[config.model_type].mlp[0].partition(".")[0]: nn.Module()}
    return _module(self_attn=attention, residual_multiplier=getattr(config, "residual_multiplier", 1), **mlp)


def _module(**attributes: Any) -> nn.Module:
    module = nn.Module()
    for name, value in attributes.items():
        setattr(module, name, value)
    return module
