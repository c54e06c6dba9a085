"""Questions answered from policy documents, with the clause quoted, or declined where there is none."""

from typing import TYPE_CHECKING

from workflows.core.lazy import lazy_names

if TYPE_CHECKING:
    from workflows.ask.answer import Answer, Quote
    from workflows.ask.api import aask, ask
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
    from workflows.ask.index.clause import Clause
    from workflows.ask.index.index import Index
    from workflows.ask.ingest.build import build_index
    from workflows.ask.state import Case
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
            "Case": ".state",
            "Clause": ".index.clause",
            "Index": ".index.index",
            "Quote": ".answer",
            "aask": ".api",
            "ask": ".api",
            "build_index": ".ingest.build",
            "policy_tool": ".tool",
        },
    )
