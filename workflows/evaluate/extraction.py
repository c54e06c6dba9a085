"""Scoring extraction: on a set with schema.json and cases.jsonl, or on whatever `learn` takes."""

import logging
import time
from collections.abc import Sequence
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

from workflows.batch.item import Item
from workflows.batch.own.results import table_shape
from workflows.batch.own.workflow import OwnWorkflow, own_workflow
from workflows.batch.run_item import RowWorkflow, fixed_shape, run_item
from workflows.batch.tables.columns import Columns
from workflows.core.errors import ModelError, UsageError
from workflows.core.quotes import Source
from workflows.core.scores import auroc, pairs
from workflows.documents.schema_file import read_schema
from workflows.documents.tables import JSONL
from workflows.evaluate.cases import ExtractionCase, read_labelled, read_set
from workflows.evaluate.evaluation import Evaluation
from workflows.evaluate.mistakes import ScoredCase, score_case
from workflows.evaluate.scorer import EvalConfig, Figures, Record, Score
from workflows.extract.evidence.doubts import checked_option
from workflows.extract.evidence.thresholds import OTHER_FIELDS
from workflows.extract.learnt import learnt_model_of
from workflows.extract.workflow import StructuredOutputWorkflow
from workflows.learn.thresholds import single_fields
from workflows.llm.registry import backend_for
from workflows.runs.scope import dry_run, setting
from workflows.shape.shape import Shape

log = logging.getLogger(__name__)

_SAVED = {"value", "confidence", "adjustments", "unsourced", "read", "attempts", "usage", "model", "escalated_from"}


def read(source: Any, config: EvalConfig) -> list[ExtractionCase]:
    shape = fixed_shape(_workflow(source, config), _schema(source, config))
    if (file := _file_in(source, "cases.jsonl")) is not None:
        return read_set(file, shape or Shape({}), config.limit)
    if shape is None and isinstance(source, Path) and source.suffix.lower() not in JSONL:
        raise UsageError(f"Say which columns of {source} hold the labels, with a schema (--schema or --fields).")
    return read_labelled(source, shape or Shape({}), config.reading)


def _file_in(source: Any, name: str) -> Path | None:
    return file if isinstance(source, Path) and (file := source.expanduser() / name).is_file() else None


def _schema(source: Any, config: EvalConfig) -> Any:
    if config.schema is not None:
        return config.schema
    file = _file_in(source, "schema.json")
    return read_schema(file) if file else config.learnt_schema


def _workflow(source: Any, config: EvalConfig) -> RowWorkflow:
    if config.workflow is not None:
        given = {"llm": config.model, "prompts": config.prompts, "examples": config.examples or None}
        return own_workflow(config.workflow, {**config.options, **given}, reviews=False)
    examples = _file_in(source, "examples.jsonl") if config.examples is True else config.examples
    if examples is None or (isinstance(examples, str) and not Path(examples).is_file()):
        raise UsageError(f"There is no examples file {examples or f'examples.jsonl in {source}'}.")
    if (schema := _schema(source, config)) is None:
        raise UsageError("Say what the labels hold, with a schema (--schema or --fields), or give a set's folder.")
    options = config.options | {"llm": config.model, "prompts": config.prompts}
    options["examples"] = None if examples is False else examples
    if options.get("escalate_to") is None:
        options["min_confidence"] = None  # It changes no value, and every threshold is tried afterwards.
    return StructuredOutputWorkflow(schema, **options)


async def run(source: Any, cases: Sequence[ExtractionCase], config: EvalConfig) -> Score:
    workflow = _workflow(source, config)
    model = workflow.name if isinstance(workflow, OwnWorkflow) else await _loaded_model(workflow, cases, config)
    shape = fixed_shape(workflow, _schema(source, config))
    columns_of = lru_cache(maxsize=1)(Columns)
    scored: dict[int, ScoredCase] = {}
    faults: list[str] = []

    async def attempt(number: int) -> Record:
        case = cases[number]
        with setting(dry_run, True):
            row = await run_item(workflow, Item(case.id, case.text, document=case.document))
        if isinstance(row.exception, ModelError):
            faults.append(str(row.exception))
        row.exception = None  # It holds the run's frames, and may not be picklable.
        own_shape = shape or table_shape([row])
        scored[number] = score_case(case, row, columns_of(own_shape), config.loose)
        return _record(scored[number], own_shape)

    started = time.perf_counter()
    records = await config.each(range(len(cases)), attempt)
    shape = shape or table_shape(case.result for case in scored.values())
    is_own = isinstance(workflow, OwnWorkflow)
    has_threshold = is_own or config.options.get("escalate_to") is not None
    evaluation = Evaluation(
        config.label or model,
        [scored[number] for number in range(len(cases))],
        time.perf_counter() - started,
        sum(len(record["invented"]) for record in records),
        _choices(Columns(shape), [value for record in records for value in (record["expected"], record["value"])]),
        None if has_threshold else config.precision,
        _single_fields(config, shape),
        _waiting=sum(bool(case.result.waiting) for case in scored.values()) if is_own else None,
        _learnt_threshold=None if has_threshold else _learnt_thresholds(config).get(OTHER_FIELDS),
    )
    return Score(evaluation.figures, evaluation.fields, model=model, faults=faults, details=evaluation)


def _learnt_thresholds(config: EvalConfig) -> dict[str, float]:
    learnt = None if config.workflow is not None else learnt_model_of(config.model)
    return {} if learnt is None else learnt.manifest.min_confidence


def _single_fields(config: EvalConfig, shape: Shape[Any]) -> dict[str, float]:
    given = checked_option(config.options.get("min_confidence"), shape.outline)
    return single_fields(_learnt_thresholds(config)) | single_fields(None if given == "auto" else given)


async def _loaded_model(workflow: StructuredOutputWorkflow, cases: Sequence[ExtractionCase], config: EvalConfig) -> str:
    """The model's name. Loading it is no part of its speed."""
    info = await backend_for(config.model).info()
    if (larger := config.options.get("escalate_to")) is not None:
        await backend_for(larger).info()
    shown = {one["text"].strip() for one in workflow.options()["examples"]}
    if seen := sum(case.text.strip() in shown for case in cases):
        log.warning("%d of the cases are among the examples too, so the scores are too high.", seen)
    return info.name


def _record(case: ScoredCase, shape: Shape[Any]) -> Record:
    source = Source(case.text)
    quotes = shape.verbatim_values(case.result.value)
    return {
        "id": case.id,
        "expected": case.expected,
        **case.result.model_dump(mode="json", include=_SAVED),
        "right": case.right,
        "mistakes": [asdict(one) for one in case.mistakes],
        "invented": [place for place, value in quotes if not source.find(value)],
        "error": case.error,
    }


def _choices(columns: Columns, values: list[Any]) -> dict[str, list[Any]]:
    """The possible values of each enum and boolean field that has any value."""
    places = {field: place for value in values for place, (field, _, _) in pairs(value)}
    listed = {
        name: [True, False] if columns.kind(at) == "boolean" else columns.choices(at) for name, at in places.items()
    }
    return {name: choices for name, choices in listed.items() if choices}


def pool(scores: Sequence[Score]) -> Figures:
    """One threshold of confidence serves every schema, so AUROC is taken over all values together."""
    cases = [(score.figures["cases"] or 0, score.figures["texts_per_second"] or 1) for score in scores]
    return {
        "auroc": auroc(sample for score in scores for case in score.details.cases for sample in case.samples),
        "texts_per_second": sum(count for count, _ in cases) / sum(count / speed for count, speed in cases),
    }
