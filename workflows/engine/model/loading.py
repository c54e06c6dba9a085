"""Fetching a model's files, and reading its weights."""

import json
import logging
import sys
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Any, get_args

from huggingface_hub import snapshot_download
from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError
from transformers import AutoTokenizer

from workflows.core.errors import MissingExtraError, ModelLoadError, TenonError, one_line
from workflows.engine.config import ModelConfig, Quantization, load_catalog
from workflows.engine.learnt import MANIFEST, learnt_model_in
from workflows.engine.model import lora, progress, safetensors_model
from workflows.engine.model.placement import QUANTIZED_BYTES, Placement, device_type, dtype_for, is_out_of_memory, place
from workflows.engine.model.quantization import missing_extra, quantizer_options

log = logging.getLogger(__name__)

_FILES = ["*.json", "*.safetensors", "*.txt", "*.jinja", "*.model"]


def base_of(config: ModelConfig) -> str:
    """The source of the whole weights: for an adapter, its base model's."""
    learnt = learnt_model_in(config.source)
    if learnt is None or learnt.manifest.base is None:
        return config.source
    return load_catalog().find(config.base or learnt.manifest.base.source).source


def fetch(source: str) -> Path:
    """The folder of a model's files. One that is already on this machine causes no request to the hub."""
    if folder := _local_folder(source):
        return folder
    progress.note_download(source, download_size(source))
    return Path(_download(source))


def download_size(source: str) -> int:
    """The bytes that `fetch` would download. It fails where `fetch` would."""
    files = [] if _local_folder(source) else _download(source, dry_run=True)
    return sum(file.file_size for file in files if file.will_download)


def _local_folder(source: str) -> Path | None:
    if not (folder := Path(source).expanduser()).is_dir():
        return _cached(source)
    if not any((folder / name).is_file() for name in ("config.json", MANIFEST)):
        raise ModelLoadError(f"{source} is not a model's folder: it has no config.json, nor a {MANIFEST}.")
    return folder


def _download(source: str, dry_run: bool = False) -> Any:
    try:
        with progress.library_bars(shown=not dry_run):
            return snapshot_download(source, allow_patterns=_FILES, ignore_patterns=["*/*"], dry_run=dry_run)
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


def read_weights(config: ModelConfig, *, for_engine: bool = False, **model_kwargs: Any) -> tuple[Any, Any]:
    """A transformers model and its tokenizer. `for_engine` allows a SafetensorsModel, which loads sooner."""
    if (learnt := learnt_model_in(config.source)) is not None and learnt.is_tagger:
        raise ModelLoadError(f"{config.source} is not a language model. Give it as llm=, or use load_llm().")
    folder = fetch(base_of(config))
    if learnt is not None:
        lora.check(learnt, base_of(config), folder)
    try:
        stored = _as_stored(config, folder)
        with progress.reading(config.source, stored.billions or 0):
            tokenizer = AutoTokenizer.from_pretrained(folder, config=safetensors_model.llama_config(folder))
            model = _read_model(stored, folder, model_kwargs, may_be_lazy=for_engine and learnt is None)
    except TenonError:
        raise
    except Exception as error:  # A damaged or foreign folder fails in many ways, in several libraries.
        problem = "does not fit in memory; use a smaller one" if is_out_of_memory(error) else "cannot be loaded"
        raise ModelLoadError(f'The model "{config.source}" {problem}: {one_line(error)}') from error
    return model if learnt is None else lora.merged(model, learnt), tokenizer


def _read_model(config: ModelConfig, folder: Path, given: dict[str, Any], may_be_lazy: bool) -> Any:
    """The arguments that the caller has given win."""
    if extra := missing_extra(config):
        raise MissingExtraError(f"A model quantised with {config.quantization}", extra)
    plans_memory = given.keys() & {"device_map", "max_memory", "quantization_config"}
    where = Placement(config.device, dtype_for(config)) if plans_memory else place(config)
    if where.shortfall:
        log.warning("%s %s. It will be slow, or run out of memory.", config.source, where.shortfall)
    elif where.gpu_shortfall:
        log.warning("%s runs on the CPU: it %s.", config.source, where.gpu_shortfall)
    is_plain = may_be_lazy and where.device_map == "cpu" and config.quantization is None
    if is_plain and (model := safetensors_model.open_model(folder, where.dtype)) is not None:
        return model
    from transformers import AutoModelForCausalLM

    options = quantizer_options(config, folder, where.dtype, device_type(config) == "cuda" and not where.gpu_shortfall)
    options |= {"device_map": where.device_map, "max_memory": where.max_memory}
    options |= {} if "torch_dtype" in given else {"dtype": where.dtype}
    with redirect_stdout(sys.stderr) if config.quantization else nullcontext():  # gptqmodel logs to stdout.
        return AutoModelForCausalLM.from_pretrained(folder, **options | given)


def _as_stored(config: ModelConfig, folder: Path) -> ModelConfig:
    """With the checkpoint's own quantisation, and the number of parameters that the size of its files implies."""
    stored = json.loads((folder / "config.json").read_bytes())
    size = sum(file.stat().st_size for file in [*folder.glob("*.safetensors")] or folder.glob("pytorch_model*.bin"))
    if (method := (stored.get("quantization_config") or {}).get("quant_method")) in get_args(Quantization):
        return config.model_copy(update={"quantization": method, "billions": size / QUANTIZED_BYTES / 1e9})
    itemsize = 4 if (stored.get("dtype") or stored.get("torch_dtype")) == "float32" else 2
    return config.model_copy(update={"billions": config.billions or size / itemsize / 1e9})
