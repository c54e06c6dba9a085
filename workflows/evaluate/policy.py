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
from workflows.ask.index.clause import Citation
from workflows.ask.index.index import Index
from workflows.ask.ingest.build import build_index
from workflows.ask.ingest.dates import day_asked_about
from workflows.ask.question import checked_question
from workflows.core.errors import InputError, ModelError, UsageError
from workflows.documents.jsonl import read_jsonl
from workflows.evaluate.trial import Figures, Record, Score, Trial
from workflows.runs.referral import item_id

_AT_ONCE = 12  # Each question has up to three calls under way.


class Gold(BaseModel, frozen=True, coerce_numbers_to_str=True):
    doc: str
    article: str
    """A clause's number, or the heading of a section that has none."""


class Question(BaseModel):
    """With no `gold`, the documents hold no answer."""

    id: Any = None
    question: str
    gold: list[Gold]
    roles: list[str] = []
    on: date | None = None

    @property
    def asked(self) -> dict[str, Any]:
        return {"user": User(id="evaluate", roles=self.roles), "on": self.on or day_asked_about(self.question)}

    def among(self, cited: Sequence[Citation]) -> set[Gold]:
        return set(self.gold) & {Gold(doc=one.document, article=one.label) for one in cited}


def read(folder: Path, trial: Trial) -> list[Question]:
    file, questions = folder / "questions.jsonl", []
    for number, line in read_jsonl(file):
        named = {key.strip().lower(): value for key, value in line.items()} if isinstance(line, dict) else {}
        try:
            question = Question.model_validate({"id": number, **named})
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
class _Examiner:
    index: Index
    trial: Trial
    faults: list[str]

    async def attempt(self, case: Question) -> Record:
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
            not any(one.reference == quote.reference and quote.text in one.text for one in clauses) for quote in quotes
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

    async def _ask(self, case: Question, index: Index) -> Answer | None:
        options = {"llm": self.trial.model, "prompts": self.trial.prompts, "quotes_only": True}
        options |= {"max_attempts": self.trial.max_attempts} if self.trial.max_attempts else {}
        try:
            return await aask(case.question, index=index, **case.asked, **options)
        except (InputError, ModelError) as error:
            self.faults.append(str(error))
            return None


async def run(folder: Path, cases: Sequence[Question], trial: Trial) -> Score:
    examiner = _Examiner(await asyncio.to_thread(index_of, folder), trial, [])
    records = await trial.each(cases, examiner.attempt, _AT_ONCE)
    figures: Figures = {"cases": len(records)}
    for name in ("recall", "recall_no_rewrite", "answered", "cited", "cited_if_answered", "declined"):
        known = [record[name] for record in records if name in record]
        figures[name] = fmean(known) if known else None
    figures["quotes"] = sum(len(record["quotes"]) for record in records)
    figures["invented"] = sum(record["invented"] for record in records)
    model = next((record["answered_by"] for record in records if record["answered_by"]), None)
    return Score(figures, model=model, faults=examiner.faults)
