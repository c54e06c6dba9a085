"""The command's arguments (texts, files, folders, stdin) → the items of a batch."""

import hashlib
import json
import math
import os
import pickle
import re
import shutil
import sys
import tempfile
import weakref
from array import array
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import IO

from workflows.batch.item import Item
from workflows.batch.splitting import split_item
from workflows.core.errors import InputError, UsageError
from workflows.documents.reading import DOCUMENT_SUFFIXES, SAVE_AS, files_in
from workflows.documents.signatures import detect_suffix
from workflows.documents.tables import JSON, TABLE_SUFFIXES, Row, find_column, is_table, read_rows
from workflows.extract.input_document import read_input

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
    split: bool = False
    """A file that holds several documents gives an item for each."""


class Inputs:
    """Tables are read through once, first, so that mistakes show before a model loads. `scratch` takes stdin.

    With a `limit`, no more than that many items are read.
    """

    def __init__(self, arguments: Sequence[str], options: ReadOptions, scratch: Path, limit: int | None = None) -> None:
        self.options, self.scratch = options, scratch
        self.is_single, self.are_texts = len(arguments) == 1 and not options.split, True
        self.columns: dict[str, None] = {}
        self.count = 0
        self._several = len(arguments) > 1
        self.row_digests = array("Q")
        self.modified_at = 0.0
        """When the newest input was last changed. A text or a stream is always new."""
        self._files = hashlib.sha256(json.dumps([options.column, options.sheet, options.encoding]).encode())
        rows = hashlib.sha256()
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115 (It has no name, so even a kill leaves no text behind.)
        weakref.finalize(self, _close, self._spool)
        items = (item for number, argument in enumerate(arguments, 1) for item in self._of(argument, number))
        if options.split:
            items = (part for item in items for part in split_item(item))
        for item in islice(items, limit):
            pickle.dump(item, self._spool)
            self.row_digests.append(digest := item.digest())
            rows.update(json.dumps([digest, item.cells], default=str).encode())
            self.columns.update(dict.fromkeys(item.cells))
            self.count += 1
        self.rows_digest = rows.hexdigest()[:12]
        """It stays the same when a table is only saved again."""
        self.files_digest = self._files.hexdigest()[:12]
        """It stays the same when Tenon comes to read a file differently."""

    def keep_first(self, count: int | None) -> None:
        """Give only the first items from now on. The digests still stand for the whole input."""
        self.count = len(self.row_digests[:count])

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
            yield self._of_text(argument, number)
        elif path.is_dir():
            yield from self._of_folder(path)
        elif path.is_file():
            yield from self._of_file(path, str(path), self._several)
        else:
            yield from self._of_stream(path, number)

    def _of_text(self, text: str, number: int) -> Item:
        self._files.update(json.dumps(text).encode())
        self.modified_at = math.inf
        return replace(Item.of_cell(number, text), cells={"id": number, "text": text})

    def _of_folder(self, folder: Path) -> Iterator[Item]:
        self.is_single = self.are_texts = False
        files = files_in(folder, {*DOCUMENT_SUFFIXES, *TABLE_SUFFIXES, *SAVE_AS, ".json"}, skip=self.options.skip)
        files = [file for file in files if file.suffix.lower() != ".json" or self._is_table_with_texts(file)]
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
        with suppress(OSError), path.open("rb") as file:  # Reading it gives the row its error.
            self._files.update(json.dumps(name).encode() + hashlib.file_digest(file, "sha256").digest())
            self.modified_at = max(self.modified_at, path.stat().st_mtime)
        if not is_table(path, self.options.column, self.options.encoding):
            if self.options.column and not several:
                raise UsageError(f"--column is for tables, and {name} is not one.")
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
            if row.cells and not seen and path.suffix.lower() not in JSON:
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
            path = Path(copy).rename(f"{copy}.json")
            path = path.rename(copy + self._suffix_of(path))
            if path.suffix != ".txt":
                yield from self._of_file(path, name, self._several)
                return
            text = read_input(path, self.options.encoding).text
        except InputError as error:
            raise InputError(re.sub(re.escape(copy) + r"(\.\w+)?", name, str(error))) from None
        yield self._of_text(text, number)

    def _suffix_of(self, path: Path) -> str:
        if suffix := detect_suffix(path):
            return suffix
        return ".json" if self._is_table_with_texts(path) else ".csv" if self.options.column else ".txt"

    def _is_table_with_texts(self, json_file: Path) -> bool:
        """A .json file may as well be a schema, or a text that looks like JSON."""
        with suppress(InputError, StopIteration):
            first = next(read_rows(json_file, encoding=self.options.encoding))
            return find_column(first.cells, self.options.column or "text") is not None
        return False


def _close(spool: IO[bytes]) -> None:
    with suppress(OSError):  # On a full disk it tries again the write that has already raised.
        spool.close()


def _item_of(row: Row, column: str, number: int | str) -> Item:
    own = row.get("id")
    row_id = number if own is None or own == "" else own
    item = Item(row_id, error=row.error) if row.error else Item.of_cell(row_id, row.get(column))
    return replace(item, cells=row.cells)


def require_column(names: Collection[str], column: str, where: str, option: str = "with --column") -> str:
    """The column's name as the table writes it."""
    if (found := find_column(names, column)) is None:
        known = ", ".join(name[:40] for name in list(names)[:20])
        raise UsageError(f'{where} has no column "{column}" (it has: {known}). Name one {option}.')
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
