"""Values as short texts on a page."""

import unicodedata
from typing import Any

from workflows.core.pointer import to_json


def brief(value: Any, limit: int = 120) -> str:
    text = " ".join((value if isinstance(value, str) else to_json(value))[: 4 * limit].split())
    return text if len(text) <= limit else text[: limit - 1] + "…"


def display_width(text: str) -> int:
    """In a monospaced font, where a Chinese character takes two cells."""
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def arguments(given: Any) -> str:
    """A call's arguments as JSON. A model server sends them as a string that is JSON already."""
    return given if isinstance(given, str) else to_json(given)


def percent(share: float | None) -> str:
    return "–" if share is None else f"{int(share * 100 + 1e-9)}%"  # Down: 99.6% is not 100%.


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return "<1 ms" if seconds < 0.001 else f"{seconds * 1000:.0f} ms"
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
