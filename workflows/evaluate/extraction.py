"""An extraction set: schema.json, cases.jsonl and perhaps examples.jsonl."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workflows.core.errors import InputError, ModelError, UsageError
from workflows.core.quotes import Source
from workflows.core.records import ExtractionRecord, Usage
from workflows.core.scores import Counts, auroc, by_field, confidence_samples, judge
from workflows.documents.schema_file import read_schema
from workflows.evaluate.scorer import EvalConfig, Figures, Record, Score, read_cases
from workflows.extract.result import ExtractionError
from workflows.extract.workflow import StructuredOutputWorkflow
from workflows.shape.shape import Shape

_SAVED = {"value", "confidence", "adjustments", "unsourced", "read", "attempts", "usage", "model"}


@dataclass(frozen=True)
class ExtractionCase:
    id: Any
    text: str
    expected: Any


def read(folder: Path, config: EvalConfig) -> list[ExtractionCase]:
    _workflow(folder, config)
    file = folder / "cases.jsonl"
    return [_case(fields, number, file) for number, fields in read_cases(file)]


def _case(fields: dict[str, Any], number: int, file: Path) -> ExtractionCase:
    if not isinstance(fields.get("text"), str) or "expected" not in fields:
        raise UsageError(f'{file}, line {number}, must be an object with a string "text" and an "expected" value.')
    return ExtractionCase(fields["id"], fields["text"], fields["expected"])


def _workflow(folder: Path, config: EvalConfig) -> StructuredOutputWorkflow:
    examples = folder / "examples.jsonl" if config.examples is True else config.examples or None
    if examples is not None and not Path(examples).is_file():
        raise UsageError(f"There is no examples file {examples}.")
    options = config.options | {"llm": config.model, "prompts": config.prompts, "examples": examples}
    return StructuredOutputWorkflow(read_schema(folder / "schema.json"), **options)


async def run(folder: Path, cases: Sequence[ExtractionCase], config: EvalConfig) -> Score:
    workflow = _workflow(folder, config)
    await workflow.fingerprint()  # Loads the model, which is no part of its speed.
    faults: list[str] = []

    async def attempt(case: ExtractionCase) -> Record:
        try:
            result: ExtractionRecord = await workflow.run(text=case.text)
        except ExtractionError as error:
            spent = ExtractionRecord(attempts=len(error.attempts), usage=error.usage, model=error.model)
            return _record(case, spent, workflow.shape, error)
        except (InputError, ModelError) as error:
            if isinstance(error, ModelError):
                faults.append(str(error))
            return _record(case, ExtractionRecord(), workflow.shape, error)
        return _record(case, result, workflow.shape, None)

    started = time.perf_counter()
    records = await config.each(cases, attempt)
    return score(records, time.perf_counter() - started, faults)


def _record(case: ExtractionCase, result: ExtractionRecord, shape: Shape[Any], error: Exception | None) -> Record:
    source = Source(case.text)
    plain = result.model_dump(mode="json", include=_SAVED)
    return {
        "id": case.id,
        "expected": case.expected,
        **plain,
        "right": judge(plain["value"], case.expected)[0],
        "invented": [place for place, value in shape.verbatim_values(plain["value"]) if not source.find(value)],
        "error": None if error is None else str(error),
    }


def score(records: list[Record], seconds: float, faults: list[str]) -> Score:
    """A case with no valid result has missed all of its values."""
    fields = by_field(judge(record["value"], record["expected"])[1] for record in records)
    usage = sum((Usage(**record["usage"]) for record in records), Usage())
    samples = [one for row in records for one in confidence_samples(row["value"], row["expected"], row["confidence"])]
    figures: Figures = {
        "cases": len(records),
        "valid": sum(record["error"] is None for record in records) / len(records),
        **sum(fields.values(), Counts()).figures(),
        "invented": sum(len(record["invented"]) for record in records),
        "auroc": auroc(samples),
        "attempts": sum(record["attempts"] for record in records) / len(records),
        "tokens_in": usage.prompt_tokens / len(records),
        "tokens_out": usage.completion_tokens / len(records),
        "texts_per_second": len(records) / seconds,
    }
    parts = {name: {"expected": one.expected, "found": one.found, **one.figures()} for name, one in fields.items()}
    model = next((record["model"] for record in records if record["model"]), None)
    return Score(figures, parts, model=model, faults=faults, samples=samples)


def pool(scores: Sequence[Score]) -> Figures:
    """One threshold of confidence serves every schema, so AUROC is taken over all values together."""
    cases = [(score.figures["cases"] or 0, score.figures["texts_per_second"] or 1) for score in scores]
    return {
        "auroc": auroc(sample for score in scores for sample in score.samples),
        "texts_per_second": sum(count for count, _ in cases) / sum(count / speed for count, speed in cases),
    }
