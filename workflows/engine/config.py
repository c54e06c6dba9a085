"""models.yaml: the built-in file, and the user's own on top of it."""

import os
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import BaseModel, Field, ValidationError

from workflows.core import settings
from workflows.core.errors import UsageError, one_line
from workflows.engine.request import AdjustmentName, Sampling

FORMAT_VERSION = 1
Quantization = Literal["awq", "gptq", "bitsandbytes"]


class ModelConfig(BaseModel, frozen=True, extra="forbid"):
    """One entry under `models`."""

    source: str = Field(min_length=1)
    """A hub id, a folder, or the URL of an OpenAI-compatible server."""
    context_window: int | None = Field(default=None, gt=0)
    max_tokens: int = Field(default=2048, gt=0)
    sampling: Sampling = Sampling()
    warning: str | None = None
    """Shown when `auto` ends at this model."""
    adjustments: tuple[AdjustmentName, ...] = ()
    """The rules that have been measured to help this model."""

    # For weights on this machine.
    base: str | None = None
    """For an adapter: where its base model is, if not where it was in training."""
    device: str = "auto"
    dtype: Literal["auto", "float32", "bfloat16", "float16", "int8"] = "auto"
    prefers_int8: bool = False
    """Whether dtype `auto` means int8 on an x86 CPU."""
    quantization: Quantization | None = None
    """How the checkpoint is quantised. With bitsandbytes, full weights are also cut to 4 bits as they are read."""
    cache_gb: float | None = Field(default=None, gt=0)
    billions: float | None = Field(default=None, gt=0)
    """The number of parameters, from which `auto` tells whether the model fits."""
    needs_gpu: bool = False
    fast_gpu: bool = True
    """Whether a GPU uses the paged attention kernel and CUDA graphs, if they pass a check as the model loads."""

    # For a server.
    model: str | None = None
    """The server's name for the model, where it is not the entry's."""
    api_key_env: str | None = None
    timeout: float = Field(default=120.0, gt=0)
    retries: int = Field(default=4, ge=0)
    extra_body: dict[str, Any] = {}
    """Fields that are added to every request. One that is null is left out."""

    @property
    def is_remote(self) -> bool:
        return self.source.startswith(("http://", "https://"))


class LearningModels(BaseModel, extra="forbid"):
    """What `learn` starts from: for `zh`, `en` and `other`, a list in order of preference."""

    encoders: dict[str, list[str]] = {}
    sentence_encoders: dict[str, list[str]] = {}
    bases: dict[str, list[str]] = {}


class Catalog(BaseModel, extra="forbid"):
    version: int = FORMAT_VERSION
    auto: list[str] = []
    embeddings: list[str] = []
    learning: LearningModels = LearningModels()
    models: dict[str, ModelConfig] = {}

    def find(self, name: str) -> ModelConfig:
        """The entry with this name or source, in any letter case; otherwise `name` is itself a source."""
        by_source = {entry.source.lower(): entry for entry in self.models.values() if not entry.is_remote}
        by_name = {known.lower(): entry for known, entry in self.models.items()}
        return self.models.get(name) or (by_source | by_name).get(name.lower()) or ModelConfig(source=name)


def load_catalog() -> Catalog:
    catalog = _read(settings.RESOURCES / "models.yaml", Catalog())
    own = settings.models_file()
    return _read(own, catalog) if os.environ.get("TENON_MODELS") or own.is_file() else catalog


def _read(file: Path, below: Catalog) -> Catalog:
    try:
        data = yaml.safe_load(file.read_bytes()) or {}
    except (OSError, yaml.YAMLError) as error:
        raise UsageError(f"Cannot read {file}: {one_line(error)}") from None
    if not isinstance(data, dict) or not isinstance(data.get("models") or {}, dict):
        raise UsageError(f'{file} must be a mapping, with each model\'s name and settings under "models".')
    if isinstance(version := data.get("version"), int) and version > FORMAT_VERSION:
        raise UsageError(f"{file} has format version {version}; this Tenon reads {FORMAT_VERSION}. Upgrade Tenon.")
    models: dict[str, Any] = {name: entry.model_dump() for name, entry in below.models.items()}
    for name, entry in (data.get("models") or {}).items():
        if isinstance(entry, dict):
            # Another name for a built-in model keeps that model's adjustments.
            inherited = {"adjustments": below.find(str(entry.get("source") or name)).adjustments}
            entry = models.get(str(name), inherited) | _anchored(entry, file)
        models[str(name)] = entry
    if isinstance(own := data.get("learning"), dict) and all(isinstance(one, dict) for one in own.values()):
        lists = below.learning.model_dump()
        data["learning"] = lists | {kind: lists.get(kind, {}) | by_language for kind, by_language in own.items()}
    try:
        return Catalog.model_validate({**dict(below), **data, "models": models})
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(f"{file}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None


def _anchored(entry: dict[str, Any], file: Path) -> dict[str, Any]:
    """A relative folder is relative to the file that names it."""
    named = {key: one for key in ("source", "base") if isinstance(one := entry.get(key), str) and one}
    folders = {key: file.parent / Path(name).expanduser() for key, name in named.items()}
    return entry | {key: str(folder.resolve()) for key, folder in folders.items() if folder.is_dir()}
