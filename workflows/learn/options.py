"""The options of `learn`, and their checks."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, TypedDict, get_args

from workflows.core import settings
from workflows.core.errors import UsageError, checked_count
from workflows.engine.learnt import Method
from workflows.extract.evidence.thresholds import OTHER_FIELDS, by_field_name
from workflows.extract.learnt import learnt_model_of
from workflows.llm.registry import LLMLike

METHODS = ("auto", *get_args(Method))

StartProgress = Callable[[int], Callable[[], None]]
"""Told how much there is to do, it gives the function to call, from any thread, as each part is done."""


class LearningOptions(TypedDict, total=False):
    method: Literal["auto", "encoder", "crf", "lora"]
    """The default, `auto`, chooses from the schema and the examples. `llm`, `instructions` or `epochs` means `lora`."""
    llm: str | os.PathLike[str] | None
    """The base model, or with `method="encoder"` the encoder: a name in models.yaml, a hub id or a folder."""
    instructions: str | None
    """Words for LoRA's learnt prompt, and for the teacher's."""
    teacher: LLMLike
    """A model that labels the texts that have no label. With one, documents and strings are examples too."""
    teacher_confidence: float | None
    """The confidence that the teacher's result needs, in every field, to be kept."""
    from_review: bool | str
    """Also learn what the review queue has settled. Give True, or a store's URL."""
    column: str | None
    """A table's column that holds the text. The default is `text`."""
    sheet: str | None
    """A workbook's sheet. The default is the first that has the column."""
    encoding: str | None
    """The encoding of text files. By default it is detected."""
    epochs: int | None
    """LoRA's passes over the examples. By default it follows from their number."""
    hold_back: float
    """The share of examples to score on: 0.15 for LoRA, and otherwise 0.2 in each fold of the cross-validation."""
    precision: float
    """The share of the rows that pass the model's threshold which should be wholly right. The default is 0.95."""
    min_confidence: Mapping[str, float] | None
    """Thresholds for single fields, by name. 0 leaves a field out. The threshold for the others is learnt."""
    seed: int
    """The same seed holds back the same examples and gives the same model."""
    overwrite: bool
    """Replace a learnt model that is already in `out`."""


@dataclass(frozen=True)
class CheckedOptions:
    method: str = "auto"
    llm: str | os.PathLike[str] | None = None
    instructions: str | None = None
    teacher: LLMLike = None
    teacher_confidence: float | None = None
    from_review: bool | str = False
    column: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    epochs: int | None = None
    hold_back: float | None = None
    precision: float = 0.95
    min_confidence: Mapping[str, float] | None = None
    seed: int = 0
    overwrite: bool = False

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise UsageError(f"method must be one of {', '.join(METHODS)}, not {self.method!r}.")
        if not isinstance(self.llm, str | os.PathLike | None):
            raise UsageError("Give the model to train by its name or folder: training needs weights of its own.")
        if self.epochs is not None:
            checked_count("epochs", self.epochs)
        if not (isinstance(self.seed, int) and 0 <= self.seed < 2**63):
            raise UsageError(f"seed must be a whole number from 0 up, not {self.seed!r}.")
        for name, most in (("hold_back", 0.5), ("precision", 1), ("teacher_confidence", 1)):
            share = getattr(self, name)
            if share is not None and not (isinstance(share, int | float) and 0 <= share <= most):
                raise UsageError(f"{name} must lie between 0 and {most}, not {share!r}.")
        if OTHER_FIELDS in by_field_name(self.min_confidence):
            raise UsageError("Here min_confidence is for single fields. The others' threshold follows from precision.")
        unused = {
            "epochs": self.epochs,
            "instructions": self.teacher is None and self.instructions,
            "model": self.method == "crf" and self.model,
        }
        if self.method in ("encoder", "crf") and (given := [name for name, one in unused.items() if one]):
            raise UsageError(f"The method {self.method} takes no {given[0]}. Leave that out, or use the method lora.")

    @property
    def model(self) -> str | None:
        """The model that the user named. TENON_MODEL names a language model, so only LoRA takes it."""
        name = None if self.llm is None else os.fspath(self.llm)
        if name is None and self.method in ("auto", "lora") and (name := settings.default_model()) != "auto":
            learnt = learnt_model_of(name)
            name = None if learnt and learnt.is_tagger else name
        return None if name == "auto" else name

    @property
    def why_lora(self) -> str | None:
        """None where the options do not ask for LoRA."""
        if self.method != "auto":
            return "it was asked for" if self.method == "lora" else None
        given = {"a base model was": self.model, "instructions were": self.instructions, "epochs were": self.epochs}
        return next((f"{words} given" for words, one in given.items() if one), None)
