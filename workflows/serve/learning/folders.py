"""Where the files of the server's learnt extractors are."""

import shutil
from pathlib import Path

from workflows.core.settings import home


def model_folder(id: str) -> Path:
    """It has a parent of its own, which also holds the drafts of a learning that was cut short."""
    return home() / "extractors" / id / "model"


def remove_folder(id: str) -> None:
    shutil.rmtree(model_folder(id).parent, ignore_errors=True)
