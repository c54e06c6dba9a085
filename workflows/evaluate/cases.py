"""The labelled cases of an extraction: a set's cases.jsonl, or whatever `learn` takes."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from workflows.batch.inputs import ReadOptions
from workflows.core.errors import InputError, UsageError
from workflows.documents.document import Document
from workflows.evaluate.scorer import read_cases
from workflows.extract.labels.example import fields_left_out
from workflows.extract.labels.files import MissingFileError, NamedFiles
from workflows.learn.dataset import BadExamplesError, DatasetReader, Sources, TrainingExample
from workflows.shape.shape import Shape

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ExtractionCase:
    id: Any
    text: str
    expected: Any
    document: Document | None = None
    """The file's pages. What was booked for a file is compared without letter case, spaces and punctuation."""
    unlabelled: Collection[str] = ()
    """The fields that are not scored, as pointers with `*` for a list's positions."""


def read_set(file: Path, shape: Shape[Any], limit: int | None) -> list[ExtractionCase]:
    """A set's labels are taken as they stand. One that the schema cannot hold counts as missed."""
    files = NamedFiles(file.parent)
    cases = []
    for number, fields in islice(read_cases(file), limit):
        if "expected" in fields and isinstance(fields.get("text"), str):
            cases.append(ExtractionCase(fields["id"], fields["text"], fields["expected"]))
        elif "expected" in fields and isinstance(fields.get("file"), str):
            document = _document(files, fields["file"])
            id = fields["file"] if fields["id"] == number else fields["id"]
            unlabelled = fields_left_out(fields["expected"], shape.outline)
            cases.append(ExtractionCase(id, document.text, fields["expected"], document, unlabelled))
        else:
            raise UsageError(
                f'{file}, line {number}, must be an object with a string "text" or "file", and an "expected" value.'
            )
    return cases


def _document(files: NamedFiles, name: str) -> Document:
    """A file that cannot be read is a case that fails. To leave it out would flatter the model."""
    try:
        return files.read(name)
    except MissingFileError:
        raise
    except InputError as error:
        log.warning("%s The case counts as failed.", error)
        return Document("")


def read_labelled(sources: Sources, shape: Shape[Any], options: ReadOptions) -> list[ExtractionCase]:
    """A label that is not in its text cannot be learnt, but it is scored."""
    reader = DatasetReader(shape, options.column or "text", options.sheet, options.encoding)
    reader.read(sources)
    if problems := reader.problems + reader.unread:
        raise BadExamplesError(problems)
    return [
        ExtractionCase(
            number if one.id in (None, "") else one.id, one.text, _tidied(one, shape), one.document, one.unlabelled
        )
        for number, one in enumerate(reader.examples.values(), 1)
    ]


def _tidied(example: TrainingExample, shape: Shape[Any]) -> Any:
    """The schema's validators tidy a whole label as they would a result."""
    if example.unlabelled:
        return example.expected
    return shape.dump(shape.validate(example.expected, context={"on": None}))
