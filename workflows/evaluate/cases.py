"""The labelled cases of an extraction: a set's cases.jsonl, or whatever `learn` takes."""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workflows.batch.inputs import ReadOptions
from workflows.core.errors import UsageError
from workflows.evaluate.scorer import read_cases
from workflows.learn.dataset import BadExamplesError, DatasetReader, Sources
from workflows.shape.outline import VERBATIM, subschemas
from workflows.shape.shape import Shape

_PROBLEMS_SHOWN = 20


@dataclass(frozen=True)
class ExtractionCase:
    id: Any
    text: str
    expected: Any


def read_set(file: Path) -> list[ExtractionCase]:
    """A set's labels are taken as they stand. One that the schema cannot hold counts as missed."""
    return [_case(fields, number, file) for number, fields in read_cases(file)]


def _case(fields: dict[str, Any], number: int, file: Path) -> ExtractionCase:
    if not isinstance(fields.get("text"), str) or "expected" not in fields:
        raise UsageError(f'{file}, line {number}, must be an object with a string "text" and an "expected" value.')
    return ExtractionCase(fields["id"], fields["text"], fields["expected"])


def read_labelled(sources: Sources, shape: Shape[Any], options: ReadOptions) -> list[ExtractionCase]:
    """Each label is validated, and tidied by the schema's validators as a result would be."""
    reader = DatasetReader(_unquoted(shape), options.column or "text", options.sheet, options.encoding)
    reader.read(sources)
    if problems := reader.problems:
        more = [f"And {len(problems) - _PROBLEMS_SHOWN:,} more."] * (len(problems) > _PROBLEMS_SHOWN)
        raise BadExamplesError(problems[:_PROBLEMS_SHOWN] + more)
    return [
        ExtractionCase(
            number if one.id in (None, "") else one.id,
            one.text,
            shape.dump(shape.validate(one.expected, context={"on": None})),
        )
        for number, one in enumerate(reader.examples.values(), 1)
    ]


def _unquoted(shape: Shape[Any]) -> Shape[Any]:
    """A label that is not in its text cannot be learnt, but to leave it out here would flatter the model."""
    schema = copy.deepcopy(shape.json_schema)
    for node in subschemas(schema):
        node.pop(VERBATIM, None)
    return Shape(schema, shape.type_adapter)
