"""Extracting with a learnt model, which brings its own schema, prompt and calibration."""

from collections.abc import Iterator
from itertools import zip_longest
from os import PathLike, fspath
from statistics import fmean
from typing import Any

from workflows.core import pointer
from workflows.core.errors import ModelLoadError, SchemaError, UsageError
from workflows.core.quotes import fold_radicals
from workflows.engine.learnt import TAGGER, LearntModel, LearntPrompt, learnt_model_in
from workflows.extract.chunks.merging import part_shape
from workflows.extract.state import Part
from workflows.llm.backend import Message, ModelInfo
from workflows.llm.default import default_llm
from workflows.llm.registry import LLMLike
from workflows.llm.resolution import folder_of
from workflows.llm.taggers.crf import Guesses, Tagger
from workflows.shape.earlier_schemas import earlier_schema
from workflows.shape.kinds import ready_made_or, shape_of
from workflows.shape.outline import VERBATIM, Outline, types_of, values_of
from workflows.shape.shape import Shape

HINT_WEIGHT = 12.0
"""In log-probability, for a guess that the tagger is certain of."""


def learnt_model_of(llm: LLMLike) -> LearntModel | None:
    """Found without loading the model."""
    if llm is None:
        llm = default_llm()
    if isinstance(llm, str | PathLike):
        return learnt_model_in(folder_of(fspath(llm)))
    folder = getattr(getattr(getattr(llm, "backend", llm), "model", None), "learnt_folder", None)
    return learnt_model_in(folder) if folder else None


def own_schema(llm: LLMLike) -> Any:
    """The schema of a learnt model; None for any other."""
    if (learnt := learnt_model_of(llm)) is None:
        return None
    return ready_made_or(learnt.manifest.json_schema)


def learnt_messages(prompt: LearntPrompt, text: str) -> list[Message]:
    """An empty system message is shorter than the one that a chat template would put in its place."""
    return [Message(role="system", content=prompt.system), Message(role="user", content=fold_radicals(text))]


class LearntModelPrompt:
    """It stands in for a FewShotPrompt. A retry has the same prompt: the grammar keeps and bans its fields."""

    def __init__(self, shape: Shape[Any], model: ModelInfo, has_prompt: bool, in_parts: bool = False) -> None:
        assert model.learnt_folder is not None
        learnt = learnt_model_in(model.learnt_folder)
        if learnt is None or learnt.digest != model.learnt_digest:
            raise ModelLoadError(
                f"The learnt model {model.learnt_folder} has been moved or trained again since it was loaded."
            )
        check_job(learnt, shape, has_prompt)
        self.shape = learnt_shape(learnt, shape)
        if in_parts:
            self.shape = part_shape(self.shape)
        self.model, self.prompt, self.calibrated = model, learnt.manifest.prompt, learnt.manifest.calibration
        fields = learnt.manifest.tagger
        self.tagger = Tagger.restored(fields.names, fields.joined, learnt.checked(TAGGER)) if fields else Tagger([])
        free = model.window - model.count(self.prompt.system) - min(model.max_tokens, model.window // 3)
        self.text_tokens = int(free * 0.8)

    def messages(self, text: str, guesses: Guesses, part: Part) -> list[Message]:
        return learnt_messages(self.prompt, text)

    def hint_weights(self, text: str, guesses: Guesses) -> dict[str, float]:
        """A trained model is sure even of its mistakes, so a guess weighs more, and more the surer the tagger is."""
        quotes = {place: dict(pointer.leaves(guess, place)) for place, guess in guesses.items()}
        support = self.tagger.support(text, {at: one for some in quotes.values() for at, one in some.items()})
        return {place: HINT_WEIGHT * fmean(support.get(at, 0.0) for at in some) for place, some in quotes.items()}

    def baseline(self) -> None:
        """What a trained model prefers is no bias."""


def check_job(learnt: LearntModel, shape: Shape[Any], has_prompt: bool) -> None:
    """Titles, descriptions and bounds may differ, so that a Pydantic model can stand for its JSON Schema."""
    if has_prompt:
        raise UsageError(
            f"The model {learnt.folder.name} has learnt its prompt, so it takes no instructions, examples or "
            "prompts. Give instructions and examples when you train it."
        )
    outlines = (shape_of(learnt.manifest.json_schema).outline, learnt_shape(learnt, shape).outline)
    for own, given in zip_longest(*(_fields(one, one.root, "", {}) for one in outlines), fillvalue="no more fields"):
        if own != given:
            raise SchemaError(
                f"The model {learnt.folder.name} was trained for another schema: it has {own} where this one has "
                f"{given}. Give no schema to use its own, or train a model for this one."
            )


def learnt_shape(learnt: LearntModel, shape: Shape[Any]) -> Shape[Any]:
    """What the model writes for `shape`. One that was trained before `Invoice` gained fields leaves those out."""
    earlier = earlier_schema(shape.json_schema)
    own = learnt.manifest.json_schema
    if earlier != shape.json_schema and earlier_schema(own) == own:
        return shape_of(earlier)
    return shape


def _fields(outline: Outline, node: Any, place: str, above: dict[int, None], quoted: bool = False) -> Iterator[str]:
    """Each field and the kinds of value that it takes, in the order in which they are written."""
    branches = outline.branches(node)
    kinds: set[str] = set()
    for branch in branches:
        is_quote = quoted or branch.get(VERBATIM)
        named = ("verbatim" if kind == "string" and is_quote else kind for kind in types_of(branch))
        kinds.update(map(pointer.to_json, values) if (values := values_of(branch)) else named)
    yield f"{place or 'a value'} ({' or '.join(sorted(kinds)) or 'anything'})"
    for branch in branches:
        members = {pointer.child(place, name): inner for name, inner in branch.get("properties", {}).items()}
        members |= {f"{place}/*": outline.below(branch, 0)} if "array" in types_of(branch) else {}
        for at, inner in members.items():
            if id(inner) not in above:
                marked = "array" in types_of(branch) and bool(quoted or branch.get(VERBATIM))
                yield from _fields(outline, inner, at, above | {id(inner): None}, marked)
