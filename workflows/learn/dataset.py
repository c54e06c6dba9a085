"""The examples to learn from: reading them, checking them all, and holding some back."""

import logging
import os
import random
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import BaseModel

from workflows.batch.inputs import require_column
from workflows.batch.tables.columns import Columns
from workflows.batch.tables.record_sheets import RecordSheets
from workflows.batch.tables.row_label import RowLabel, text_in
from workflows.batch.tables.workbook import ITEM, ROW
from workflows.core.errors import InputError, UsageError
from workflows.documents.reading import DOCUMENT_SUFFIXES, files_in
from workflows.documents.tables import JSON, TABLE_SUFFIXES, Row, find_column, is_table, read_rows
from workflows.extract.input_document import read_input
from workflows.extract.prompting.examples import UnquotableError, checked_example
from workflows.shape.shape import Shape

log = logging.getLogger(__name__)

MIN_EXAMPLES, MAX_EXAMPLES = 10, 50_000
_HELD_BACK, _MOST_HELD_BACK = 0.15, 200
_PROBLEMS_SHOWN = 20

Source: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
Sources: TypeAlias = Source | Iterable[Source] | None


class TrainingExample(BaseModel):
    text: str
    expected: Any
    reply: Any
    """`expected` as a model writes it, with words in the place of each quoted number and date."""
    where: str = ""
    id: Any = None
    labelled_by: str | None = None
    """The model that gave the label, where no person did."""


Dataset: TypeAlias = list[TrainingExample]


