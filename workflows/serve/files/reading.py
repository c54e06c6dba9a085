"""Uploaded files → a job's rows. A table is read at once. A document is stored, and read when its turn comes."""

import codecs
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import IO, Any

from pydantic import BaseModel, Field, field_validator

from workflows.batch.inputs import require_column
from workflows.batch.item import Item
from workflows.core.errors import InputError, UsageError
from workflows.documents.document import Document
from workflows.documents.formats.header import filled
from workflows.documents.formats.office.workbook import sheet_names
from workflows.documents.reading import read_document
from workflows.documents.signatures import detect_suffix
from workflows.documents.tables import WORKBOOKS, Row, header_choices, is_table, read_rows
from workflows.documents.writing import cell_text
from workflows.runs.store.uploads import upload_digest
from workflows.serve.files.cells import stored_cells
from workflows.serve.settings import MAX_JOB_TEXTS, MAX_TABLE_CHARACTERS, MAX_TEXT_CHARACTERS

_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 5, 200


@dataclass(frozen=True)
class UploadedFile:
    name: str
    content: IO[bytes]

    def read(self) -> bytes:
        self.content.seek(0)
        return self.content.read()


class FileOptions(BaseModel):
    column: str | None = Field(
        default=None, max_length=200, description="A table's column of texts. By default, `text`."
    )
    sheet: str | None = Field(default=None, max_length=200, description="By default, the first that has the column.")
    header: int | None = Field(
        default=None, ge=0, description="The line of a table's header, or 0 if it has none. By default it is detected."
    )
    encoding: str | None = Field(default=None, max_length=40, description="Of text files. By default it is detected.")

    @field_validator("encoding")
    @classmethod
    def _known(cls, name: str) -> str:
        try:
            "".encode(name)
        except LookupError:
            raise ValueError("it is not known; try utf-8, gb18030, big5 or cp1252") from None
        return codecs.lookup(name).name


class TablePreview(BaseModel):
    columns: list[str]
    rows: list[list[str]] = Field(description="The beginning of the first few rows.")
    total: int = Field(description="How many rows a job would have.")
    sheets: list[str]
    sheet: str | None = Field(description="The one that was read.")
    header: int = Field(description="The line of the header, or 0 if there is none.")
    header_choices: list[tuple[int, str]] = Field(description="The first rows of the file, each with its line.")


@contextmanager
def on_disk(file: UploadedFile) -> Iterator[Path]:
    """The sender chose the name, so only its suffix is used. An error names the file as the sender knows it."""
    suffix = re.search(r"(\.[A-Za-z0-9]{1,9})?\Z", file.name[-10:])
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, f"upload{suffix[0] if suffix else ''}")).write_bytes(file.read())
        try:
            yield path
        except (InputError, UsageError) as error:
            own_names = f"{re.escape(str(path))}|{re.escape(path.name)}" if path.suffix else re.escape(str(path))
            raise InputError(re.sub(own_names, lambda _: file.name, str(error))) from None


def document_in(name: str, data: bytes, encoding: str | None) -> Document:
    with on_disk(UploadedFile(name, BytesIO(data))) as path:
        return read_document(path, encoding, max_characters=MAX_TEXT_CHARACTERS)


def holds_table(file: UploadedFile, options: FileOptions) -> bool:
    with on_disk(file) as path:
        return is_table(path, options.column, options.encoding)


def preview_of(file: UploadedFile, options: FileOptions) -> TablePreview:
    with on_disk(file) as path:
        if not is_table(path, "text"):
            raise InputError(f"{path} is not a table.")
        suffix = detect_suffix(path)
        sheets = sheet_names(path, suffix) if suffix in WORKBOOKS else []
        sheet = options.sheet or next((name for name in sheets if any(read_rows(path, sheet=name))), None)
        rows = _rows_in(path, options.model_copy(update={"sheet": sheet}))
        header, top = header_choices(path, column=options.column or "text", encoding=options.encoding, sheet=sheet)
    choices = [(row.number, " | ".join(map(cell_text, filled(row).values()))[:_SAMPLE_CHARACTERS]) for row in top]
    columns = list({name: None for row in rows for name in row.cells})
    sample = [[cell_text(row.cells.get(name))[:_SAMPLE_CHARACTERS] for name in columns] for row in rows[:_SAMPLE_ROWS]]
    return TablePreview(
        columns=columns,
        rows=sample,
        total=len(rows),
        sheets=sheets,
        sheet=sheet,
        header=header if options.header is None else options.header,
        header_choices=choices,
    )


def job_rows(files: Sequence[UploadedFile], options: FileOptions) -> tuple[list[dict[str, Any]], list[bytes]]:
    """The rows, and the documents that they name.

    Each row has an "id", a "file" and "cells", and then a "text", an "upload" or an "error".
    """
    rows: list[dict[str, Any]] = []
    documents = []
    characters = 0
    for file in files:
        if holds_table(file, options):
            with on_disk(file) as path:
                found = _table_rows(path, file.name, options, is_alone=len(files) == 1)
            characters += sum(len(str(cell)) for row in found for cell in row["cells"].values())
            rows += found
        else:
            documents.append(file.read())
            row = {"id": file.name, "file": file.name, "cells": {"file": file.name}, "encoding": options.encoding}
            rows.append(row | {"upload": upload_digest(documents[-1])})
        _check_size("The upload", len(rows), characters)
    return rows, documents


def _table_rows(path: Path, name: str, options: FileOptions, is_alone: bool) -> list[dict[str, Any]]:
    column = options.column or "text"
    rows = _rows_in(path, options)
    require_column({key: None for row in rows for key in row.cells}, column, str(path), 'as "column"')
    found = []
    for number, row in enumerate(rows, 1):
        own = row.get("id")
        cell = row.get(column)
        id = own if type(own) is int else cell_text(own) or (number if is_alone else f"{name}:{number}")
        item = Item.of_cell(id, cell if isinstance(cell, str) else cell_text(cell))
        error = row.error and row.error.replace(str(path), name)
        if len(item.text) > MAX_TEXT_CHARACTERS:
            error = f"The text has {len(item.text):,} characters; the limit is {MAX_TEXT_CHARACTERS:,}."
        source = {} if is_alone or "file" in row.cells else {"file": name}
        found.append(
            {"id": id, "file": name, "line": row.line, **stored_cells(source | row.cells)}
            | ({"error": error or item.error} if error or item.error else {"text": item.text})
        )
    return found


def _rows_in(path: Path, options: FileOptions) -> list[Row]:
    rows, characters = [], 0
    column = options.column or "text"
    for row in read_rows(path, column=column, sheet=options.sheet, encoding=options.encoding, header=options.header):
        rows.append(row)
        characters += sum(len(str(cell)) for cell in row.cells.values())
        _check_size(str(path), len(rows), characters)
    if not rows:
        raise InputError(f"{path} has no rows.")
    return rows


def _check_size(what: str, rows: int, characters: int) -> None:
    if rows > MAX_JOB_TEXTS or characters > MAX_TABLE_CHARACTERS:
        limits = f"{MAX_JOB_TEXTS:,} rows and {MAX_TABLE_CHARACTERS:,} characters"
        raise InputError(f"{what} is too large for one job, which takes {limits}. Split it.")
