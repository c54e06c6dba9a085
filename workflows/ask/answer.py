"""Answer: what `ask` gives back. `model_dump(mode="json")` is its plain record."""

from datetime import date
from typing import Any, Literal

from pydantic import BaseModel

from workflows.ask.index.clause import Citation, reference_of
from workflows.core.records import Usage
from workflows.runs.text import escape_controls


class Quote(Citation):
    """Whole sentences of a clause: `clause.text[start:end]`. `page` is the page on which they begin."""

    text: str
    start: int
    end: int


class AuditEntry(BaseModel):
    """Something that a step consulted, decided or spent."""

    step: str
    kind: Literal["consulted", "decided", "spent"]
    what: str
    details: dict[str, Any] = {}


class Answer(BaseModel):
    """The answer to a question, with the quotes that support it."""

    question: str
    answered: bool
    """False if no clause supports an answer. There are then no quotes."""
    text: str
    """The model's wording or else the quotes, then the rules' findings and what could not be checked."""
    wording: str | None = None
    """The part of `text` that the model wrote."""
    quotes: list[Quote] = []
    findings: list[str] = []
    unchecked: list[str] = []
    on: date
    domain: str | None = None
    evidence: float = 0.0
    review_id: str | None = None
    """The review item of a declined question, in a run that is recorded."""
    audit: list[AuditEntry] = []
    usage: Usage = Usage()
    model: str | None = None
    run_id: str | None = None

    @property
    def needs_review(self) -> bool:
        return not self.answered

    def __str__(self) -> str:
        """For a terminal, so a control character in a document is shown as its escape."""
        blocks = [f"[{number}] {_source(quote)}\n{quote.text}" for number, quote in enumerate(self.quotes, 1)]
        quoted = "\n".join(quote.text for quote in self.quotes)
        shown = [self.text, *blocks] if self.wording else [*blocks, self.text.removeprefix(quoted).strip()]
        return escape_controls("\n\n".join(filter(None, shown)))


def _source(quote: Quote) -> str:
    details = {"page": quote.page, "version": quote.version, "effective": quote.effective}
    return ", ".join([reference_of(quote), *(f"{name} {value}" for name, value in details.items() if value)])
