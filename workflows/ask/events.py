"""The events of AskWorkflow, one for each step. All hold plain data."""

from datetime import date
from typing import Any

from workflows.agent.user import User
from workflows.ask.answer import Quote
from workflows.ask.index.clause import Citation
from workflows.events import Event, StartEvent


class QuestionEvent(StartEvent):
    question: str
    user: User | None = None
    on: date | None = None
    quotes_only: bool | None = None


class QuestionUnderstoodEvent(Event):
    on: date
    rewritten: str
    domain: str | None


class FactsFetchedEvent(Event):
    facts: dict[str, Any]
    unchecked: list[str]


class ClausesRetrievedEvent(Event):
    clauses: list[Citation]
    evidence: float


class RulesCheckedEvent(Event):
    findings: list[str]
    unchecked: list[str]


class ClausesQuotedEvent(Event):
    quotes: list[Quote]


class AnswerDraftedEvent(Event):
    """`reply` is the model's raw reply, or None where no wording is wanted."""

    reply: str | None = None
    cut: bool = False
    attempt: int = 1


class AnswerRejectedEvent(Event):
    reply: str
    error: str
    attempt: int
