"""Fetching a model's files, and reading its weights."""

import sys
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging as transformers_logging

from workflows.core.errors import ModelLoadError, one_line
from workflows.engine.adapter import MANIFEST, adapter_in
from workflows.engine.config import ModelConfig, load_catalog
from workflows.engine.model import lora
from workflows.engine.model.placement import dtype_for, is_out_of_memory
from workflows.engine.model.placement import free_bytes as free_bytes
from workflows.engine.model.placement import free_memory as free_memory

_FILES = ["*.json", "*.safetensors", "*.txt", "*.jinja", "*.model"]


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
