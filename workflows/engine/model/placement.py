"""Where a model goes: its device, its precision and the size of its cache."""

import gc
import platform

import psutil
import torch

from workflows.core.errors import ModelLoadError
from workflows.engine.config import ModelConfig

GB = 2**30
DEFAULT_CPU_CACHE_GB = 2.0


def device_type(config: ModelConfig) -> str:
    if config.device != "auto":
        return config.device.partition(":")[0]
    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


def dtype_for(config: ModelConfig) -> torch.dtype:
    """16 bits where the hardware multiplies them itself. Emulated, they are slower than 32."""
    if config.dtype == "int8":
        if device_type(config) != "cpu" or platform.machine().lower() not in ("x86_64", "amd64"):
            raise ModelLoadError("dtype int8 runs on x86 CPUs only. Remove it, or add device: cpu, in models.yaml.")
        return torch.bfloat16  # As weights are read, to be made smaller layer by layer.
    if config.dtype != "auto":
        return {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}[config.dtype]
    device = device_type(config)
    if device == "cpu":
        native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
        return torch.bfloat16 if native else torch.float32
    emulated = device == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.float16 if emulated else torch.bfloat16


def precision_of(config: ModelConfig) -> str:
    return "int8" if config.dtype == "int8" else str(dtype_for(config)).removeprefix("torch.")


def free_bytes(device: str) -> int:
    if device == "cuda":
        return sum(torch.cuda.mem_get_info(index)[0] for index in range(torch.cuda.device_count()))
    return int(psutil.virtual_memory().available)


def free_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()


def why_unfit(config: ModelConfig) -> str | None:
    device = device_type(config)
    if config.needs_gpu and device == "cpu":
        return "needs a GPU"
    needed = (config.billions or 0) * 1e9 * dtype_for(config).itemsize * 1.1 + GB
    free = free_bytes(device)
    return f"needs {needed / GB:.1f} GB, {free / GB:.1f} GB free" if config.billions and needed > free else None


def cache_bytes(cards: set[int], cache_gb: float | None) -> int:
    """On a GPU, most of what the weights leave free. In main memory, pages cost nothing until they are used."""
    if cache_gb is not None:
        return int(cache_gb * GB)
    if cards:
        torch.cuda.empty_cache()
        return int(0.6 * min(torch.cuda.mem_get_info(card)[0] for card in cards) * len(cards))
    return int(min(DEFAULT_CPU_CACHE_GB * GB, free_bytes("cpu") / 2))


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA has a class for it; the CPU's and MPS's allocators raise RuntimeError."""
    phrases = ("out of memory", "allocate memory")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(one in str(error) for one in phrases)
