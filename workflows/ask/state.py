"""What a run has found out so far. It lies in `ctx.store` as plain data."""

from datetime import date
from typing import Any, Literal

from pydantic import BaseModel

from workflows.agent.user import User
from workflows.ask.answer import AuditEntry, Quote
from workflows.ask.index.clause import Clause
from workflows.core.prompts import Language, language_of
from workflows.core.records import Usage
from workflows.llm.backend import Reply

STATE_KEY = "inquiry"  # Saved contexts use this key.


class Case(BaseModel):
    """The question, the facts and the retrieved clauses, as a rule gets them. Each rule has its own copy."""

    question: str
    user: User | None = None
    on: date
    domain: str | None = None
    facts: dict[str, Any] = {}
    clauses: list[Clause] = []


class AskState(Case):
    quotes_only: bool = False
    rewritten: str = ""
    evidence: float = 0.0
    findings: list[str] = []
    unchecked: list[str] = []
    quotes: list[Quote] = []
    audit: list[AuditEntry] = []
    usage: Usage = Usage()
    model: str | None = None

    @property
    def language(self) -> Language:
        return language_of(self.question)

    @property
    def searched(self) -> str:
        return f"{self.question} {self.rewritten}"

    def for_rules(self) -> Case:
        return Case.model_validate(self.model_dump(include=set(Case.model_fields)))

    def note(self, step: str, kind: Literal["consulted", "decided", "spent"], what: str, **details: Any) -> None:
        self.audit.append(AuditEntry(step=step, kind=kind, what=what, details=details))

    def add_usage(self, step: str, reply: Reply) -> None:
        self.usage, self.model = self.usage + reply.usage, reply.model
        self.note(step, "spent", "tokens", model=reply.model, **reply.usage.model_dump())
