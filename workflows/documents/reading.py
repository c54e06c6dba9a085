"""`read_document`, and finding the files in a folder."""

import logging
import os
import re
import tempfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from workflows.core.errors import InputError, TooLongError
from workflows.documents import ocr
from workflows.documents.document import Document, TextLimit, document_of, document_of_pages
from workflows.documents.encoding import StrPath, decode, opened
from workflows.documents.formats.damage import damage_reported
from workflows.documents.formats.pictures import Pictures
from workflows.documents.signatures import INVOICE_XML, detect_suffix
from workflows.documents.tables import WORKBOOKS, is_text_export

logger = logging.getLogger(__name__)

MAX_CHARACTERS = 50_000_000
MAX_TEXT_MEGABYTES = 50
MAX_MAIL_MEGABYTES = 200
MARKDOWN = {".md", ".markdown"}
HTML = {".html", ".htm", ".xhtml"}
IMAGES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp"}
WORD = {".docx", ".docm", ".dotx"}
SLIDES = {".pptx", ".pptm", ".ppsx"}
MAIL = {".eml", ".msg", ".mht"}
DOCUMENT_SUFFIXES = {".txt", ".text", ".pdf", ".ofd", *MARKDOWN, *HTML, *IMAGES, *WORD, *SLIDES, *MAIL}
SAVE_AS = {
    **dict.fromkeys((".doc", ".wps", ".rtf", ".odt", ".pages"), "DOCX"),
    **dict.fromkeys((".xlsb", ".et", ".numbers"), "XLSX"),
    **dict.fromkeys((".ppt", ".odp"), "PPTX"),
}
"""Formats that hold text but are not read, with the one to save them in."""
_MAX_ATTACHMENT_DEPTH = 10


def read_document(path: StrPath, encoding: str | None = None, *, max_characters: int = MAX_CHARACTERS) -> Document:
    """Read a PDF, an OFD, Word, PowerPoint or spreadsheet file, a mail, a web page or an image, as a person sees it.

    Any other file is read as text. `encoding` overrules the one that is declared or detected.
    Raises InputError if the file is damaged or locked, has no text, or has more than `max_characters` of it.
    """
    document = _read(Path(path), encoding, TextLimit(str(path), max_characters))
    if notice := unread_notice(document):
        logger.warning("%s: %s", path, notice)
    return document


def unread_notice(document: Document) -> str:
    """What is missing from the document's text, and why. Empty if nothing is."""
    notices = [f"an attachment was not read. {problem}" for problem in document.unread_attachments[:5]]
    notices += document.unread_parts[:5]
    if document.unread_pages:
        pages = ", ".join(map(str, document.unread_pages[:20])) + ("…" if len(document.unread_pages) > 20 else "")
        subject = f"pages {pages} are scans and were" if "," in pages else f"page {pages} is a scan and was"
        notices.append(f"{subject} not read. {ocr.advice()}")
    return " Also, ".join(notices)


def files_in(
    folder: StrPath, suffixes: Collection[str] = DOCUMENT_SUFFIXES, *, skip: Collection[Path] = ()
) -> list[Path]:
    """The files below `folder` that have one of `suffixes`, 2 before 10. A warning names the others."""
    files = sorted((file for file in _walk(Path(folder)) if file.resolve() not in skip), key=_natural)
    is_wanted = {file: file.suffix.lower() in suffixes or (".ofd" in suffixes and _is_invoice(file)) for file in files}
    if others := [file.name for file in files if not is_wanted[file]]:
        names = ", ".join(others[:5]) + (f" and {len(others) - 5:,} more" if len(others) > 5 else "")
        logger.warning("Passing over files in %s that are not documents: %s.", folder, names)
    return [file for file in files if is_wanted[file]]


def _is_invoice(file: Path) -> bool:
    """Other XML files are not documents."""
    with suppress(InputError):
        return file.suffix.lower() == INVOICE_XML == detect_suffix(file)
    return False


