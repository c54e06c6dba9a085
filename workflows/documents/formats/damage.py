"""Libraries fail in many ways on a damaged file. The user gets one message."""

from collections.abc import Iterator
from contextlib import contextmanager

from workflows.core.errors import InputError, TenonError, one_line
from workflows.documents.encoding import StrPath


@contextmanager
def damage_reported(path: StrPath, kind: str) -> Iterator[None]:
    """Whatever goes wrong while the file is being read becomes an InputError."""
    try:
        yield
    except (TenonError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{path} is damaged, or is not {kind} at all: {one_line(error, 120)}") from None


def locked(path: StrPath) -> InputError:
    return InputError(f"{path} needs a password. Save a copy without one.")
