"""An uploaded folder with its table of booked values → examples that name only files of that upload."""

import json
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

from workflows.core.errors import InputError
from workflows.documents.tables import TABLE_SUFFIXES, Row, find_column
from workflows.documents.writing import cell_text
from workflows.extract.labels.field_columns import FieldColumns
from workflows.extract.labels.files import (
    FILE,
    MissingFileError,
    by_name,
    file_called,
    file_named,
    labelled_rows,
    split_pages,
)
from workflows.learn.dataset import MAX_EXAMPLES
from workflows.serve.files.reading import UploadedFile, on_disk
from workflows.shape.shape import Shape

_LINES = "examples.json"


def save_books(files: Sequence[UploadedFile], shape: Shape[Any], folder: Path) -> int:
    """Keep in `folder` the files that the tables name, and an example for each. Returns the number of examples."""
    uploaded = {Path(*PureWindowsPath(file.name).parts): file for file in files}
    documents = by_name(list(uploaded))
    rows = [(file.name, row) for file in files for row in _booked_rows(file)]
    if not rows:
        raise InputError(f'None of the files is a table with a column "{FILE}". Add one, with a row for each document.')
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700)
    columns = FieldColumns(shape)
    saved: dict[Path, Path] = {}
    lines = []
    missing = []
    for table, row in rows:
        cells = _values(row, columns, table)
        name = file_named(row) or ""
        path = split_pages(name)[0]
        try:
            found = file_called(path, documents)
        except MissingFileError as error:
            missing.append(f"{table}, line {row.line}: {error}")
            continue
        if found not in saved:  # The sender chose the name, so only its suffix, which is a document's, is used.
            saved[found] = folder / f"{len(saved)}{found.suffix}"
            saved[found].write_bytes(uploaded[found].read())
        pages = name.removeprefix(path)
        # An id that ended in pages would be taken for a path.
        lines.append(cells | {FILE: f"{saved[found]}{pages}", "id": uploaded[found].name.replace("#", "_")})
    if len(missing) > len(lines):
        raise InputError(f"{len(missing):,} of the table's files are not among the uploaded ones. {missing[0]}")
    names = {str(path): uploaded[found].name for found, path in saved.items()}
    (folder / _LINES).write_text(json.dumps({"lines": lines, "missing": missing, "names": names}, default=cell_text))
    return len(lines)


class SavedBooks:
    """What `save_books` kept. It is empty if there was no upload."""

    def __init__(self, folder: Path, is_expected: bool) -> None:
        try:
            saved = json.loads((folder / _LINES).read_bytes()) if is_expected else {}
        except OSError:
            raise InputError("The uploaded files are no longer on this server. Upload them again.") from None
        self.lines: list[dict[str, Any]] = saved.get("lines", [])
        self.missing: list[str] = saved.get("missing", [])
        self._names: dict[str, str] = saved.get("names", {})

    def with_own_names(self, message: str) -> str:
        """`message`, with each file called as its sender knows it."""
        for path, name in self._names.items():
            message = message.replace(path, name)
        return message


def _booked_rows(file: UploadedFile) -> list[Row]:
    """None of a table without the column: a spreadsheet may be one of the documents."""
    if Path(file.name).suffix.lower() not in TABLE_SUFFIXES:
        return []
    rows: list[Row] = []
    with on_disk(file) as path:
        for row in labelled_rows(path, FILE):
            if not rows and not row.error and find_column(row.cells, FILE) is None:
                return []
            if row.error:
                raise InputError(row.error)
            rows.append(row)
            if len(rows) > MAX_EXAMPLES:
                raise InputError(f"{path} has more than {MAX_EXAMPLES:,} rows. A few hundred are enough for most jobs.")
    return [row for row in rows if cell_text(row.get(FILE)).strip()]


def _values(row: Row, columns: FieldColumns, table: str) -> dict[str, Any]:
    """Only the cells that hold values. Those of fields get the prefix, so that no field is taken for a path."""
    if "expected" not in columns.fields and find_column(row.cells, "expected"):
        return {"expected": row.get("expected")}
    found = {f"tenon_{name}": row.cells[at] for name in columns.places if (at := columns.column_of(name, row.cells))}
    if not found:
        raise InputError(f"{table} has no column for any of the fields. Name its columns {', '.join(columns.places)}.")
    return found
