"""The environment's settings, and where the files that ship with Tenon are."""

import os
import sys
from pathlib import Path

from platformdirs import user_data_path

_PACKAGE = Path(__file__).resolve().parents[1]

# A checkout keeps prompts/ and models.yaml beside workflows/; a wheel keeps them inside it.
RESOURCES = _PACKAGE.parent if (_PACKAGE / "schemas.py").is_file() else _PACKAGE


def home() -> Path:
    """The folder for the store and the user's own models.yaml. It may not exist yet."""
    return Path(os.environ.get("TENON_HOME") or user_data_path("tenon", appauthor=False)).expanduser()


def default_model() -> str:
    return os.environ.get("TENON_MODEL") or "auto"


def models_file() -> Path:
    """The user's own models.yaml, which need not exist."""
    return Path(os.environ.get("TENON_MODELS") or home() / "models.yaml").expanduser()


def is_interactive() -> bool:
    """Whether a person sees stderr as it is written, in a terminal or a notebook."""
    return sys.stderr.isatty() or "ipykernel" in sys.modules
