"""Files in and out: documents as text with page and heading positions, and tables row by row."""

from typing import TYPE_CHECKING

from workflows.core.lazy import lazy_names

if TYPE_CHECKING:
    from workflows.documents.document import Document, Heading
    from workflows.documents.reading import read_document
else:
    __getattr__ = lazy_names(__name__, {"Document": ".document", "Heading": ".document", "read_document": ".reading"})

__all__ = ["Document", "Heading", "read_document"]
