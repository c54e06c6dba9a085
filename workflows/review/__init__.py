"""Work the review queue, and replay a recorded run."""

from typing import TYPE_CHECKING

from workflows.core.lazy import lazy_names

if TYPE_CHECKING:
    from workflows.review.replaying import areplay, replay
    from workflows.review.reviewer import Reviewer
else:
    __getattr__ = lazy_names(__name__, {"Reviewer": ".reviewer", "areplay": ".replaying", "replay": ".replaying"})

__all__ = ["Reviewer", "areplay", "replay"]
