"""The kinds of input that `extract` takes, each as a Document, and putting its pages into a result."""

import os
import warnings
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Protocol, TypeAlias, TypeVar, runtime_checkable

from workflows.core.errors import FieldError
from workflows.core.records import ExtractionRecord
from workflows.core.span import Span
from workflows.documents.document import Document
from workflows.documents.reading import read_document, unread_notice
from workflows.extract.generation import MAX_CHARACTERS

R = TypeVar("R", bound=ExtractionRecord)

_MAX_PAGE = 100_000
_MAX_PATH_LENGTH = 1000

current_document: ContextVar[Document | None] = ContextVar("document", default=None)
"""The document whose text the runs that start here are given, so that their records have its pages too."""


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


def located(sources: dict[str, Span], text: str) -> dict[str, Span]:
    document = current_document.get()
    return (
        {at: document.locate(span) for at, span in sources.items()} if document and document.text == text else sources
    )


def with_pages(result: R, document: Document) -> R:
    """`result` with what only the file knows: where each source stands, and what was not read."""
    changes: dict[str, Any] = {"sources": {at: document.locate(span) for at, span in result.sources.items()}}
    if notice := unread_notice(document):
        changes |= {"needs_review": True, "review_reasons": [*result.review_reasons, FieldError("", notice)]}
    return result.model_copy(update=changes)


def warn_if_file_name(text: object) -> bool:
    """A string is always the text itself, so that a user's words can never open a file."""
    is_short = isinstance(text, str) and len(text) < _MAX_PATH_LENGTH
    if found := is_short and os.path.isfile(os.path.expanduser(str(text))):  # noqa: PTH111, PTH113 (Path's raise on odd texts)
        message = f"{text!r} is taken as the text itself, but it names a file. To read the file, give Path({text!r})."
        warnings.warn(message, stacklevel=3)
    return found
