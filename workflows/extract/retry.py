"""Correcting only what failed: which fields a retry keeps, which values it bans, and when it samples."""

from collections.abc import Iterator
from typing import Any

from workflows.core import pointer
from workflows.extract.state import Part
from workflows.llm.backend import ModelInfo, Sampling

RETRY_TEMPERATURE = 0.7


def kept(part: Part) -> dict[str, Any]:
    """Every field that no error touches. An error about the whole value keeps nothing."""
    if not part.errors or part.data is None:
        return {}
    return dict(_untouched(part.data, "", [error.pointer for error in part.errors]))


def _untouched(data: Any, place: str, bad: list[str]) -> Iterator[tuple[str, Any]]:
    if not (inside := [one for one in bad if pointer.within(one, place)]):
        yield place, data
    elif place not in inside:
        for part, item in pointer.children(data):
            yield from _untouched(item, pointer.child(place, part), inside)


def newly_rejected(part: Part) -> dict[str, Any]:
    """The leaves that the errors name. An object or a list with members is only decoded again."""
    leaves = dict(pointer.leaves(part.data)) if part.data is not None else {}
    return {error.pointer: leaves[error.pointer] for error in part.errors if error.pointer in leaves}


def sampling_for(part: Part, model: ModelInfo) -> Sampling:
    """The model's own settings, unless nothing would keep this attempt from repeating the last."""
    if part.reply is None:
        return model.sampling
    stuck = part.cut or part.reply in part.earlier or (model.constrained and not newly_rejected(part))
    if not stuck or model.sampling.temperature:
        return model.sampling
    return model.sampling.model_copy(update={"temperature": RETRY_TEMPERATURE, "seed": len(part.earlier) + 1})
