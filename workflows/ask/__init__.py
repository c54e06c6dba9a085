"""Questions answered from policy documents, with the clause quoted, or declined where there is none."""

from typing import TYPE_CHECKING

from workflows.core.lazy import lazy_names

if TYPE_CHECKING:
    from workflows.ask.answer import Answer, Quote
    from workflows.ask.api import aask, ask
    from workflows.ask.build import build_index
    from workflows.ask.case import Case
    from workflows.ask.clause import Clause
    from workflows.ask.events import (
        AnswerDraftedEvent,
        AnswerRejectedEvent,
        ClausesQuotedEvent,
        ClausesRetrievedEvent,
        FactsFetchedEvent,
        QuestionEvent,
        QuestionUnderstoodEvent,
        RulesCheckedEvent,
    )
    from workflows.ask.index import Index
    from workflows.ask.tool import policy_tool
    from workflows.ask.workflow import AskWorkflow

__all__ = [
    "Answer",
    "AnswerDraftedEvent",
    "AnswerRejectedEvent",
    "AskWorkflow",
    "Case",
    "Clause",
    "ClausesQuotedEvent",
    "ClausesRetrievedEvent",
    "FactsFetchedEvent",
    "Index",
    "QuestionEvent",
    "QuestionUnderstoodEvent",
    "Quote",
    "RulesCheckedEvent",
    "aask",
    "ask",
    "build_index",
    "policy_tool",
]

if not TYPE_CHECKING:
    __getattr__ = lazy_names(
        __name__,
        {
            **{name: ".events" for name in __all__ if name.endswith("Event")},
            "Answer": ".answer",
            "AskWorkflow": ".workflow",
            "Case": ".case",
            "Clause": ".clause",
            "Index": ".index",
            "Quote": ".answer",
            "aask": ".api",
            "ask": ".api",
            "build_index": ".build",
            "policy_tool": ".tool",
        },
    )
