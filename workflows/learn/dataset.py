"""The examples to learn from: reading them, checking them all, and holding some back."""

import logging
import os
import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, islice
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import BaseModel, Field, InstanceOf

from workflows.batch.inputs import require_column
from workflows.batch.tables.columns import Columns
from workflows.batch.tables.record_sheets import RecordSheets
from workflows.batch.tables.workbook import ROW
from workflows.core.errors import InputError, UsageError
from workflows.documents.document import Document
from workflows.documents.reading import DOCUMENT_SUFFIXES, files_in
from workflows.documents.tables import TABLE_SUFFIXES, Row, find_column, is_table
from workflows.extract.input_document import read_input
from workflows.extract.labels.example import FORM, checked_example
from workflows.extract.labels.field_columns import FieldColumns
from workflows.extract.labels.files import FILE, NamedFiles, conventions_of, file_named, labelled_rows, row_of
from workflows.extract.labels.matching import LabelMatch, with_own_words
from workflows.extract.labels.row_label import RowLabel, text_in, unknown_fields
from workflows.learn.options import StartProgress
from workflows.shape.shape import Shape
from workflows.values import Conventions

log = logging.getLogger(__name__)

MIN_EXAMPLES, MAX_EXAMPLES = 10, 50_000
_HELD_BACK, _MOST_HELD_BACK = 0.15, 200
_PROBLEMS_SHOWN = 20

Source: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
Sources: TypeAlias = Source | Iterable[Source] | None


class TrainingExample(BaseModel):
    """The fields of an Example, and where it came from."""

    text: str
    expected: Any
    reply: Any
    matches: list[LabelMatch] = []
    unlabelled: list[str] = []
    unknown: list[str] = []
    document: InstanceOf[Document] | None = Field(default=None, exclude=True, repr=False)
    where: str = ""
    id: Any = None
    labelled_by: str | None = None
    """The model that gave the label, where no person did."""

    @property
    def is_loose(self) -> bool:
        """Whether its strings are compared without letter case, spaces and punctuation."""
        return self.document is not None or any(one.kind == "respelled" for one in self.matches)

    @property
    def as_in_text(self) -> Any:
        return with_own_words(self.expected, self.matches)

    def as_line(self) -> dict[str, Any]:
        return {"text": self.text, "expected": self.expected, "unknown": self.unlabelled}


Dataset: TypeAlias = list[TrainingExample]


@dataclass
class _Table:
    """What the rows of one file, or of one list, share."""

    files: NamedFiles
    rows: list[Row]
    on_file: Callable[[], None]

    @cached_property
    def conventions(self) -> Conventions:
        return conventions_of(self.rows)


