"""What a request's decoder and the engine say to each other."""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")

Row: TypeAlias = NDArray[np.float32]
"""The log-probability of every token of the vocabulary."""


@dataclass(eq=False)
class Prompt:
    """The start that a request's queries share. The other fields are the runner's notes."""

    tokens: list[int]
    computed: int = 0
    pages: list[int] = field(default_factory=list)
    epoch: int = -1


@dataclass(eq=False)
class Query:
    """Asks, for each `n` in `rows`, what follows the prompt and the first `n` tokens of `tail`."""

    prompt: Prompt
    tail: list[int]
    rows: list[int]


Asking: TypeAlias = Generator[list[Query], list[list[Row]], T]
"""Code that needs the model: it yields queries, and is sent their rows."""
