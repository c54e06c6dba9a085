"""A workflow's graph, or a run on it, as one HTML page that needs no network."""

from typing import TYPE_CHECKING

from workflows.core.lazy import lazy_names

if TYPE_CHECKING:
    from workflows.draw.page import draw
else:
    __getattr__ = lazy_names(__name__, {"draw": ".page"})

__all__ = ["draw"]
