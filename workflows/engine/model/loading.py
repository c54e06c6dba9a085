"""Fetching weights, and choosing their device, precision and cache size."""

import gc
import logging
import platform
import sys
from pathlib import Path
from typing import Any

import psutil
import torch
from huggingface_hub import snapshot_download
from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging as transformers_logging

from workflows.core.errors import ModelLoadError, one_line
from workflows.engine.adapter import MANIFEST, adapter_in
from workflows.engine.config import ModelConfig, load_catalog
from workflows.engine.engine import is_out_of_memory
from workflows.engine.model import lora

log = logging.getLogger(__name__)

GB = 2**30
DEFAULT_CPU_CACHE_GB = 2.0
_FILES = ["*.json", "*.safetensors", "*.txt", "*.jinja", "*.model"]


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


def base_of(config: ModelConfig) -> str:
    """The source of the whole weights: for an adapter, its base model's."""
    adapter = adapter_in(config.source)
    return config.source if adapter is None else load_catalog().find(config.base or adapter.manifest.base.source).source


def fetch(source: str) -> Path:
    """The folder of a model's files. One that is already on this machine causes no request to the hub."""
    if (folder := Path(source).expanduser()).is_dir():
        if not (folder / "config.json").is_file():
            raise ModelLoadError(f"{source} is not a model's folder: it has no config.json, nor a {MANIFEST}.")
        return folder
    if (cached := _cached(source)) is not None:
        return cached
    try:
        return Path(snapshot_download(source, allow_patterns=_FILES, ignore_patterns=["*/*"]))
    except (HFValidationError, RepositoryNotFoundError) as error:
        raise ModelLoadError(f'There is no model "{source}": it is neither a folder nor open on the hub.') from error
    except Exception as error:  # The hub's client passes on whatever its transport raises.
        reason = one_line(ValueError(str(error.__cause__ or error).strip().partition("\n")[0]), 120).rstrip(".")
        raise ModelLoadError(f'Cannot fetch the model "{source}": {reason}.') from error


def _cached(source: str) -> Path | None:
    try:
        folder = Path(snapshot_download(source, allow_patterns=_FILES, ignore_patterns=["*/*"], local_files_only=True))
    except (OSError, ValueError):
        return None
    # An interrupted download leaves a folder with some of its files.
    shards = [file.stem.rpartition("-of-")[2] for file in folder.glob("*.safetensors")]
    whole = bool(shards) and (not shards[0].isdecimal() or int(shards[0]) == len(shards))
    needed = ("config.json", "tokenizer.json", "tokenizer_config.json")
    return folder if whole and all((folder / name).is_file() for name in needed) else None


def read_weights(config: ModelConfig, **model_kwargs: Any) -> tuple[Any, Any]:
    """A transformers model and its tokenizer."""
    folder, adapter = fetch(base_of(config)), adapter_in(config.source)
    if adapter is not None:
        lora.check(adapter, base_of(config), folder)
    had_bars = transformers_logging.is_progress_bar_enabled()
    if not sys.stderr.isatty():
        transformers_logging.disable_progress_bar()
    try:
        tokenizer = AutoTokenizer.from_pretrained(folder)
        dtype = {} if "torch_dtype" in model_kwargs else {"dtype": dtype_for(config)}
        model = AutoModelForCausalLM.from_pretrained(folder, **{"device_map": config.device, **dtype, **model_kwargs})
    except Exception as error:  # A damaged or foreign folder fails in many ways, in several libraries.
        problem = "does not fit in memory; use a smaller one" if is_out_of_memory(error) else "cannot be loaded"
        raise ModelLoadError(f'The model "{config.source}" {problem}: {one_line(error)}') from error
    finally:
        if had_bars:
            transformers_logging.enable_progress_bar()
    return model if adapter is None else lora.merged(model, adapter), tokenizer
