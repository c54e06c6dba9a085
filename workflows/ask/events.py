"""The events of AskWorkflow, one for each step. All hold plain data."""

from datetime import date
from typing import Any

from workflows.agent.user import User
from workflows.ask.answer import Quote
from workflows.ask.index.clause import Citation
from workflows.events import Event, StartEvent


class QuestionEvent(StartEvent):
    """Starts a run with a question, its asker and the day that it is about."""

    question: str
    user: User | None = None
    on: date | None = None
    quotes_only: bool | None = None


class QuestionUnderstoodEvent(Event):
    """The day, the domain and the question in the documents' terms have been found."""

    on: date
    rewritten: str
    domain: str | None


class FactsFetchedEvent(Event):
    """The lookup has fetched the asker's facts."""

    facts: dict[str, Any]
    unchecked: list[str]


class ClausesRetrievedEvent(Event):
    """The search has found these clauses."""

    clauses: list[Citation]
    evidence: float


class RulesCheckedEvent(Event):
    """The rules have run."""

    findings: list[str]
    unchecked: list[str]


class ClausesQuotedEvent(Event):
    """The quotes have been chosen. There are none if the question is declined."""

    quotes: list[Quote]


class AnswerDraftedEvent(Event):
    """The model has worded an answer. `reply` is its raw reply, or None where no wording is wanted."""

    reply: str | None = None
    cut: bool = False
    attempt: int = 1


class AnswerRejectedEvent(Event):
    """The model's wording failed a check, and is sent back with the error."""

    reply: str
    error: str
    attempt: int