@dataclass
class DatasetReader:
    """Gathers examples, and every problem with them, so that one round of corrections is enough."""

    shape: Shape[Any]
    column: str = "text"
    sheet: str | None = None
    encoding: str | None = None
    takes_plain_texts: bool = False
    examples: dict[str, TrainingExample] = field(default_factory=dict)
    texts: dict[str, None] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def read(self, sources: Sources) -> None:
        if sources is not None and hasattr(sources, "columns"):
            sources = sources.to_dict("records")  # type: ignore[union-attr]
        many = [sources] if isinstance(sources, str | os.PathLike | Mapping) else () if sources is None else sources
        for number, source in enumerate(many, 1):
            is_text = isinstance(source, str) and source is not sources and not os.path.exists(source)  # noqa: PTH110
            if isinstance(source, Mapping):
                self._add(f"Example {number}", Row(number, {str(key): cell for key, cell in source.items()}))
            elif is_text and self.takes_plain_texts:
                self._add(f"Example {number}", Row(number, {self.column: source}))
            elif isinstance(source, str | os.PathLike):
                self._read_file(Path(source).expanduser())
            else:
                self.problems.append(f'Example {number} is not an example. One is {{"text": …, "expected": …}}.')

    def finish(self) -> tuple[Dataset, list[str]]:
        """The examples, and the texts that have no label."""
        if self.problems:
            more = len(self.problems) - _PROBLEMS_SHOWN
            shown = [*self.problems[:_PROBLEMS_SHOWN], *([f"And {more:,} more."] if more > 0 else [])]
            raise BadExamplesError(shown)
        texts = [text for text in self.texts if text.strip() not in self.examples]
        check_count(len(self.examples) + len(texts))
        return list(self.examples.values()), texts

    @cached_property
    def _columns(self) -> Columns:
        return Columns(self.shape)

    def _read_file(self, path: Path) -> None:
        if not os.path.exists(path):  # noqa: PTH110 (Path's raises on a long name)
            raise UsageError(f"There is no file {path}.")
        try:
            if path.is_dir():
                for file in files_in(path, {*DOCUMENT_SUFFIXES, *TABLE_SUFFIXES}):
                    self._read_file(file)
            elif is_table(path, None if self.column == "text" else self.column, self.encoding):
                self._read_table(path)
            elif self.takes_plain_texts:
                self._add(str(path), Row(1, {self.column: read_input(path, self.encoding).text}))
            else:
                self.problems.append(f"{path} is not a table or a JSONL file. Plain texts need a teacher.")
        except InputError as error:
            self.problems.append(str(error))

    def _read_table(self, path: Path) -> None:
        """A filter that was left on hides no example."""
        read = partial(read_rows, path, encoding=self.encoding, sheet=self.sheet, keep_hidden=True)
        first = next(read(column=self.column), Row(0, {}))
        # Results from documents have no column of texts, and a sheet of records may have one.
        has_texts = find_column(first.cells, self.column) and not find_column(first.cells, ITEM)
        sheets = None
        for row in read(column=self.column if has_texts or path.suffix.lower() in JSON else "tenon_review"):
            if sheets is None and path.suffix.lower() not in (".csv", ".tsv") and find_column(row.cells, ROW):
                sheets = RecordSheets(path, self._columns)
            self._add(f"{path}, line {row.line},", row, path.parent, sheets)

    def _add(self, where: str, row: Row, folder: Path | None = None, sheets: RecordSheets | None = None) -> None:
        if len(self.examples) + len(self.texts) + len(self.problems) >= MAX_EXAMPLES:
            raise UsageError(f"There are more than {MAX_EXAMPLES:,} examples. A few hundred are enough for most jobs.")
        try:
            self._add_row(where, row if sheets is None else sheets.merged(row, where), folder or Path())
        except UnquotableError as error:
            log.warning("%s. It is left out.", error)
        except UsageError as error:
            self.problems.append(str(error))

    def _add_row(self, where: str, row: Row, folder: Path) -> None:
        if row.error:
            raise UsageError(row.error)
        name = find_column(row.cells, self.column)
        text, label = text_in(row.get(self.column)), RowLabel(self.shape, self._columns, row, name, where)
        file = None if text.strip() else _document_named(row)
        if file is None and name is None:
            require_column(row.cells, self.column, where)
        if label.is_blank and (not (text.strip() or file) or text_in(row.get("tenon_error"))):
            log.warning("%s has no %s, and is left out.", where, "values" if text.strip() or file else "text")
            return
        text = text if file is None else self._text_of(file, folder, where)
        if not text.strip():
            raise UsageError(f'{where} has values but nothing in "{name}". Put their text there, or delete the row.')
        if not label.exists and self.takes_plain_texts:
            self.texts[text] = None
            return
        example = checked_example(where, {"text": text, "expected": label.value(text)}, self.shape)
        by = row.get("labelled_by") if isinstance(row.get("labelled_by"), str) else None
        origin = {"where": where, "id": row.get("id"), "labelled_by": by or None}
        self._keep(TrainingExample(text=text, expected=example.expected, reply=example.reply, **origin))

    def _text_of(self, file: Path, folder: Path, where: str) -> str:
        """The path is relative to where the extraction ran: here, or else the table's folder or one above it."""
        places = (base / file for base in (Path(), folder, *folder.resolve().parents))
        if (found := next(filter(os.path.isfile, places), None)) is None:
            raise UsageError(f"{where} is about {file}, which is not there. Run this where you ran the extraction.")
        try:
            return read_input(found, self.encoding).text
        except InputError as error:
            raise UsageError(f"{where} is about a file that cannot be read: {error}") from None

    def _keep(self, example: TrainingExample) -> None:
        """A text counts once, or the model could be scored on one that it has seen."""
        earlier = self.examples.get(example.text.strip())
        if earlier is not None and example.labelled_by and not earlier.labelled_by:
            return
        if earlier is not None and earlier.expected != example.expected:
            log.warning("%s labels the same text as %s differently. The later is used.", example.where, earlier.where)
        self.examples[example.text.strip()] = example


def _document_named(row: Row) -> Path | None:
    """A result that came from a document holds its path in place of its text."""
    path = Path(text_in(row.get("file") or row.get("id")))
    return path if path.suffix.lower() in DOCUMENT_SUFFIXES else None


class BadExamplesError(UsageError):
    def __init__(self, problems: list[str]) -> None:
        super().__init__(problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)


def check_count(count: int, which: str = "different examples") -> None:
    if count < MIN_EXAMPLES:
        raise UsageError(f"There are {count} {which}; learning needs at least {MIN_EXAMPLES}, and does well with 100.")


def hold_back(examples: Dataset, share: float | None, seed: int) -> tuple[Dataset, Dataset]:
    """Those to train on, and those to score on. People's labels are the better test, so they are held back first."""
    shuffled = random.Random(seed).sample(examples, len(examples))
    shuffled.sort(key=lambda example: example.labelled_by is not None)
    count = min(max(round((_HELD_BACK if share is None else share) * len(examples)), 2), _MOST_HELD_BACK)
    return shuffled[count:], shuffled[:count]
