"""A valid reply and what the run has found out about it → the Extraction."""

from typing import Any
from unicodedata import normalize

from workflows.core import pointer
from workflows.core.errors import FieldError
from workflows.core.quotes import Range
from workflows.core.records import Adjustment
from workflows.documents.document import located
from workflows.documents.reading import unread_notice
from workflows.extract.evidence.doubts import Thresholds
from workflows.extract.evidence.figures import Figure, FigureCheck
from workflows.extract.evidence.free_text import null_words
from workflows.extract.evidence.second_reading import second_thoughts
from workflows.extract.evidence.sources import Locator, figure_type, places_of
from workflows.extract.job import ExtractionJob
from workflows.extract.result import Extraction, result_of, running_id
from workflows.extract.split.boundaries import several_documents
from workflows.extract.state import Evidence, ExtractionState, paged_document
from workflows.extract.validation import CheckedReply
from workflows.shape.deadline import run_cancellable
from workflows.shape.quoted import ValueSource


async def complete_result(
    job: ExtractionJob, state: ExtractionState, checked: CheckedReply, source: ValueSource
) -> Extraction[Any]:
    """The result with which a run ends. Nothing is added to it afterwards."""
    size = sum(len(part.reply or "") for part in state.progress.parts)
    result = await run_cancellable(lambda: build_result(job, state, checked, source), size)
    state.progress.second_thoughts = await second_thoughts(job, state.progress, result)
    result.review_reasons += state.progress.second_thoughts
    result.needs_review = bool(result.review_reasons)
    result.usage = state.progress.usage
    return result


def build_result(
    job: ExtractionJob, state: ExtractionState, checked: CheckedReply, source: ValueSource
) -> Extraction[Any]:
    progress = state.progress
    valid = checked.valid
    leaves = dict(pointer.leaves(job.shape.dump(valid.value)))
    origins = _origins(leaves, dict(pointer.leaves(valid.data)))
    evidence = _evidence(leaves, origins, dict(pointer.leaves(checked.written)), progress.evidence())
    adjustments = progress.adjustments()
    confidence = {place: evidence[place].confidence if place in evidence else None for place in leaves}
    confidence |= _caps(adjustments, leaves, confidence, is_merged=not progress.whole)
    evidence |= {
        at: evidence.get(at, Evidence()).model_copy(update={"confidence": confidence[at]})
        for at in confidence
        if confidence[at] is not None
    }

    places: dict[str, list[Range]] = {}
    figures: dict[str, Figure] = {}
    for place, leaf in leaves.items():
        match = valid.matches.get(origins.get(place, "?"))
        kind = figure_type(job.shape.outline, origins.get(place, place), leaf)
        found = match.places if match and leaf is not None else places_of(leaf, kind, source)
        if found:
            places[place] = found
        if kind:
            figures[place] = Figure(leaf, kind, found, is_quoted=match is not None)
    shown = {
        place: progress.parts[progress.origins[at].part].ranges
        for place, at in origins.items()
        if at in progress.origins
    }
    locator = Locator(source.text, places, shown)
    sources = locator.spans()
    if document := paged_document(state, source.text):
        sources = {place: located(document, span) for place, span in sources.items()}

    reasons = [
        FieldError(one.pointer, f"other parts of the text give {', '.join(map(pointer.to_json, one.others[:3]))}")
        for one in progress.conflicts
    ]
    reasons += progress.merge_doubts
    quoted = [place for place in places if place in figures and origins.get(place) in valid.matches]
    reasons += valid.warnings + locator.strays(set(quoted))
    reasons += locator.repeats({place: leaves[place] for place in quoted if figures[place].type.kind != "date"})
    reasons += FigureCheck(source, figures).reasons()
    reasons += [
        FieldError(place, "the model says that the text has no value, but the field needs one")
        for place in null_words(job.shape, valid.data, source)
    ]
    reasons += _doubts(evidence, Thresholds(job.min_confidence, progress.learnt_thresholds))
    if state.document and (several := several_documents(state.document, job.shape.outline)):
        reasons.append(several)
    unread = unread_notice(state.document) if state.document else ""
    if unread:
        reasons.append(FieldError("", unread))
    return result_of(
        job.shape,
        valid.value,
        text=source.text,
        sources=sources,
        confidence=confidence,
        unsourced=[place for place in leaves if place in figures and place not in sources],
        read=_joined([one for part in progress.parts for one in part.ranges], source.text),
        unread=unread,
        attempts=state.attempts,
        was_fixed=state.attempts > 1 or checked.repaired,
        faults=list(dict.fromkeys(error for attempt in progress.failures for error in attempt.errors)),
        needs_review=bool(reasons),
        review_reasons=reasons,
        conflicts=progress.conflicts,
        adjustments=adjustments,
        usage=progress.usage,
        model=progress.model,
        escalated_from=progress.escalated_from,
        run_id=running_id(),
        on=job.on,
        locale=job.locale,
    )