def _read(path: Path, encoding: str | None, limit: TextLimit, depth: int = 0) -> Document:
    suffix = detect_suffix(path) or path.suffix.lower()
    if suffix in SAVE_AS:
        raise InputError(f"{path} is in a format that Tenon does not read. Save it as {SAVE_AS[suffix]}.")
    read_attachment = partial(_read_attachment, encoding=encoding, limit=limit, depth=depth + 1)
    pictures = Pictures()
    if suffix == ".pdf" or suffix in IMAGES:
        from workflows.documents.formats.pdf.reader import read_image, read_pdf

        document = read_pdf(path, limit) if suffix == ".pdf" else read_image(path, limit)
    elif suffix == ".ofd":
        from workflows.documents.formats.einvoice.ofd import read_ofd

        document = read_ofd(path, limit)
    elif suffix in WORD:
        from workflows.documents.formats.office.word import docx_lines

        document = document_of(limit.counted(docx_lines(path, read_attachment, pictures)))
    elif suffix in SLIDES:
        from workflows.documents.formats.office.slides import slide_pages

        document = document_of_pages(map(limit.counted, slide_pages(path, pictures)))
    elif suffix in WORKBOOKS and not (suffix == ".xls" and is_text_export(path)):
        from workflows.documents.formats.office.workbook import workbook_document

        document = workbook_document(path, suffix, limit, pictures)
    elif suffix in MAIL:
        from workflows.documents.formats.mail import mail_document, parse_eml
        from workflows.documents.formats.outlook import parse_msg

        parse = parse_msg if suffix == ".msg" else parse_eml
        mail = parse(_contents(path, MAX_MAIL_MEGABYTES), str(path), encoding)
        document = mail_document(mail, read_attachment, pictures)
    else:
        document = _read_text(path, suffix, encoding, limit, pictures)
    limit.check(len(document.text))
    document = replace(document, unread_parts=(*document.unread_parts, *pictures.unread))
    if not document.text.strip():
        reason = unread_notice(document)
        raise InputError(f"{path} has no text: {reason}" if reason else f"{path} has no text.")
    return document


def _read_text(path: Path, suffix: str, encoding: str | None, limit: TextLimit, pictures: Pictures) -> Document:
    from workflows.documents.formats.html.reader import html_lines, page_encoding
    from workflows.documents.formats.markdown import read_markdown

    data = _contents(path, MAX_TEXT_MEGABYTES)
    if suffix in HTML or (suffix == ".xls" and b"<table" in data.lower()):
        html = decode(data, str(path), encoding or page_encoding(data))
        return document_of(limit.counted(html_lines(html, pictures.text_at)))
    if detect_suffix(path) == INVOICE_XML:
        from workflows.documents.formats.einvoice.xml import invoice_lines

        with damage_reported(path, "an invoice's XML"):
            return document_of(limit.counted(invoice_lines(decode(data, str(path), encoding or page_encoding(data)))))
    limit.check(len(data) // 8)  # No character takes more, not even a Windows line end in UTF-32.
    limit.add(len(text := decode(data, str(path), encoding)))
    return read_markdown(text) if suffix in MARKDOWN else Document(text)


def _contents(path: Path, max_megabytes: int) -> bytes:
    with opened(path) as file:
        if file.seek(0, os.SEEK_END) > max_megabytes * 1_000_000:
            raise InputError(f"{path} is larger than the limit of {max_megabytes} MB. Split it.")
        file.seek(0)
        return file.read()


def _read_attachment(name: str, data: bytes, *, encoding: str | None, limit: TextLimit, depth: int) -> Document:
    """The sender chose `name`, so only its suffix is used on disk."""
    if depth > _MAX_ATTACHMENT_DEPTH:
        raise InputError(f"{name} lies inside more than {_MAX_ATTACHMENT_DEPTH} other attachments.")
    suffix = re.search(r"(\.[A-Za-z0-9]{1,9})?\Z", name[-10:])
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, f"attachment{suffix[0] if suffix else ''}")).write_bytes(data)
        try:
            document = _read(path, encoding, limit, depth)
        except TooLongError:
            raise
        except InputError as error:
            raise InputError(str(error).replace(str(path), name)) from None
    if document.unread_pages or document.unread_parts:
        return Document(document.text, unread_attachments=(f"In {name}, {unread_notice(document)}",))
    return document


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
