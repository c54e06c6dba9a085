"""What a request's decoder and the engine say to each other."""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from workflows.engine.masks import Mask

T = TypeVar("T")


@dataclass(eq=False)
class Prompt:
    """The start that a request's queries share. The other fields are the runner's notes."""

    tokens: list[int]
    computed: int = 0
    pages: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    """The page table of the last query, whose reply was `tail`."""
    tail: list[int] = field(default_factory=list)
    epoch: int = -1


@dataclass(eq=False, slots=True)
class Probe:
    """Asks what follows a reply's first `at` tokens: how likely `tokens` are, and the `best` that `mask` allows."""

    at: int
    tokens: list[int] = field(default_factory=list)
    best: int = 0
    mask: Mask | None = None


@dataclass(slots=True)
class Logprobs:
    """A probe's answer. Scores are log-probabilities over the whole vocabulary, before any mask."""

    scores: dict[int, float] = field(default_factory=dict)
    best: list[int] = field(default_factory=list)
    """Likeliest first."""


@dataclass(eq=False)
class Query:
    """A reply, or a guess at one, and what is wanted along it."""

    prompt: Prompt
    tail: list[int]
    probes: list[Probe]


Decoding: TypeAlias = Generator[list[Query], list[list[Logprobs]], T]
"""Code that needs the model: it yields queries, and is sent a row for each probe."""