def _origins(leaves: dict[str, Any], given: dict[str, Any]) -> dict[str, str]:
    """The reply's leaf that each leaf of the result came from. Validators and aliases may move or tidy one."""
    if leaves == given:
        return {place: place for place in leaves}
    by_value = {(pointer.field_of(place), pointer.to_json(given[place])): place for place in reversed(given)}
    renamed = {pointer.to_json(given[place]): place for place in reversed(given) if place not in leaves}
    tidied = {(pointer.field_of(at), _letters(given[at])): at for at in reversed(given) if isinstance(given[at], str)}
    found = {}
    for place, leaf in leaves.items():
        name, shown = pointer.field_of(place), pointer.to_json(leaf)
        if place in given and (
            given[place] == leaf or (isinstance(leaf, str) and _letters(given[place]) == _letters(leaf))
        ):
            found[place] = place
        elif origin := by_value.get((name, shown)) or (isinstance(leaf, str) and tidied.get((name, _letters(leaf)))):
            found[place] = origin
        elif place in given or (leaf is not None and shown in renamed):
            found[place] = place if place in given else renamed[shown]
    return found


def _letters(value: Any) -> str:
    return "".join(filter(str.isalnum, str(value))).casefold()


def _evidence(
    leaves: dict[str, Any], origins: dict[str, str], written: dict[str, Any], known: dict[str, Evidence]
) -> dict[str, Evidence]:
    """For each leaf of the result. What the model wrote and the result hides is still judged, at its own pointer."""
    # The model may have written a key or an enum's value in Unicode's composed form.
    by_words = {_composed(place, one.value): one for place, one in known.items()}
    known = {place: by_words[key] for place, leaf in written.items() if (key := _composed(place, leaf)) in by_words}
    used = set(origins.values())
    hidden = {place: one for place, one in known.items() if place not in used and place not in leaves}
    return hidden | {place: known.get(origin, Evidence()) for place, origin in origins.items()}


def _composed(place: str, leaf: Any) -> str:
    return normalize("NFC", pointer.to_json([place, leaf]))


def _caps(
    adjustments: list[Adjustment], leaves: dict[str, Any], confidence: dict[str, float | None], is_merged: bool
) -> dict[str, float]:
    """An adjustment never makes a result look surer. A list that one has changed gets a confidence of its own."""
    caps: dict[str, float] = {}
    for one in adjustments:
        is_from_another_part = is_merged and leaves.get(one.pointer) not in (None, [])
        if one.old_confidence is not None and not is_from_another_part:
            own = caps.get(one.pointer, confidence.get(one.pointer))
            caps[one.pointer] = min(one.old_confidence, 1.0 if own is None else own)
    return caps


def _doubts(evidence: dict[str, Evidence], thresholds: Thresholds) -> list[FieldError]:
    strained = [
        FieldError(place, "chosen after the model's first answer was refused")
        for place, one in evidence.items()
        if one.strained
    ]
    return strained + thresholds.unsure({place: one.confidence for place, one in evidence.items()})


def _joined(ranges: list[Range], text: str) -> list[Range]:
    joined: list[Range] = []
    for start, end in sorted(ranges):
        if joined and not text[joined[-1][1] : start].strip():
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined
