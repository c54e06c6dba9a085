"""A model's name → its settings. `auto` is the first model in models.yaml's list that fits and can be fetched."""

import logging
import os
import threading
from functools import lru_cache
from pathlib import Path
from typing import Any

from workflows.core import settings
from workflows.core.errors import ModelLoadError
from workflows.engine.config import Catalog, ModelConfig, load_catalog
from workflows.engine.learnt import MANIFEST
from workflows.engine.request import Sampling

log = logging.getLogger(__name__)

_lock = threading.RLock()
_chosen: dict[str, str] = {}


def folder_of(name: str) -> Path:
    """Where the model's files are, if it is in a folder. Nothing is fetched, so `auto` counts as its first choice."""
    return _folder_of(name, _settings_stamp())


def stamp_of(name: str) -> object:
    """It changes when the user's models.yaml does, or a learnt model is trained again."""
    stamp = _settings_stamp()
    return stamp, _modified_at(_folder_of(name, stamp) / MANIFEST)


def _settings_stamp() -> object:
    own = settings.models_file()
    return own, _modified_at(own), os.getcwd()  # noqa: PTH109


def _modified_at(file: str | Path) -> int | None:
    return os.stat(file).st_mtime_ns if os.path.isfile(file) else None  # noqa: PTH113, PTH116 (Path's raise on odd names)


@lru_cache(maxsize=64)
def _folder_of(name: str, _settings: object) -> Path:
    catalog = load_catalog()
    name = next(iter(catalog.auto), name) if name == "auto" else name
    return Path(catalog.find(name or "auto").source).expanduser()


def local_config(asked: str) -> ModelConfig:
    name, config = resolve(asked)
    if config.is_remote:
        raise ModelLoadError(f'"{name}" is a server, not weights on this machine. Use load_llm("{name}").')
    return config


def config_for_weights(name: str, **limits: Any) -> ModelConfig:
    """For weights that the caller has loaded. Of their entry in models.yaml, only the adjustments apply."""
    return ModelConfig(source=name, adjustments=load_catalog().find(name).adjustments).model_copy(update=limits)


def sampling_of(generate_kwargs: dict[str, Any], default: Sampling) -> Sampling:
    """The model's own generation_config is ignored: Qwen's samples and penalises repetition, which harms copying."""
    given = {key: generate_kwargs[key] for key in Sampling.model_fields if generate_kwargs.get(key) is not None}
    fields = default.model_dump() | given
    if generate_kwargs.get("do_sample"):
        fields["temperature"] = fields["temperature"] or 1.0
    elif "do_sample" in generate_kwargs:
        fields["temperature"] = 0.0
    return Sampling(**fields)


def resolve(name: str, *, quantized: bool = True) -> tuple[str, ModelConfig]:
    """A model that is asked for by name is never replaced. Without `quantized`, `auto` takes only full weights."""
    catalog = load_catalog()
    if name == "auto":
        catalog.auto = [one for one in catalog.auto if quantized or not catalog.find(one).quantization]
        with _lock:
            if (key := catalog.model_dump_json()) not in _chosen:
                _chosen[key] = _choose(catalog)
        name = _chosen[key]
    config = catalog.find(name) if name.strip() else None
    if config is None or not (name in catalog.models or "/" in config.source or os.path.isdir(name)):  # noqa: PTH112
        raise ModelLoadError(
            f'There is no model "{name}". Give a folder, a hub id, or one of: auto, {", ".join(catalog.models)}.'
        )
    return name, config


def _choose(catalog: Catalog) -> str:
    name, reasons = first_usable(catalog)
    passed = ", ".join(f"{other} ({reason})" for other, reason in reasons.items())
    if name is None:
        raise ModelLoadError(
            f"No default model can be used: {passed or 'none is listed'}. "
            "Name one with --model, or see python -m workflows.doctor."
        )
    warning = catalog.find(name).warning
    notes = [f"Using {name}" + (f"; passed over {passed}." if passed else "."), warning]
    log.log(logging.WARNING if passed or warning else logging.INFO, " ".join(filter(None, notes)))
    return name


def first_usable(catalog: Catalog, download: bool = True) -> tuple[str | None, dict[str, str]]:
    """The model that `auto` takes, and why it passes over each one before it."""
    passed: dict[str, str] = {}
    for name in catalog.auto:
        config = catalog.find(name)
        if config.is_remote or (reason := _why_unusable(config, download)) is None:
            return name, passed
        passed[name] = reason
    return None, passed


def _why_unusable(config: ModelConfig, download: bool) -> str | None:
    from workflows.engine.model import loading, placement, quantization

    try:
        where = placement.place(config)
    except ModelLoadError as error:
        return str(error).partition(". ")[0]
    if config.needs_gpu and (where.gpu_shortfall or placement.device_type(config) == "cpu"):
        return where.gpu_shortfall or "needs a GPU"
    if where.shortfall:
        return where.shortfall
    if extra := quantization.missing_extra(config):
        return f'needs an extra: pip install ".[{extra}]"'
    try:
        (loading.fetch if download else loading.download_size)(loading.base_of(config))
    except ModelLoadError as error:
        return "cannot be fetched: " + str(error).rpartition('": ')[2].rstrip(".")
    return None
