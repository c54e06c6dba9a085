"""`escalate_to`: a small model answers first, and a text that it is unsure of goes to a larger one."""

from typing import Any

from workflows.core.errors import FieldError
from workflows.extract.job import ExtractionJob
from workflows.extract.result import Extraction
from workflows.extract.state import Progress


def reasons_to_escalate(job: ExtractionJob, result: Extraction[Any]) -> list[FieldError]:
    """Only low confidence counts. A warning or a conflict is about the text, and a larger model would not settle it."""
    if job.larger is None or not job.min_confidence:
        return []
    known = {place: one for place, one in result.confidence.items() if one is not None}
    if not known:
        return [FieldError("", "the confidence is unknown, so the larger model is asked")]
    return [
        FieldError(place, f"confidence {one:.4g} is under {job.min_confidence:g}, so the larger model is asked")
        for place, one in known.items()
        if one < job.min_confidence
    ]


def escalated(progress: Progress) -> Progress:
    """The larger model starts afresh. It does not see the first answer, which it would tend to copy."""
    return Progress(usage=progress.usage, escalated_from=progress.model or "", doubtful=progress.doubtful)


def fallback(job: ExtractionJob, progress: Progress) -> Extraction[Any] | None:
    """The first model's valid result, if the attempt that has just failed was the larger model's last."""
    if progress.doubtful is None or len(progress.failures) + 1 < job.max_attempts:
        return None
    result = Extraction.from_record(progress.doubtful, job.shape)
    result.usage, result.escalated_from, result.needs_review = progress.usage, progress.escalated_from, True
    result.review_reasons.append(FieldError("", f"{progress.model} gave no valid result, so the first one is kept"))
    return result
