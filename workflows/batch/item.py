"""One input of a batch."""

import hashlib
import json
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from workflows.documents.document import Document
from workflows.extract.input_document import LlamaIndexNode, document_of


@dataclass(frozen=True)
class Item:
    """A text, a `file` to read it from, or the `error` that says why there is neither."""

    id: Any
    text: str = ""
    file: Path | None = None
    encoding: str | None = None
    error: str | None = None
    cells: dict[str, Any] = field(default_factory=dict)
    """The input's own columns, for a table going out."""
    document: Document | None = None
    """The pages of `text`, where the caller has read the file."""

    @classmethod
    def of_cell(cls, id: Any, cell: Any) -> "Item":
        if isinstance(cell, str) and cell.strip():
            return cls(id, cell)
        if isinstance(cell, str | None) or str(cell) in ("nan", "<NA>", "NaT"):
            return cls(id, error="The text is empty.")
        if isinstance(cell, int | float):
            return cls(id, str(cell))
        if isinstance(cell, os.PathLike):
            return cls(id, file=Path(cell).expanduser())
        if isinstance(cell, Document | LlamaIndexNode):
            document = document_of(cell)
            return replace(cls.of_cell(id, document.text), document=document)
        return cls(id, error=f"Expected a text, not a {type(cell).__name__}.")

    def digest(self) -> int:
        """Tells a checkpoint whether this is still the same input."""
        hasher = hashlib.sha256(json.dumps([self.id, self.text, self.encoding], default=str).encode())
        if self.file is not None:
            try:
                with self.file.open("rb") as file:
                    hashlib.file_digest(file, lambda: hasher)
            except OSError:
                pass  # Reading it gives the row its error.
        return int.from_bytes(hasher.digest()[:8])
