"""A run's state between steps, as plain data."""

from typing import Any

from pydantic import BaseModel

from workflows.core.errors import FieldError
from workflows.core.records import Attempt, Conflict, Usage


class Evidence(BaseModel):
    """What is known about one leaf of a reply."""

    value: Any
    confidence: float | None = None
    strained: bool = False
    """The model could not repeat its first answer here, so this one may only be what was left."""


class Part(BaseModel):
    """A stretch of the text that the model reads at once. A short text is one part."""

    start: int
    end: int
    reply: str | None = None
    cut: bool = False
    errors: list[FieldError] = []
    """What is wrong with the reply. The next attempt asks again for the parts that have errors."""
    data: Any = None
    evidence: dict[str, Evidence] = {}
    rejected: dict[str, list[Any]] = {}
    earlier: list[str] = []


class Origin(BaseModel):
    """Where a leaf of a merged value came from."""

    part: int
    pointer: str


class Progress(BaseModel):
    parts: list[Part] = []
    origins: dict[str, Origin] = {}
    conflicts: list[Conflict] = []
    failures: list[Attempt] = []
    usage: Usage = Usage()
    model: str | None = None

    def evidence(self) -> dict[str, Evidence]:
        if len(self.parts) == 1:
            return self.parts[0].evidence
        found = {place: self.parts[one.part].evidence.get(one.pointer) for place, one in self.origins.items()}
        return {place: one for place, one in found.items() if one is not None}
