"""The examples to learn from: reading them, checking them all, and holding some back."""

import logging
import os
import random
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import BaseModel

from workflows.core import pointer
from workflows.core.errors import InputError, UsageError
from workflows.documents.reading import DOCUMENT_SUFFIXES, files_in, read_document
from workflows.documents.tables import TABLE_SUFFIXES, Row, read_rows
from workflows.extract.batch.inputs import require_column
from workflows.extract.prompting.examples import checked_example
from workflows.learn.table import FieldColumns
from workflows.shape.shape import Shape

log = logging.getLogger(__name__)

MIN_EXAMPLES, MAX_EXAMPLES = 10, 50_000
_MOST_HELD_BACK = 200
_PROBLEMS_SHOWN = 20

Source: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
Sources: TypeAlias = Source | Iterable[Source] | None


class TrainingExample(BaseModel):
    text: str
    expected: Any
    where: str = ""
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
                for where, row in self._rows(Path(source).expanduser()):
                    self._add(where, row)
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

    def _rows(self, path: Path) -> Iterator[tuple[str, Row]]:
        if not os.path.exists(path):  # noqa: PTH110 (Path's raises on a long name)
            raise UsageError(f"There is no file {path}.")
        try:
            if path.is_dir():
                for file in files_in(path, {*DOCUMENT_SUFFIXES, *TABLE_SUFFIXES}):
                    yield from self._rows(file)
            elif path.suffix.lower() in TABLE_SUFFIXES:
                for row in read_rows(path, column=self.column, encoding=self.encoding, sheet=self.sheet):
                    yield f"{path}, line {row.line},", row
            elif self.takes_plain_texts:
                yield str(path), Row(1, {self.column: read_document(path, self.encoding).text})
            else:
                self.problems.append(f"{path} is not a JSONL, CSV, TSV or XLSX file. Plain texts need a teacher.")
        except InputError as error:
            self.problems.append(str(error))

    def _add(self, where: str, row: Row) -> None:
        if len(self.examples) + len(self.texts) + len(self.problems) >= MAX_EXAMPLES:
            raise UsageError(f"There are more than {MAX_EXAMPLES:,} examples. A few hundred are enough for most jobs.")
        try:
            self._add_row(where, row)
        except UsageError as error:
            self.problems.append(str(error))

    def _add_row(self, where: str, row: Row) -> None:
        if row.error:
            raise UsageError(row.error)
        name = require_column(row.cells, self.column, where)
        text, columns = FieldColumns.text_in(row.cells[name]), FieldColumns(self.shape, row, name)
        if columns.is_blank and (not text.strip() or FieldColumns.text_in(row.get("tenon_error"))):
            log.warning("%s has no %s, and is left out.", where, "values" if text.strip() else "text")
        elif not text.strip():
            raise UsageError(f'{where} has values but nothing in "{name}". Put their text there, or delete the row.')
        elif not columns.has_label and self.takes_plain_texts:
            self.texts[text] = None
        else:
            example = checked_example(where, {"text": text, "expected": columns.value(where, text)}, self.shape)
            expected = example.expected
            for place, quote in self.shape.verbatim_values(self.shape.plain.validate(expected, text)):
                expected = pointer.put(expected, place, quote)
            by = row.get("labelled_by") if isinstance(row.get("labelled_by"), str) else None
            self._keep(TrainingExample(text=text, expected=expected, where=where, labelled_by=by or None))

    def _keep(self, example: TrainingExample) -> None:
        """A text counts once, or the adapter could be scored on one that it has seen."""
        earlier = self.examples.get(example.text.strip())
        if earlier is not None and example.labelled_by and not earlier.labelled_by:
            return
        if earlier is not None and earlier.expected != example.expected:
            log.warning("%s labels the same text as %s differently. The later is used.", example.where, earlier.where)
        self.examples[example.text.strip()] = example


class BadExamplesError(UsageError):
    def __init__(self, problems: list[str]) -> None:
        super().__init__(problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)


def check_count(count: int, which: str = "different examples") -> None:
    if count < MIN_EXAMPLES:
        raise UsageError(f"There are {count} {which}; learning needs at least {MIN_EXAMPLES}, and does well with 100.")


def hold_back(examples: Dataset, share: float, seed: int) -> tuple[Dataset, Dataset]:
    """Those to train on, and those to score on. People's labels are the better test, so they are held back first."""
    shuffled = random.Random(seed).sample(examples, len(examples))
    shuffled.sort(key=lambda example: example.labelled_by is not None)
    count = min(max(round(share * len(examples)), 2), _MOST_HELD_BACK)
    return shuffled[count:], shuffled[:count]
