"""Places in a text."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Rectangle:
    """A place on a page, as fractions of its width and height from the top left corner."""

    page: int
    left: float
    top: float
    right: float
    bottom: float


@dataclass(frozen=True)
class Span:
    """The place in the input where a value stands: `text[start:end]`, counted in characters.

    `ambiguous` means that the same words stand elsewhere too.
    """

    start: int
    end: int
    text: str
    page: int | None = None
    ambiguous: bool = field(default=False, compare=False)
    rectangles: tuple[Rectangle, ...] = field(default=(), compare=False, repr=False)
    """Where the words stand in a PDF or a scan, one rectangle for each line."""
