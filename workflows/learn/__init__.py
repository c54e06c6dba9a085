"""Labelled examples → a small model that is good at one job."""

from typing import TYPE_CHECKING

from workflows.core.lazy import lazy_names

if TYPE_CHECKING:
    from workflows.learn.api import alearn, learn
    from workflows.learn.events import LearningProgressEvent
    from workflows.learn.report import LearningReport
    from workflows.learn.workflow import LearningWorkflow
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "LearningProgressEvent": ".events",
            "LearningReport": ".report",
            "LearningWorkflow": ".workflow",
            "alearn": ".api",
            "learn": ".api",
        },
    )

__all__ = ["LearningProgressEvent", "LearningReport", "LearningWorkflow", "alearn", "learn"]
