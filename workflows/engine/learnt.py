"""A learnt extractor's folder: its weights, and the file that says what it was trained for."""

import hashlib
import json
import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from workflows.core.errors import ModelLoadError, one_line
from workflows.engine.request import AdjustmentName

FORMAT_VERSION = 3
"""Version 2 added the methods `encoder` and `crf`. Version 3 added `min_confidence`, and taggers that see the page."""
MANIFEST, WEIGHTS, PEFT_CONFIG, TAGGER = "tenon.json", "adapter_model.safetensors", "adapter_config.json", "tagger.crf"
HEADS, FIELDS = "heads.safetensors", "fields.json"
_EDGE = 1e-6

Method = Literal["lora", "encoder", "crf"]


class Base(BaseModel):
    source: str
    digest: str
    """Of its weights, so that a copy in another place is known to be the same model."""

    def mismatch(self, folder: Path, found: str) -> str:
        return (
            f"{folder} was trained on the base model {self.source}, and the weights of {found} are not those "
            'that it had. Name a copy of them as "base" in models.yaml, or train again on this one.'
        )


class LearntPrompt(BaseModel):
    """The system message. The user's message is the text alone."""

    system: str = ""


class TaggerFields(BaseModel):
    names: list[str]
    joined: list[str]


class Calibration(BaseModel):
    """A line through the log-odds of a confidence."""

    slope: float = Field(default=1.0, gt=0)
    offset: float = 0.0

    def __call__(self, confidence: float) -> float:
        return round((1 + math.tanh((self.slope * log_odds(confidence) + self.offset) / 2)) / 2, 6)


def log_odds(probability: float) -> float:
    return math.log(max(probability, _EDGE) / max(1 - probability, _EDGE))


class Manifest(BaseModel, validate_by_name=True, serialize_by_alias=True):
    version: int = FORMAT_VERSION
    method: Method = "lora"
    base: Base | None = None
    """A CRF has none."""
    json_schema: dict[str, Any] = Field(validation_alias="schema", serialization_alias="schema")
    prompt: LearntPrompt = LearntPrompt()
    tagger: TaggerFields | None = None
    adjustments: tuple[AdjustmentName, ...] = ("follow_tagger",)
    calibration: Calibration = Calibration()
    min_confidence: dict[str, float] = {}
    """The model's default thresholds by field name. Without "*", the other fields have the general default."""
    training: dict[str, Any] = {}
    scores: dict[str, Any] = {}
    files: dict[str, str] = {}
    """A file's name → its SHA-256."""


@dataclass(frozen=True)
class LearntModel:
    folder: Path
    manifest: Manifest
    digest: str
    """Changes whenever the folder is trained again."""

    @property
    def is_tagger(self) -> bool:
        """It runs as a TaggerBackend, not on the engine."""
        return self.manifest.method != "lora"

    def checked(self, name: str) -> bytes:
        """The bytes of one of its files."""
        file = self.folder / name
        data = file.read_bytes() if file.is_file() else None
        if data is None or hashlib.sha256(data).hexdigest() != self.manifest.files.get(name):
            raise ModelLoadError(f"{file} is missing or damaged. Copy the folder again, or train it again.")
        return data


def learnt_model_in(source: str | Path) -> LearntModel | None:
    """None for any other kind of model."""
    folder = Path(source).expanduser()
    if not os.path.isfile(file := folder / MANIFEST):  # noqa: PTH113 (Path's raises on a long name)
        return None
    try:
        data = json.loads(raw := file.read_bytes())
        if isinstance(version := data["version"], int) and version > FORMAT_VERSION:
            raise ModelLoadError(
                f"{file} has format version {version}; this Tenon reads {FORMAT_VERSION}. Upgrade Tenon."
            )
        return LearntModel(folder.resolve(), Manifest.model_validate(data), hashlib.sha256(raw).hexdigest()[:16])
    except (json.JSONDecodeError, UnicodeError, ValidationError, LookupError, TypeError) as error:
        raise ModelLoadError(f"{file} is damaged: {one_line(error, 160)}") from None
