"""A file's format, told by its content. A stream has no name, and an export's name often lies."""

import os
import re
import zipfile
from contextlib import suppress
from typing import BinaryIO

from workflows.documents.encoding import StrPath, opened

OLE = b"\xd0\xcf\x11\xe0"
"""The container of Office 97 files, of Outlook's messages, and of any Office file that has a password."""
ZIP = b"PK\x03\x04"
INVOICE_XML = ".xml"

_START_BYTES = 1024
_INVOICE_XML = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:<\?[^>]*>\s*|<!--[^>]*>\s*)*<(?:\w+:)?[eE]Invoice[\s>]")
_STARTS = {
    b"%PDF-": ".pdf",
    b"PAR1\x15": ".parquet",
    b"\x89PNG": ".png",
    b"\xff\xd8\xff": ".jpg",
    b"II*\0": ".tif",
    b"MM\0*": ".tif",
}
_ZIP_FOLDERS = {"word": ".docx", "ppt": ".pptx", "xl": ".xlsx"}
_OPEN_DOCUMENT = {b"spreadsheet": ".ods", b"text": ".odt", b"presentation": ".odp"}
_OLE_STREAMS = {
    "__properties_version1.0": ".msg",
    "Workbook": ".xls",
    "Book": ".xls",
    "WordDocument": ".doc",
    "PowerPoint Document": ".ppt",
}


def detect_suffix(path: StrPath) -> str | None:
    """The suffix that the file should have. None for plain text, and for whatever is not known or is damaged."""
    if not os.path.isfile(path):  # noqa: PTH113 (A pipe can be read only once, and a name can be too long for Path.)
        return None
    with opened(path) as file:
        start = file.read(_START_BYTES)
        if _INVOICE_XML.match(start):
            return INVOICE_XML
        if not start.startswith((ZIP, OLE)):
            return next((suffix for signature, suffix in _STARTS.items() if start.startswith(signature)), None)
        with suppress(Exception):  # The reader that the name selects says what is wrong.
            return _zip_suffix(file) if start.startswith(ZIP) else _ole_suffix(file)
    return None


def _zip_suffix(file: BinaryIO) -> str | None:
    with zipfile.ZipFile(file) as archive:
        for name in archive.namelist():
            if name.lower() == "ofd.xml":
                return ".ofd"
            if suffix := _ZIP_FOLDERS.get(name.replace("\\", "/").partition("/")[0]):
                return ".xlsb" if "xl/workbook.bin" in archive.namelist() else suffix
        with archive.open("mimetype") as mimetype:
            return _OPEN_DOCUMENT.get(mimetype.read(100).strip().rpartition(b".")[2])


def _ole_suffix(file: BinaryIO) -> str | None:
    from olefile import OleFileIO

    container = OleFileIO(file)
    return next((suffix for stream, suffix in _OLE_STREAMS.items() if container.exists(stream)), None)
