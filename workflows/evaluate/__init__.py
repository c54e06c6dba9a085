"""Scoring a model on labelled cases, and finding out why it is wrong."""

from typing import TYPE_CHECKING

from workflows.core.lazy import lazy_names

if TYPE_CHECKING:
    from workflows.evaluate.api import aevaluate, evaluate
    from workflows.evaluate.evaluation import Evaluation
else:
    __getattr__ = lazy_names(__name__, {"Evaluation": ".evaluation", "aevaluate": ".api", "evaluate": ".api"})

__all__ = ["Evaluation", "aevaluate", "evaluate"]
