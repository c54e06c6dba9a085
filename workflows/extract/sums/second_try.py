"""Where the search cannot make a result add up, the model is told which sum fails, and is asked once more.

The first result is valid, so it stands, for review, unless the second one adds up.
"""

from dataclasses import replace
from typing import Any

from workflows.core import pointer
from workflows.core.errors import FieldError, ReplyError
from workflows.extract import retry
from workflows.extract.job import ExtractionJob
from workflows.extract.result import Extraction, restored_result, running_id
from workflows.extract.state import ExtractionState, Part, UnbalancedResult
from workflows.llm.backend import ModelInfo, Request
from workflows.shape.equals.checking import SumError
from workflows.shape.shape import Shape, Validated


def settle_sums(job: ExtractionJob, state: ExtractionState, valid: Validated[Any], result: Extraction[Any]) -> None:
    """Raise ReplyError if `result` does not add up and is not the last word."""
    progress = state.progress
    errors = [FieldError(one.pointer, one.message) for one in valid.warnings if isinstance(one, SumError)]
    first = progress.unbalanced
    if first is None and errors and _may_ask_again(job, state):
        progress.unbalanced = UnbalancedResult(
            record=result.model_dump(mode="json"), attempt=state.attempts, fields=_summed_fields(job.shape, valid.data)
        )
        raise ReplyError(errors)
    if first is not None and errors:
        raise ReplyError(errors)
    if first is not None and _count_numbers(job.shape, valid.data) < _count_numbers(job.shape, first.record["value"]):
        reason = "it adds up only since the model, when asked again, left out a number that it had read"
        result.review_reasons.append(FieldError("", reason))
        result.needs_review = True


def second_request(request: Request, part: Part, first: UnbalancedResult, model: ModelInfo) -> Request:
    """Any number of a sum may change, and none has to: the document itself may be wrong."""
    reconsidered = part.model_copy(update={"errors": [FieldError(place, "") for place in first.fields]})
    return replace(request, keep=retry.kept(reconsidered), reject={}, sampling=model.sampling)


def standing_result(job: ExtractionJob, state: ExtractionState) -> Extraction[Any] | None:
    """The first result, if the attempt that has just failed was the second try at its sums."""
    progress = state.progress
    if progress.unbalanced is None or progress.unbalanced.attempt == state.attempts:
        return None
    result = restored_result(progress.unbalanced.record, job.shape)
    result.attempts = state.attempts
    result.usage = progress.usage
    result.run_id = running_id()
    return result


def _may_ask_again(job: ExtractionJob, state: ExtractionState) -> bool:
    """A learnt model reads no corrections, and no part of a long text has all of a sum's numbers."""
    return state.attempts < job.max_attempts and state.progress.whole is not None and not state.progress.is_learnt


def _summed_fields(shape: Shape[Any], data: Any) -> list[str]:
    """The pointers of the fields and lists that stand in an equation. An item of a list stands for its list."""
    fields = set()
    for place, _, equations in shape.equations.objects(data):
        for equation in equations.values():
            for name in (equation.pointer, *equation.terms):
                fields.add(pointer.field_of(place + name).partition("/*")[0])
    return sorted(fields)


def _count_numbers(shape: Shape[Any], data: Any) -> int:
    """How many of the numbers that have an equation, or that a list's sum is made of, are not null."""
    names = set()
    for place, _, equations in shape.equations.objects(data):
        for equation in equations.values():
            summed = [term for term in equation.terms if "/*" in term]
            names |= {pointer.field_of(place + name) for name in (equation.pointer, *summed)}
    return sum(leaf is not None and pointer.field_of(place) in names for place, leaf in pointer.leaves(data))
