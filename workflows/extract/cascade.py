"""`escalate_to`: a small model answers first, and a text that it is unsure of goes to a larger one."""

from typing import Any

from workflows.core.errors import FieldError, ReplyError
from workflows.extract.evidence.doubts import Thresholds
from workflows.extract.job import ExtractionJob
from workflows.extract.result import Extraction, restored_result
from workflows.extract.state import ExtractionState, Progress


def current_job(job: ExtractionJob, state: ExtractionState) -> ExtractionJob:
    """The larger model's job, once the text has gone to it."""
    if job.larger is not None and state.progress.escalated_from is not None:
        return job.larger
    return job


def refuse_if_doubtful(job: ExtractionJob, state: ExtractionState, result: Extraction[Any]) -> None:
    """Raise ReplyError for a result that the larger model should see, and keep it in case that model gives none."""
    if job.larger is not None and (reasons := _reasons_to_escalate(job, state.progress, result)):
        state.progress.doubtful = result.model_dump(mode="json")
        raise ReplyError(reasons)


def _reasons_to_escalate(job: ExtractionJob, progress: Progress, result: Extraction[Any]) -> list[FieldError]:
    """Only low confidence counts. A warning or a conflict is about the text, and a larger model would not settle it."""
    known = {place: one for place, one in result.confidence.items() if one is not None}
    thresholds = Thresholds(job.min_confidence, progress.learnt_thresholds)
    reasons = thresholds.unsure(known or result.confidence) + progress.second_thoughts
    return [FieldError(one.pointer, f"{one.message}, so the larger model is asked") for one in reasons]


def should_escalate(job: ExtractionJob, state: ExtractionState) -> bool:
    return job.larger is not None and (state.progress.doubtful is not None or state.attempts >= job.max_attempts)


def escalate(state: ExtractionState) -> None:
    """The larger model starts afresh. It does not see the first answer, which it would tend to copy."""
    first = state.progress
    state.progress = Progress(usage=first.usage, escalated_from=first.model or "", doubtful=first.doubtful)
    state.attempts = 1


def first_result(job: ExtractionJob, state: ExtractionState) -> Extraction[Any]:
    """The first model's valid but doubtful result, for a text on which the larger model has run out of attempts."""
    progress = state.progress
    assert progress.doubtful is not None
    result = restored_result(progress.doubtful, job.shape)
    result.usage = progress.usage
    result.escalated_from = progress.escalated_from
    result.needs_review = True
    result.review_reasons.append(FieldError("", f"{progress.model} gave no valid result, so the first one is kept"))
    return result
