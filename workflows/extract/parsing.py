"""parse_extraction: `parse_reply` with sources and confidence, for a workflow of one's own."""

from typing import Any, TypeVar, overload

from workflows.extract.evidence.confidence import leaf_probabilities
from workflows.extract.evidence.doubts import ThresholdOption
from workflows.extract.evidence.result import build_result
from workflows.extract.input_document import checked_text
from workflows.extract.job import ExtractionJob
from workflows.extract.result import Extraction
from workflows.extract.state import Evidence, ExtractionState, Part, Progress
from workflows.extract.validation import mend_sums, parse_part
from workflows.llm.backend import Reply
from workflows.llm.generation import finished
from workflows.shape.quoted import ValueSource

T = TypeVar("T")


@overload
def parse_extraction(
    reply: Reply | str,
    schema: type[T],
    *,
    source: str,
    edited: str | None = None,
    min_confidence: ThresholdOption = "auto",
    context: dict[str, Any] | None = None,
) -> Extraction[T]: ...
@overload
def parse_extraction(
    reply: Reply | str,
    schema: Any = None,
    *,
    source: str,
    edited: str | None = None,
    min_confidence: ThresholdOption = "auto",
    context: dict[str, Any] | None = None,
) -> Extraction[Any]: ...
def parse_extraction(
    reply: Reply | str,
    schema: Any = None,
    *,
    source: str,
    edited: str | None = None,
    min_confidence: ThresholdOption = "auto",
    context: dict[str, Any] | None = None,
) -> Extraction[Any]:
    """Validate a reply as `parse_reply` does, and give the value with each field's source and confidence.

    `reply` is what `generate` returned. A plain string has no probabilities, so its confidences are None. If you have
    changed the reply's text, pass the new text as `edited`: the fields that you left alone keep their confidence.
    `context` may hold "locale" and the date "on", and reaches Pydantic's validators. Raises ReplyError.
    """
    reply, context = finished(Reply(text=reply) if isinstance(reply, str) else reply), context or {}
    job = ExtractionJob(
        schema,
        {"max_attempts": 1, "min_confidence": min_confidence, "on": context.get("on"), "locale": context.get("locale")},
    )
    text = ValueSource(checked_text(source), context | job.context)
    leaves = leaf_probabilities(reply, job.shape, source)
    scores = {place: Evidence(value=value, confidence=probability) for place, value, probability in leaves}
    part = Part(start=0, end=len(source), scores=scores, decoded=reply.adjustments)
    progress = Progress(parts=[part], usage=reply.usage, model=reply.model or None)
    checked = parse_part(progress.parts[0], reply.text if edited is None else edited, job.shape, text)
    checked = mend_sums(checked, job.shape, text, progress)
    return build_result(job, ExtractionState(progress=progress), checked, text)
