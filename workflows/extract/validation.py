"""Parsing a reply, and checking it against the schema, the text and the caller's validators."""

import json
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from workflows.core.errors import FieldError, FieldWarning, ReplyError, UsageError
from workflows.core.sync import call
from workflows.extract.evidence.adjustments import adjust, drop_null_words
from workflows.extract.job import ExtractionJob
from workflows.extract.options import Validator
from workflows.extract.state import MendedReply, Part, Progress
from workflows.extract.sums.confidence import raise_confidence
from workflows.extract.sums.edits import EditedReply
from workflows.extract.sums.mending import mend
from workflows.parse.reply import read_reply
from workflows.shape.deadline import run_cancellable
from workflows.shape.quoted import ValueSource
from workflows.shape.shape import Shape, Validated


@dataclass(frozen=True)
class CheckedReply:
    """`written` is the JSON before quotes were converted. `repaired` says that the reply was not just that JSON."""

    valid: Validated[Any]
    written: Any
    repaired: bool


async def validate_reply(job: ExtractionJob, reply: str, source: ValueSource, progress: Progress) -> CheckedReply:
    """Raises ReplyError unless the reply passes the schema, its quoted fields and the caller's validators."""
    if (whole := progress.whole) and whole.cut:
        raise ReplyError(whole.errors)
    failed = [
        FieldError("", f"part {number} of {len(progress.parts)} (characters {part.start}-{part.end}): {error}")
        for number, part in enumerate(progress.parts, 1)
        for error in part.errors
    ]
    if failed and not whole:
        raise ReplyError(failed)
    part = whole or Part(start=0, end=len(source.text))
    checked = await run_cancellable(lambda: parse_part(part, reply, job.shape, source), len(reply))
    checked = await run_cancellable(lambda: mend_sums(checked, job.shape, source, progress), len(reply))
    found = [
        one for validator in job.validators for one in await _objections(validator, checked.valid.value, source.text)
    ]
    if errors := [one for one in found if not isinstance(one, FieldWarning)]:
        raise ReplyError(errors, checked.written)
    checked.valid.warnings.extend(FieldError(one.pointer, one.message) for one in found)
    return checked


def parse_part(part: Part, reply: str, shape: Shape[Any], source: ValueSource) -> CheckedReply:
    """Parse a part's reply, make the model's adjustments and validate. The part keeps its data even if that fails."""
    part.evidence, part.adjustments = part.scores or part.evidence, part.decoded
    try:
        if part.rules and reply == part.reply:  # It was written under a grammar, so it is plain JSON.
            part.data, part.evidence, dropped = adjust(shape, json.loads(reply), part.scores, source, part.rules)
            part.adjustments = part.decoded + dropped
            valid, repaired = shape.check(part.data, source, source.context), False
        else:
            valid, part.data, repaired = read_reply(reply, shape, source, source.context)
        part.data, part.evidence, emptied = drop_null_words(shape, part.data, part.evidence, source)
        if emptied:
            part.adjustments = part.adjustments + emptied
            valid = shape.check(part.data, source, source.context)
    except ReplyError as error:
        part.data = error.data
        raise
    part.values = {place: match.value for place, match in valid.matches.items()}
    return CheckedReply(valid, part.data, repaired)


def mend_sums(checked: CheckedReply, shape: Shape[Any], source: ValueSource, progress: Progress) -> CheckedReply:
    """The reply as its schema's equations correct it. If the schema refuses that, the model's own stands."""
    progress.mended = None
    if not shape.equations:
        return checked
    reply = EditedReply(checked.written, progress.evidence(), progress.adjustments())
    mend(shape, checked.valid, source, reply)
    try:
        valid = shape.check(reply.written, source, source.context)
    except ReplyError as error:
        doubt = FieldError("", f"the text's sums give another reading, which the schema refuses: {error}")
        return replace(checked, valid=replace(checked.valid, warnings=[*checked.valid.warnings, doubt]))
    valid.warnings.extend(reply.doubts)
    if not progress.is_learnt:  # Its threshold was chosen for the confidences that it gives itself.
        raise_confidence(shape, valid.data, source, reply)
    for place, at in reply.places.items():
        if place in valid.matches:
            valid.matches[place] = replace(valid.matches[place], places=[at])
    progress.mended = MendedReply(evidence=reply.evidence, adjustments=reply.adjustments)
    return CheckedReply(valid, reply.written, checked.repaired)


async def _objections(validator: Validator, value: Any, text: str) -> list[FieldError]:
    name = getattr(validator, "__name__", "a validator")
    try:
        verdict = await call(validator, value, text)
    except UsageError:
        raise  # The validator itself is set up wrongly, and no other answer would pass.
    except FieldError as error:
        return [error]
    except ValidationError as error:
        return [FieldError("", details["msg"]) for details in error.errors()]
    except (ValueError, AssertionError) as error:
        return [FieldError("", str(error) or f"refused by {name}")]
    # A validator that returns its objection must not pass in silence. NumPy has a bool of its own.
    if isinstance(verdict, str) and verdict and not isinstance(value, str):
        return [FieldError("", verdict)]
    return [FieldError("", f"refused by {name}")] if type(verdict).__name__ in ("bool", "bool_") and not verdict else []
