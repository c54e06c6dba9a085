"""A policy set: docs/ and questions.jsonl. It scores retrieval, citations, and declining where there is no clause."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from statistics import fmean
from typing import Any

from pydantic import BaseModel, ValidationError

from workflows.agent.user import User
from workflows.ask.answer import Answer
from workflows.ask.api import aask
from workflows.ask.index.clause import Citation, reference_of
from workflows.ask.index.index import Index
from workflows.ask.ingest.build import build_index
from workflows.ask.ingest.dates import day_asked_about
from workflows.ask.question import checked_question
from workflows.core.errors import InputError, ModelError, UsageError
from workflows.evaluate.scorer import EvalConfig, Figures, Record, Score, read_cases
from workflows.runs.review_entries import item_id

_AT_ONCE = 12  # Each question has up to three calls under way.


class GoldClause(BaseModel, frozen=True, coerce_numbers_to_str=True):
    doc: str
    article: str
    """A clause's number, or the heading of a section that has none."""


class PolicyCase(BaseModel):
    """With no `gold`, the documents hold no answer."""

    id: Any = None
    question: str
    gold: list[GoldClause]
    roles: list[str] = []
    on: date | None = None

    @property
    def asked(self) -> dict[str, Any]:
        return {"user": User(id="evaluate", roles=self.roles), "on": self.on or day_asked_about(self.question)}

    def among(self, cited: Sequence[Citation]) -> set[GoldClause]:
        return set(self.gold) & {GoldClause(doc=one.document, article=one.label) for one in cited}


def read(folder: Path, config: EvalConfig) -> list[PolicyCase]:
    file, questions = folder / "questions.jsonl", []
    for number, fields in read_cases(file):
        try:
            question = PolicyCase.model_validate(fields)
            checked_question(question.question)
        except (ValidationError, InputError):
            form = '{"question": "…", "gold": [{"doc": "file name", "article": "第三条"}]}'
            raise UsageError(f"{file}, line {number}, must have the form {form}.") from None
        if missing := [gold.doc for gold in question.gold if not (folder / "docs" / gold.doc).is_file()]:
            raise UsageError(f"{file}, line {number}: there is no file {folder / 'docs' / missing[0]}.")
        questions.append(question)
    return questions


def index_of(folder: Path) -> Index:
    """The set's index is kept in TENON_HOME, so a second run embeds nothing."""
    return build_index(folder / "docs", f"evaluate-{item_id(str(folder.resolve()))}", store=False)


@dataclass(frozen=True)
class _QuestionScorer:
    index: Index
    config: EvalConfig
    faults: list[str]

    async def attempt(self, case: PolicyCase) -> Record:
        clauses = await asyncio.to_thread(self.index.clauses, **case.asked)
        present = case.among(clauses)
        if unknown := [gold for gold in case.gold if gold not in present]:
            raise UsageError(
                f'Question {case.id}: {unknown[0].doc} has no clause "{unknown[0].article}" open to its asker.'
            )
        record: Record = {"id": case.id, "question": case.question}
        answer = await self._ask(case, self.index)
        quotes = answer.quotes if answer else []
        record["quotes"] = [quote.model_dump(mode="json", include={"document", "number", "text"}) for quote in quotes]
        record["invented"] = sum(
            not any(reference_of(one) == reference_of(quote) and quote.text in one.text for one in clauses)
            for quote in quotes
        )
        if case.gold:
            for name, rewrite in (("recall", True), ("recall_no_rewrite", False)):
                found = await asyncio.to_thread(self.index.search, case.question, 5, rewrite=rewrite, **case.asked)
                record[name] = len(case.among(found)) / len(set(case.gold))
            record |= {"answered": bool(quotes), "cited": bool(case.among(quotes))}
            record |= {"cited_if_answered": record["cited"]} if quotes else {}
            without = await self._ask(case, self.index._without({gold.doc for gold in case.gold}))
        else:
            without = answer
        record["declined"] = without is not None and not without.answered
        record["answered_by"] = next((one.model for one in (answer, without) if one and one.model), None)
        return record

    async def _ask(self, case: PolicyCase, index: Index) -> Answer | None:
        options = {"llm": self.config.model, "prompts": self.config.prompts, "quotes_only": True}
        options |= {name: value for name, value in self.config.options.items() if name == "max_attempts"}
        try:
            return await aask(case.question, index=index, **case.asked, **options)
        except (InputError, ModelError) as error:
            self.faults.append(str(error))
            return None


async def run(folder: Path, cases: Sequence[PolicyCase], config: EvalConfig) -> Score:
    scorer = _QuestionScorer(await asyncio.to_thread(index_of, folder), config, [])
    records = await config.each(cases, scorer.attempt, _AT_ONCE)
    figures: Figures = {"cases": len(records)}
    for name in ("recall", "recall_no_rewrite", "answered", "cited", "cited_if_answered", "declined"):
        known = [record[name] for record in records if name in record]
        figures[name] = fmean(known) if known else None
    figures["quotes"] = sum(len(record["quotes"]) for record in records)
    figures["invented"] = sum(record["invented"] for record in records)
    model = next((record["answered_by"] for record in records if record["answered_by"]), None)
    return Score(figures, model=model, faults=scorer.faults)
