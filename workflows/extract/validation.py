"""Judging a reply, and making a valid one into a result."""

from typing import Any

from pydantic import ValidationError

from workflows.core import pointer
from workflows.core.errors import FieldError, ReplyError
from workflows.core.sync import call
from workflows.extract.evidence.sources import locate
from workflows.extract.options import Job, Validator
from workflows.extract.result import Extraction
from workflows.extract.state import Evidence, Progress
from workflows.parse.reply import ParsedReply, parse_reply


async def check(job: Job, reply: str, text: str, progress: Progress) -> ParsedReply[Any]:
    """Raises ReplyError unless the reply passes the schema, its verbatim fields and the caller's validators."""
    if len(progress.parts) == 1 and progress.parts[0].cut:
        raise ReplyError(progress.parts[0].errors)
    failed = [
        FieldError("", f"part {number} of {len(progress.parts)} (characters {part.start}-{part.end}): {error}")
        for number, part in enumerate(progress.parts, 1)
        for error in part.errors
    ]
    if failed:
        raise ReplyError(failed)
    parsed = parse_reply(reply, job.shape, source=text, context=job.context)
    errors = [error for validator in job.validators for error in await _objections(validator, parsed.value, text)]
    if errors:
        raise ReplyError(errors, parsed.data)
    return parsed


async def _objections(validator: Validator, value: Any, text: str) -> list[FieldError]:
    name = getattr(validator, "__name__", "a validator")
    try:
        verdict = await call(validator, value, text)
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


def finish(job: Job, parsed: ParsedReply[Any], text: str, progress: Progress, run_id: str | None) -> Extraction[Any]:
    leaves = dict(pointer.leaves(job.shape.dump(parsed.value)))
    written = dict(pointer.leaves(parsed.data))
    evidence = _matched(leaves, written, progress.evidence())
    starts = {place: progress.parts[origin.part].start for place, origin in progress.origins.items()}
    strings = [(place, leaf) for place, leaf in leaves.items() if isinstance(leaf, str)]
    reasons = [
        FieldError(one.pointer, f"other parts of the text give {', '.join(map(pointer.to_json, one.others[:3]))}")
        for one in progress.conflicts
    ]
    reasons += _doubts(evidence, job.min_confidence)
    attempts = len(progress.failures) + 1
    return Extraction.of(
        job.shape,
        parsed.value,
        text=text,
        sources=locate(strings, text, starts),
        confidence={place: evidence[place].confidence if place in evidence else None for place in leaves},
        attempts=attempts,
        was_fixed=attempts > 1 or parsed.repaired,
        needs_review=bool(reasons),
        review_reasons=reasons,
        conflicts=progress.conflicts,
        usage=progress.usage,
        model=progress.model,
        run_id=run_id,
        on=job.on,
    )


def _matched(leaves: dict[str, Any], written: dict[str, Any], known: dict[str, Evidence]) -> dict[str, Evidence]:
    """The evidence for each leaf of the result. Validators and aliases may have moved or converted it.

    What the model wrote and the result does not show keeps its own pointer, so that it is still judged.
    """
    known = {place: one for place, one in known.items() if place in written and one.value == written[place]}
    by_value = {(pointer.field_of(place), pointer.to_json(written[place])): place for place in reversed(written)}
    renamed = {pointer.to_json(written[place]): place for place in reversed(written) if place not in leaves}
    found, used = {}, set()
    for place, leaf in leaves.items():
        unmoved, shown = place in written and written[place] == leaf, pointer.to_json(leaf)
        otherwise = place if place in written or leaf is None else renamed.get(shown, place)
        used.add(origin := place if unmoved else by_value.get((pointer.field_of(place), shown), otherwise))
        if origin in written:
            found[place] = known.get(origin) or Evidence(value=leaf)
    return {place: one for place, one in known.items() if place not in used and place not in leaves} | found


def _doubts(evidence: dict[str, Evidence], threshold: float | None) -> list[FieldError]:
    doubts = [
        FieldError(place, "chosen after the model's first answer was refused")
        for place, one in evidence.items()
        if one.strained
    ]
    if threshold:
        doubts += [
            FieldError(place, f"confidence {one.confidence:.2f} is under {threshold:g}")
            for place, one in evidence.items()
            if one.confidence is not None and one.confidence < threshold
        ]
        if any(one.confidence is None for one in evidence.values()):
            doubts.append(FieldError("", "the model gave no probabilities, so the confidence is unknown"))
    return doubts
