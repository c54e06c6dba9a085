"""What DOCX and XLSX files share: both are ZIP archives, and their libraries fail in many ways on a bad one."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from workflows.core.errors import InputError, TenonError, one_line
from workflows.documents.encoding import opened

_OLD_OR_LOCKED = b"\xd0\xcf\x11\xe0"


@contextmanager
def office_file(path: Path, kind: str, max_megabytes: int) -> Iterator[BinaryIO]:
    """Open `path`. Whatever goes wrong while it is being read becomes an InputError."""
    with opened(path) as file:
        if file.read(4) == _OLD_OR_LOCKED:
            raise InputError(f"{path} has a password or is in the old Office format. Save it as a plain {kind} file.")
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(part.file_size for part in archive.infolist()) > max_megabytes * 1_000_000:
                    raise InputError(f"{path} unpacks to more than the limit of {max_megabytes:,} MB.")
            yield file
        except (TenonError, MemoryError):
            raise
        except Exception as error:
            raise InputError(f"{path} is damaged, or is not {kind} at all: {one_line(error, 120)}") from None
