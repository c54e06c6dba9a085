"""`read_document`, and finding the files in a folder."""

import logging
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from workflows.core.errors import InputError
from workflows.documents.document import Document
from workflows.documents.encoding import StrPath, decode, opened

logger = logging.getLogger(__name__)

MAX_TEXT_MEGABYTES = 50
MARKDOWN = {".md", ".markdown"}
HTML = {".html", ".htm", ".xhtml"}
IMAGES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp"}
DOCUMENT_SUFFIXES = {".txt", ".text", ".pdf", ".docx", *MARKDOWN, *HTML, *IMAGES}
SAVE_AS = {
    **dict.fromkeys((".doc", ".wps", ".rtf", ".odt", ".pages"), "DOCX"),
    **dict.fromkeys((".xls", ".et", ".ods", ".numbers"), "XLSX"),
    **dict.fromkeys((".ppt", ".pptx", ".ofd", ".msg", ".eml"), "PDF"),
}
"""Formats that hold text but are not read, with the one to save them in."""


def read_document(path: StrPath, encoding: str | None = None, *, max_characters: int = 50_000_000) -> Document:
    """Any file that is not a PDF, DOCX, HTML or image is read as text. Raises InputError, also for no text at all."""
    document = _read(Path(path), encoding)
    if len(document.text) > max_characters:
        raise InputError(f"{path} has more text than the limit of {max_characters:,} characters. Split it.")
    if not document.text.strip():
        raise InputError(f"{path} has no text.")
    if document.unread_pages:
        logger.warning("%s: %s", path, unread_notice(document))
    return document


def unread_notice(document: Document) -> str:
    from workflows.documents.formats.pdf.reader import advice_on_scans

    if not document.unread_pages:
        return ""
    pages = ", ".join(map(str, document.unread_pages[:20])) + ("…" if len(document.unread_pages) > 20 else "")
    subject = (
        f"pages {pages} are scans and were" if len(document.unread_pages) > 1 else f"page {pages} is a scan and was"
    )
    return f"{subject} not read. {advice_on_scans()}"


def files_in(
    folder: StrPath, suffixes: Collection[str] = DOCUMENT_SUFFIXES, *, skip: Collection[Path] = ()
) -> list[Path]:
    """The files below `folder` that have one of `suffixes`, 2 before 10. A warning names the others."""
    files = sorted((file for file in _walk(Path(folder)) if file.resolve() not in skip), key=_natural)
    if others := [file.name for file in files if file.suffix.lower() not in suffixes]:
        names = ", ".join(others[:5]) + (f" and {len(others) - 5:,} more" if len(others) > 5 else "")
        logger.warning("Passing over files in %s that are not documents: %s.", folder, names)
    return [file for file in files if file.suffix.lower() in suffixes]


def _read(path: Path, encoding: str | None) -> Document:
    suffix = path.suffix.lower()
    if suffix in SAVE_AS:
        raise InputError(f"{path} is in a format that Tenon does not read. Save it as {SAVE_AS[suffix]}.")
    with opened(path) as file:
        is_pdf = file.read(5) == b"%PDF-" or suffix == ".pdf"
        file.seek(0)
        is_text = not (is_pdf or suffix == ".docx" or suffix in IMAGES)
        data = file.read(MAX_TEXT_MEGABYTES * 1_000_000 + 1) if is_text else b""
    if suffix == ".docx":
        from workflows.documents.formats.office.word import read_docx

        return read_docx(path)
    if not is_text:
        from workflows.documents.formats.pdf.reader import read_image, read_pdf

        return read_pdf(path) if is_pdf else read_image(path)
    if len(data) > MAX_TEXT_MEGABYTES * 1_000_000:
        raise InputError(f"{path} is larger than the limit of {MAX_TEXT_MEGABYTES} MB. Split it.")
    text = decode(data, str(path), encoding)
    if suffix in MARKDOWN | HTML:
        from workflows.documents.formats.markup import read_html, read_markdown

        return read_html(text) if suffix in HTML else read_markdown(text)
    return Document(text)


def _walk(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot read the folder {error.filename}: {error.strerror}.")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = filter(_is_visible, folders)
        files = (Path(parent, name) for name in filter(_is_visible, names))
        yield from (file for file in files if file.is_file() or not file.exists())  # A broken link gets its error.


def _is_visible(name: str) -> bool:
    """Office keeps a "~$" file beside each one that is open."""
    return not name.startswith((".", "~$")) and name not in ("__MACOSX", "Thumbs.db", "desktop.ini")


def _natural(file: Path) -> tuple[str, Path]:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), file.as_posix().lower()), file
