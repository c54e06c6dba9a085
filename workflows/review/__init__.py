"""Work the review queue, replay a recorded run, and run one again from a step."""

from typing import TYPE_CHECKING

from workflows.core.lazy import lazy_names

if TYPE_CHECKING:
    from workflows.review.replaying import areplay, replay
    from workflows.review.rerunning import arerun, rerun
    from workflows.review.reviewer import Reviewer
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "Reviewer": ".reviewer",
            "areplay": ".replaying",
            "arerun": ".rerunning",
            "replay": ".replaying",
            "rerun": ".rerunning",
        },
    )

__all__ = ["Reviewer", "areplay", "arerun", "replay", "rerun"]
