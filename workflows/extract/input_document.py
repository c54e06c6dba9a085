"""The kinds of input that an extraction takes, each as a Document."""

import asyncio
import os
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol, TypeAlias, runtime_checkable

from workflows.core.errors import InputError
from workflows.documents.document import Document
from workflows.documents.reading import read_document

MAX_CHARACTERS = 5_000_000
_MAX_PAGE = 100_000
_MAX_PATH_LENGTH = 1000


@runtime_checkable
class LlamaIndexNode(Protocol):
    """A LlamaIndex Document, node or NodeWithScore. Importing those takes seconds."""

    @property
    def metadata(self) -> dict[str, Any]: ...
    def get_content(self) -> str: ...


TextOrDocument: TypeAlias = str | os.PathLike[str] | Document | LlamaIndexNode


def read_input(path: str | os.PathLike[str], encoding: str | None = None) -> Document:
    return read_document(Path(path).expanduser(), encoding, max_characters=MAX_CHARACTERS)


def document_of(given: Document | LlamaIndexNode) -> Document:
    """LlamaIndex's PDF readers give a document for each page, with its number in the metadata."""
    if isinstance(given, Document):
        return given
    label = str(given.metadata.get("page_label", given.metadata.get("page_number")))
    page = int(label) if label.isdecimal() and len(label) < len(str(_MAX_PAGE)) else 0
    return Document(given.get_content(), pages=(0,) * page)  # The pages before this one are empty.


async def document_in(start: Mapping[str, Any]) -> Document:
    """The input among a start event's fields. `document` may say which file's text the `text` is."""
    given = start.get("text", start.get("context"))
    document = start.get("document")
    if isinstance(document, Document) and given in (None, document.text):
        given = document
    if isinstance(given, os.PathLike):
        given = await asyncio.to_thread(read_input, given)
    if isinstance(given, str) or not isinstance(given, Document | LlamaIndexNode):
        return Document(checked_text(given))
    document = document_of(given)
    checked_text(document.text)
    return document


def checked_text(text: Any) -> str:
    if not isinstance(text, str | None):
        raise InputError(f"The input must be a string, a Path or a document, not a {type(text).__name__}.")
    if text is None or not re.search(r"[^\s\u200b\ufeff]", text):
        raise InputError("The input is empty: there is no text to extract from.")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The text has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}. Split it.")
    return text


def warn_if_file_name(text: object) -> bool:
    """A string is always the text itself, so that a user's words can never open a file."""
    is_short = isinstance(text, str) and len(text) < _MAX_PATH_LENGTH
    if found := is_short and os.path.isfile(os.path.expanduser(str(text))):  # noqa: PTH111, PTH113 (Path's raise on odd texts)
        message = f"{text!r} is taken as the text itself, but it names a file. To read the file, give Path({text!r})."
        warnings.warn(message, stacklevel=3)
    return found
