"""Where a model goes: its device, its precision and the size of its cache."""

import gc
import platform
from collections import Counter
from dataclasses import dataclass
from typing import Any

import psutil
import torch

from workflows.core.errors import ModelLoadError
from workflows.engine.config import ModelConfig
from workflows.engine.model.layers import head_dim_of
from workflows.engine.model.linear import cpu_dtype

GB = 2**30
DEFAULT_CPU_CACHE_GB = 2.0
QUANTIZED_BYTES = 0.75  # For a parameter: 4 bits, the groups' scales, and embeddings that stay in 16 bits.
_OVERHEAD = 1.1  # On the weights. Each device also keeps 1 GB for the cache and activations.
_CACHE_SHARE = 0.6
_MAX_PAGES = 2**20


@dataclass(frozen=True)
class Placement:
    device_map: str
    dtype: torch.dtype
    max_memory: dict[int | str, int] | None = None
    """For a model that is split: how much of each card its weights may take."""
    gpu_shortfall: str | None = None
    """Why a model that was meant for a GPU is on the CPU."""
    shortfall: str | None = None
    """Why it fits nowhere."""

    def __str__(self) -> str:
        cards = [f"cuda:{card}" for card in self.max_memory or () if card != "cpu"]
        return " and ".join(cards) or self.device_map


def place(config: ModelConfig) -> Placement:
    """On the freest card that holds the model; else split over the fewest that do; else on the CPU."""
    device, dtype = device_type(config), dtype_for(config)
    per_parameter = QUANTIZED_BYTES if config.quantization else dtype.itemsize
    weights = (config.billions or 0) * 1e9 * per_parameter * _OVERHEAD
    if device != "cuda":
        free = free_bytes(device)
        shortfall = _shortfall(weights, free) if config.billions and weights + GB > free else None
        return Placement(config.device if shortfall else device, dtype, shortfall=shortfall)
    cards = sorted(free_on_cards(config.device).items(), key=lambda card: -card[1])
    for count in range(1, len(cards) + 1):
        used = dict(cards[:count])
        if (share := (weights + count * GB) / max(sum(used.values()), 1)) <= 1:
            if count == 1:
                return Placement(f"cuda:{cards[0][0]}", dtype)
            # In proportion to what is free: transformers' "balanced" gives equal parts, which overflow a small card.
            limits: dict[int | str, int] = {card: int(min(free * share, free - GB / 2)) for card, free in used.items()}
            return Placement("sequential", dtype, limits | {"cpu": free_bytes("cpu")})
    gpu_shortfall = f"{_shortfall(weights, cards[0][1])} on cuda:{cards[0][0]}"
    on_cpu = place(config.model_copy(update={"device": "cpu"}))
    if on_cpu.shortfall:  # transformers may still run it, by offloading layers.
        return Placement("sequential", dtype, _offloading(cards), shortfall=gpu_shortfall)
    return Placement("cpu", on_cpu.dtype, gpu_shortfall=gpu_shortfall)


def _offloading(cards: list[tuple[int, int]]) -> dict[int | str, int]:
    return {**{card: free - GB for card, free in cards if free > 2 * GB}, "cpu": int(free_bytes("cpu") / _OVERHEAD)}


def _shortfall(weights: float, free: int) -> str:
    return f"needs {weights / GB + 1:.1f} GB, {free / GB:.1f} GB free"


def free_on_cards(device: str = "cuda") -> dict[int, int]:
    """The free bytes of each card that `device` allows."""
    count, named = torch.cuda.device_count(), device.partition(":")[2]
    if not (cards := [card for card in range(count) if named in ("", str(card))]):
        raise ModelLoadError(f"There is no device {device}: torch sees {count} GPUs. See python -m workflows.doctor.")
    return {card: _free_on(card) for card in cards}


def _free_on(card: int) -> int:
    try:
        return torch.cuda.mem_get_info(card)[0]
    except RuntimeError:  # A full card has no room even for the context that the question needs.
        return 0


def device_type(config: ModelConfig) -> str:
    if config.device != "auto":
        return config.device.partition(":")[0]
    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


def dtype_for(config: ModelConfig) -> torch.dtype:
    """16 bits where the hardware multiplies them itself. Emulated, they are slower than 32."""
    if config.dtype == "int8":
        if not _is_on_x86(config):
            raise ModelLoadError("dtype int8 runs on x86 CPUs only. Remove it, or add device: cpu, in models.yaml.")
        return torch.bfloat16  # As weights are read, to be made smaller layer by layer.
    if config.dtype != "auto":
        return {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}[config.dtype]
    device = device_type(config)
    if device == "cuda" and config.quantization in ("awq", "gptq"):
        return torch.float16  # What their kernels compute in.
    if device == "cpu":
        return cpu_dtype()
    emulated = device == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.float16 if emulated else torch.bfloat16


def precision_of(config: ModelConfig) -> str:
    """What the engine multiplies in."""
    if config.dtype == "int8":
        return "int8"
    is_free = config.dtype == "auto" and config.quantization is None
    if config.prefers_int8 and is_free and _is_on_x86(config):
        return "int8"
    return str(dtype_for(config)).removeprefix("torch.")


def precision_on(config: ModelConfig, device: str) -> str:
    """For people to read."""
    return config.quantization or precision_of(config.model_copy(update={"device": device}))


def _is_on_x86(config: ModelConfig) -> bool:
    return device_type(config) == "cpu" and platform.machine().lower() in ("x86_64", "amd64")


def free_bytes(device: str) -> int:
    """For "cuda" with no number, those of all the cards together."""
    if device.startswith("cuda"):
        return sum(free_on_cards(device).values())
    return int(psutil.virtual_memory().available)


def free_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()


def cache_pages(model: Any, dtype: torch.dtype, cache_gb: float | None) -> int:
    """On GPUs, most of what the weights leave free. In main memory, pages cost nothing until they are used."""
    config = model.config
    head_dim = head_dim_of(config)

    def page_bytes(layers: int) -> int:
        return int((2 * layers * config.num_key_value_heads * head_dim + config.hidden_size) * dtype.itemsize)

    if cache_gb is None and (cards := _layers_on_cards(model)):
        torch.cuda.empty_cache()
        pages = min(_CACHE_SHARE * _free_on(card) / page_bytes(layers) for card, layers in cards.items())
    else:
        size = cache_gb * GB if cache_gb else min(DEFAULT_CPU_CACHE_GB * GB, free_bytes("cpu") / 2)
        pages = size / page_bytes(config.num_hidden_layers)
    return min(int(pages), _MAX_PAGES)


def _layers_on_cards(model: Any) -> Counter[int]:
    """A layer's pages lie on the card where it runs. An offloaded layer runs on the first card."""
    cards = [one.device.index for one in model.parameters() if one.device.type == "cuda"]
    devices = [layer.input_layernorm.weight.device for layer in model.base_model.layers]
    return Counter(one.index if one.type == "cuda" else cards[0] for one in devices if cards)


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA has a class for it; the CPU's and MPS's allocators raise RuntimeError."""
    phrases = ("out of memory", "allocate memory")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(one in str(error) for one in phrases)
