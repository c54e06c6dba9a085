"""What a run's page says first: how the run ended, and what it made."""

from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from workflows.core.records import ExtractionRecord
from workflows.core.trace import RunRecord
from workflows.draw.route import Route, route_of
from workflows.draw.tries import Try, tries_of


@dataclass(frozen=True)
class Story:
    run: RunRecord
    route: Route
    tries: list[Try]
    extraction: ExtractionRecord | None
    models: list[str]


def story_of(run: RunRecord) -> Story:
    models = list(dict.fromkeys(call.model for call in run.model_calls() if call.model))
    return Story(run, route_of(run), tries_of(run), _extraction(run.result), models)


def _extraction(result: Any) -> ExtractionRecord | None:
    if not (isinstance(result, dict) and {"value", "sources", "confidence"} <= result.keys()):
        return None
    try:
        return ExtractionRecord.model_validate(result)
    except ValidationError:
        return None  # A user's own result that happens to have these names.