@dataclass
class DatasetReader:
    """Gathers examples, and every problem with them, so that one round of corrections is enough."""

    shape: Shape[Any]
    column: str = "text"
    sheet: str | None = None
    encoding: str | None = None
    takes_plain_texts: bool = False
    progress: StartProgress = lambda total: lambda: None
    """It counts the files that rows name, since a scan takes seconds."""
    examples: dict[str, TrainingExample] = field(default_factory=dict)
    texts: dict[str, None] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    """For each row whose file is missing or cannot be read, why."""
    _count: Iterator[int] = field(default_factory=lambda: count(1))

    def read(self, sources: Sources) -> None:
        if sources is not None and hasattr(sources, "columns"):
            sources = sources.to_dict("records")  # type: ignore[union-attr]
        many = [sources] if isinstance(sources, str | os.PathLike | Mapping) else () if sources is None else sources
        many = list(islice(many, MAX_EXAMPLES + 1))
        rows = {number: row_of(number, one) for number, one in enumerate(many, 1) if isinstance(one, Mapping)}
        table = self._table(Path(), list(rows.values()))
        for number, source in enumerate(many, 1):
            is_text = isinstance(source, str) and source is not sources and not os.path.exists(source)  # noqa: PTH110
            if number in rows:
                self._add(f"Example {number}", rows[number], table)
            elif is_text and self.takes_plain_texts:
                self._add(f"Example {number}", Row(number, {self.column: source}), table)
            elif isinstance(source, str | os.PathLike):
                self._read_path(Path(source).expanduser())
            else:
                self.problems.append(f"Example {number} is not an example. {FORM}")

    def finish(self) -> tuple[Dataset, list[str]]:
        """The examples, and the texts that have no label. A few rows whose files cannot be read are left out."""
        if len(self.unread) > len(self.examples):
            self.problems += self.unread
        if self.problems:
            raise BadExamplesError(self.problems)
        for problem in self.unread:
            log.warning("%s It is left out.", problem)
        texts = [text for text in self.texts if text.strip() not in self.examples]
        check_count(len(self.examples) + len(texts))
        return list(self.examples.values()), texts

    @cached_property
    def _columns(self) -> FieldColumns:
        return FieldColumns(self.shape)

    def _table(self, folder: Path, rows: list[Row]) -> _Table:
        files = sum(not text_in(row.get(self.column)).strip() and file_named(row) is not None for row in rows)
        return _Table(NamedFiles(folder, self.encoding), rows, self.progress(files) if files else lambda: None)

    def _read_path(self, path: Path) -> None:
        if not os.path.exists(path):  # noqa: PTH110 (Path's raises on a long name)
            raise UsageError(f"There is no file {path}.")
        files = files_in(path, {*DOCUMENT_SUFFIXES, *TABLE_SUFFIXES}) if path.is_dir() else [path]
        # In a folder with its books, the other files are those that the books are about.
        books = [file for file in files if path.is_dir() and self._names_files(file)]
        for file in books or files:
            try:
                self._read_file(file)
            except InputError as error:
                self.problems.append(str(error))

    def _names_files(self, path: Path) -> bool:
        with suppress(InputError, StopIteration):
            if path.suffix.lower() in TABLE_SUFFIXES:
                return find_column(next(self._rows(path)).cells, FILE) is not None
        return False

    def _read_file(self, path: Path) -> None:
        if is_table(path, None if self.column == "text" else self.column, self.encoding):
            self._read_table(path)
        elif self.takes_plain_texts:
            row = Row(1, {self.column: read_input(path, self.encoding).text})
            self._add(str(path), row, self._table(Path(), []))
        else:
            self.problems.append(
                f'{path} is not a table or a JSONL file. Give its values in a table with a column "{FILE}". '
                "Plain texts need a teacher."
            )

    def _rows(self, path: Path) -> Iterator[Row]:
        return labelled_rows(path, self.column, self.sheet, self.encoding)

    def _read_table(self, path: Path) -> None:
        rows = list(islice(self._rows(path), MAX_EXAMPLES + 1))
        table = self._table(path.parent, rows)
        sheets = None
        for row in rows:
            if sheets is None and path.suffix.lower() not in (".csv", ".tsv") and find_column(row.cells, ROW):
                sheets = RecordSheets(path, Columns(self.shape))
            self._add(f"{path}, line {row.line},", row, table, sheets)

    def _add(self, where: str, row: Row, table: _Table, sheets: RecordSheets | None = None) -> None:
        if next(self._count) > MAX_EXAMPLES:
            raise UsageError(f"There are more than {MAX_EXAMPLES:,} examples. A few hundred are enough for most jobs.")
        try:
            self._add_row(where, row if sheets is None else sheets.merged(row, where), table)
        except UsageError as error:
            self.problems.append(str(error))

    def _add_row(self, where: str, row: Row, table: _Table) -> None:
        if row.error:
            raise UsageError(row.error)
        name = find_column(row.cells, self.column)
        text = text_in(row.get(self.column))
        file = None if text.strip() else file_named(row)
        label = RowLabel(self.shape, self._columns, row, name, where, table.conventions if file else None)
        if file is None and name is None and find_column(row.cells, FILE) is None:
            require_column(row.cells, self.column, where)
        is_skipped = not (text.strip() or file) or text_in(row.get("tenon_error"))
        if (label.is_blank and is_skipped) or (file is None and name is None):
            log.warning("%s has no %s, and is left out.", where, "values" if text.strip() or file else name or FILE)
            return
        document = None
        if file is not None:
            try:
                document = table.files.read(file)
            except InputError as error:
                self.unread.append(f"{where} is about a file that cannot be read: {error}")
                return
            finally:
                table.on_file()
            text = document.text
        if not text.strip():
            raise UsageError(f'{where} has values but nothing in "{name}". Put their text there, or delete the row.')
        if not label.exists and self.takes_plain_texts:
            self.texts[text] = None
            return
        unlabelled = [*label.lacking, *unknown_fields(row)]
        example = checked_example(where, document or text, label.value(text), self.shape, unlabelled=unlabelled)
        by = row.get("labelled_by") if isinstance(row.get("labelled_by"), str) else None
        id = file if row.get("id") in (None, "") else row.get("id")
        self._keep(TrainingExample(**vars(example), where=where, id=id, labelled_by=by or None))

    def _keep(self, example: TrainingExample) -> None:
        """A text counts once, or the model could be scored on one that it has seen."""
        earlier = self.examples.get(example.text.strip())
        if earlier is not None and example.labelled_by and not earlier.labelled_by:
            return
        if earlier is not None and earlier.expected != example.expected:
            log.warning("%s labels the same text as %s differently. The later is used.", example.where, earlier.where)
        if earlier is not None and example.document is None:
            example.document = earlier.document
        self.examples[example.text.strip()] = example


class BadExamplesError(UsageError):
    def __init__(self, problems: list[str]) -> None:
        super().__init__(problems)
        self.problems = problems[:_PROBLEMS_SHOWN]
        if len(problems) > _PROBLEMS_SHOWN:
            self.problems.append(f"And {len(problems) - _PROBLEMS_SHOWN:,} more.")

    def __str__(self) -> str:
        return "\n".join(self.problems)


def check_count(number: int, which: str = "different examples") -> None:
    if number < MIN_EXAMPLES:
        raise UsageError(f"There are {number} {which}; learning needs at least {MIN_EXAMPLES}, and does well with 100.")


def hold_back(examples: Dataset, share: float | None, seed: int) -> tuple[Dataset, Dataset]:
    """Those to train on, and those to score on. People's labels are the better test, so they are held back first."""
    shuffled = random.Random(seed).sample(examples, len(examples))
    shuffled.sort(key=lambda example: example.labelled_by is not None)
    held = min(max(round((_HELD_BACK if share is None else share) * len(examples)), 2), _MOST_HELD_BACK)
    return shuffled[held:], shuffled[:held]
