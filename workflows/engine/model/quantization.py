"""AWQ, GPTQ and bitsandbytes weights, which transformers reads with the help of optional packages."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from workflows.core.errors import ModelLoadError
from workflows.engine.config import ModelConfig

_PACKAGES = {"awq": ["gptqmodel"], "gptq": ["gptqmodel", "optimum"], "bitsandbytes": ["bitsandbytes"]}
_TORCH_KERNELS = {"awq": "torch_awq", "gptq": "torch"}


def missing_extra(config: ModelConfig) -> str | None:
    """The extra that must be installed before this model can be read."""
    if config.quantization is None or all(map(find_spec, _PACKAGES[config.quantization])):
        return None
    return "bitsandbytes" if config.quantization == "bitsandbytes" else "quantized"


def quantizer_options(config: ModelConfig, folder: Path, dtype: torch.dtype, on_gpu: bool) -> dict[str, Any]:
    """Arguments for from_pretrained."""
    if config.quantization is None:
        return {}
    from transformers import AutoConfig, BitsAndBytesConfig

    stored = AutoConfig.from_pretrained(folder)
    if not getattr(stored, "quantization_config", None):
        if config.quantization != "bitsandbytes":
            raise ModelLoadError(f'"{config.source}" is not quantised with {config.quantization}. Name a copy that is.')
        nf4 = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype)
        return {"quantization_config": nf4}
    if on_gpu and config.quantization in _TORCH_KERNELS and not _has_cuda_toolkit():
        # gptqmodel would choose its Marlin kernel, and then fail to compile it.
        stored.quantization_config["backend"] = _TORCH_KERNELS[config.quantization]
    return {"config": stored}


def _has_cuda_toolkit() -> bool:
    from torch.utils.cpp_extension import CUDA_HOME

    return CUDA_HOME is not None and any(Path(CUDA_HOME, "bin").glob("nvcc*"))
