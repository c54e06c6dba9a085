"""The command's arguments (texts, files, folders, stdin) → the items of a batch."""

import hashlib
import json
import os
import pickle
import re
import shutil
import sys
import tempfile
import weakref
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from workflows.core.errors import InputError, UsageError
from workflows.documents.encoding import read_lines
from workflows.documents.reading import DOCUMENT_SUFFIXES, SAVE_AS, files_in, read_document
from workflows.documents.tables import JSONL, TABLE_SUFFIXES, Row, find_column, read_rows
from workflows.extract.batch.item import Item

_FILE_SUFFIXES = (*DOCUMENT_SUFFIXES, *TABLE_SUFFIXES, *SAVE_AS, ".json", ".log")
_WORDS_IN_A_NAME = 4


@dataclass(frozen=True)
class ReadOptions:
    """How files are read."""

    column: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    skip: Collection[Path] = ()
    """The command's own files, which may lie in an input folder."""


class Inputs:
    """Tables are read through once, first, so that mistakes show before a model loads. `scratch` takes stdin."""

    def __init__(self, arguments: Sequence[str], options: ReadOptions, scratch: Path) -> None:
        self.options, self.scratch = options, scratch
        self.is_single, self.are_texts = len(arguments) == 1, True
        self.columns: dict[str, None] = {}
        self.count = 0
        self._several = len(arguments) > 1
        hasher = hashlib.sha256()
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115 (It has no name, so even a kill leaves no text behind.)
        weakref.finalize(self, self._spool.close)
        for number, argument in enumerate(arguments, 1):
            for item in self._of(argument, number):
                pickle.dump(item, self._spool)
                hasher.update(json.dumps([item.digest(), item.cells], default=str).encode())
                self.columns.update(dict.fromkeys(item.cells))
                self.count += 1
        self.digest = hasher.hexdigest()[:12]

    def __iter__(self) -> Iterator[Item]:
        offset = 0
        for _ in range(self.count):
            self._spool.seek(offset)
            item, offset = pickle.load(self._spool), self._spool.tell()
            yield item

    def _of(self, argument: str, number: int) -> Iterator[Item]:
        path = Path(os.path.expanduser(argument))  # noqa: PTH111 (Path's raises on a text such as "~5 boxes")
        if argument == "-":
            yield from self._of_stream(None, number)
        elif not (argument.strip() and os.path.exists(path)):  # noqa: PTH110 (Path's raises on a long text)
            if _names_a_file(argument):
                raise UsageError(f"There is no file {argument}. If that is the text itself, pipe it in and give -.")
            yield replace(Item.of_cell(number, argument), cells={"id": number, "text": argument})
        elif path.is_dir():
            yield from self._of_folder(path)
        elif path.is_file():
            yield from self._of_file(path, str(path), self._several)
        else:
            yield from self._of_stream(path, number)

    def _of_folder(self, folder: Path) -> Iterator[Item]:
        self.is_single = self.are_texts = False
        files = files_in(folder, {*DOCUMENT_SUFFIXES, *TABLE_SUFFIXES, *SAVE_AS}, skip=self.options.skip)
        if not files:
            raise UsageError(f"The folder {folder} holds no documents or tables.")
        for file in files:
            try:
                yield from self._of_file(file, str(file), several=True)
            except UsageError as error:
                yield Item(str(file), error=str(error), cells={"id": str(file)})

    def _of_file(self, path: Path, name: str, several: bool) -> Iterator[Item]:
        self.are_texts = False
        if path.resolve() in self.options.skip:
            raise UsageError(f"{path} is both an input and an output. Name another file to write.")
        if path.suffix.lower() not in TABLE_SUFFIXES:
            if self.options.column and not several:
                raise UsageError(f"--column is for tables, and {name} is not a JSONL, CSV, TSV or XLSX file.")
            yield Item(name, file=path, encoding=self.options.encoding, cells={"id": name})
            return
        self.is_single = False
        try:
            yield from self._of_table(path, name, several)
        except InputError as error:
            if not several:
                raise InputError(str(error).replace(str(path), name)) from None
            yield Item(name, error=str(error), cells={"id": name})

    def _of_table(self, path: Path, name: str, several: bool) -> Iterator[Item]:
        column, seen, number = self.options.column or "text", dict[str, None](), 0
        rows = read_rows(path, column=column, encoding=self.options.encoding, sheet=self.options.sheet)
        for number, row in enumerate(rows, 1):
            if row.cells and not seen and path.suffix.lower() not in JSONL:
                require_column(row.cells, column, name)
            seen.update(dict.fromkeys(row.cells))
            item = _item_of(row, column, f"{name}:{number}" if several else number)
            yield replace(item, error=item.error and item.error.replace(str(path), name))
        if not number:
            raise InputError(f"{name} has no rows.")
        if seen:
            require_column(seen, column, name)

    def _of_stream(self, pipe: Path | None, number: int) -> Iterator[Item]:
        """A stream has no name to tell its format by."""
        name = "stdin" if pipe is None else str(pipe)
        descriptor, copy = tempfile.mkstemp(dir=self.scratch)
        with open(descriptor, "wb") as file:  # noqa: PTH123
            if pipe is None:
                shutil.copyfileobj(sys.stdin.buffer, file)
            else:
                with pipe.open("rb") as source:
                    shutil.copyfileobj(source, file)
        try:
            path = Path(copy).rename(copy + self._suffix_of(Path(copy)))
            if path.suffix != ".txt":
                yield from self._of_file(path, name, self._several)
                return
            text = read_document(path, self.options.encoding).text
        except InputError as error:
            raise InputError(re.sub(re.escape(copy) + r"(\.txt)?", name, str(error))) from None
        yield Item(number, text, cells={"id": number, "text": text})

    def _suffix_of(self, path: Path) -> str:
        with path.open("rb") as file:
            start = file.read(4)
        if start == b"%PDF":
            return ".pdf"
        if start == b"PK\x03\x04":
            return ".xlsx" if self.options.column else ".docx"
        try:
            first = json.loads(next((line for line in read_lines(path, self.options.encoding) if line.strip()), ""))
        except (ValueError, RecursionError):
            first = None
        if isinstance(first, dict) and (self.options.column or find_column(first, "text")):
            return ".jsonl"
        return ".csv" if self.options.column else ".txt"


def _item_of(row: Row, column: str, number: int | str) -> Item:
    own = row.get("id")
    row_id = number if own is None or own == "" else own
    item = Item(row_id, error=row.error) if row.error else Item.of_cell(row_id, row.get(column))
    return replace(item, cells=row.cells)


def require_column(names: Collection[str], column: str, where: str) -> str:
    """The column's name as the table writes it."""
    if (found := find_column(names, column)) is None:
        known = ", ".join(name[:40] for name in list(names)[:20])
        raise UsageError(f'{where} has no column "{column}" (it has: {known}). Name one with --column.')
    return found


def _names_a_file(argument: str) -> bool:
    """A mistyped path must not be taken for a text, nor a sentence about report.pdf for a path."""
    if re.search(r"[\n，。！？；：]|[,!?;:] ", argument):
        return False
    words = len(Path(argument).name.split())
    if argument.lower().endswith(_FILE_SUFFIXES):
        return words <= _WORDS_IN_A_NAME
    folder = os.path.dirname(argument)  # noqa: PTH120
    is_rooted = re.match(r"(\.{0,2}|~|[A-Za-z]:)[/\\]", argument) is not None
    return words == 1 and (is_rooted or argument.endswith(("/", "\\")) or os.path.isdir(folder))  # noqa: PTH112
