"""Where the files of the server's learnt extractors are."""

import shutil
from pathlib import Path

from workflows.core.settings import home


def model_folder(id: str) -> Path:
    """It has a parent of its own, which also holds the drafts of a learning that was cut short."""
    return home() / "extractors" / id / "model"


def books_folder(id: str) -> Path:
    """The uploaded files, which are kept only until learning ends."""
    return model_folder(id).parent / "books"


def remove_drafts(id: str) -> None:
    for path in model_folder(id).parent.glob("*model*"):
        shutil.rmtree(path, ignore_errors=True)


def remove_books(id: str) -> None:
    shutil.rmtree(books_folder(id), ignore_errors=True)


def remove_folder(id: str) -> None:
    shutil.rmtree(model_folder(id).parent, ignore_errors=True)
