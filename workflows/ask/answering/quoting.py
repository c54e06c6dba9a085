"""The model reads one clause at a time, says whether it answers the question, and points at the words.

One clause is the whole source of a call, so a quote cannot straddle two. The model overrules the search only where it
is sure: a weak model leaves the choice to the search, and a strong one takes it over.
"""

import math
import re
from bisect import bisect_right
from dataclasses import dataclass, replace
from typing import Any

from workflows.ask.answer import Quote
from workflows.ask.index.clause import Citation, Clause, reference_of
from workflows.ask.ingest.passages import Range, best_passage, excerpt, whole_sentences
from workflows.ask.state import AskState
from workflows.core.errors import ReplyError
from workflows.core.prompts import Prompts, language_of
from workflows.core.records import Usage
from workflows.core.sync import map_concurrently
from workflows.llm.backend import Backend, Message, ModelInfo, Reply, Request
from workflows.llm.generation import RejectedReply, generate_with_retries
from workflows.parse.reply import parse_reply
from workflows.shape.kinds import shape_of
from workflows.shape.shape import Shape

MAX_CLAUSES = 3
MIN_PROBABILITY = 0.9
_WORTH_READING = 0.6  # Of the least evidence: below it, the model is not asked.
_READ_ON_WEAK_EVIDENCE = 2  # A right clause is then seldom further down, and each more is a chance of a wrong yes.
_RUNNER_UP = 0.75  # Of the best clause's score: below it, a clause needs the model's word.
_CLAUSE_TOKENS = 1200
_QUOTE_CHARACTERS = {"zh": 16, "en": 60}  # A quote is widened to whole sentences, so its opening is enough.


@dataclass(frozen=True)
class ClauseVerdict:
    clause: Clause
    answers: bool | None = None
    probability: float | None = None
    """The probability of what it said. A model that gives none is taken at its word."""
    span: Range | None = None

    @property
    def sure_answer(self) -> bool | None:
        """None unless the model is sure."""
        return self.answers if self.probability is None or self.probability >= MIN_PROBABILITY else None


@dataclass(frozen=True)
class Quoter:
    backend: Backend
    prompts: Prompts
    max_attempts: int
    min_evidence: float

    async def quotes(self, state: AskState) -> list[Quote]:
        if not state.clauses or state.evidence < _WORTH_READING * self.min_evidence:
            return []
        is_weak = state.evidence < self.min_evidence
        waiting = state.clauses[: _READ_ON_WEAK_EVIDENCE if is_weak else None]
        info, kept = await self.backend.info(), list[ClauseVerdict]()
        # As many at once as are still wanted. A run of doubts ends it, since reading on would only bring more.
        while waiting and (wanted := MAX_CLAUSES - len(kept)) > 0:
            verdicts = await self._read_together(waiting[:wanted], state, info)
            kept += [one for one in verdicts if one.sure_answer is not False]
            del waiting[:wanted]
        needs_control = any(one.sure_answer and (one.probability or is_weak) for one in kept)
        if needs_control and await self._fails_control(state, info):
            kept = [replace(one, answers=None) for one in kept]
        least = math.inf if is_weak else _RUNNER_UP * state.clauses[0].score
        kept = [one for one in kept if one.sure_answer or one.clause.score >= least]
        kept.sort(key=lambda one: not one.sure_answer)
        return [quote for one in kept for quote in _quotes(one, state.searched)]

    async def _read_together(self, clauses: list[Clause], state: AskState, info: ModelInfo) -> list[ClauseVerdict]:
        """The audit follows the clauses' order and not that of the replies, so that a replay gives the same one."""
        readings = [(clause, state.model_copy(update={"audit": [], "usage": Usage()})) for clause in clauses]
        verdicts = await map_concurrently(lambda reading: self._read(*reading, info), readings)
        for _, own in readings:
            state.audit += own.audit
            state.usage += own.usage
            state.model = own.model or state.model
        return verdicts

    async def _fails_control(self, state: AskState, info: ModelInfo) -> bool:
        """A small model can be sure that any clause answers, so its yes counts only if it can also say no."""
        text = self.prompts.render("ask_control", state.language).strip()
        control = Clause(document="a control clause", title=state.clauses[0].title, text=text)
        return (await self._read(control, state, info)).answers is not False

    async def _read(self, clause: Clause, state: AskState, info: ModelInfo) -> ClauseVerdict:
        start, end = excerpt(clause.text, state.searched, _excerpt_length(clause.text, state.question, info))
        source, language = clause.text[start:end], state.language
        where = " > ".join(dict.fromkeys([clause.title, *clause.headings[-1:]]))
        asked = self.prompts.render("ask_clause", language, question=state.question, where=where, clause=source)
        messages = [
            Message(role="system", content=self.prompts.render("ask_quote", language)),
            Message(role="user", content=asked),
        ]
        shape = _shape(_QUOTE_CHARACTERS[language_of(source)] if info.constrained else None)

        def request(rejected: list[RejectedReply]) -> Request:
            told = correction(rejected[-1].text, str(rejected[-1].error), state, self.prompts) if rejected else []
            return Request([*messages, *told], shape, source, sampling=info.sampling)

        def parse(reply: Reply) -> ClauseVerdict:
            value = parse_reply(reply.text, _shape(None), source=source).value
            at = start + source.find(value["quote"]) if value["quote"] else None
            span = None if at is None else (at, at + len(value["quote"]))
            return ClauseVerdict(clause, value["answers"], _probability(reply), span)

        def on_reply(reply: Reply, error: ReplyError | None) -> None:
            state.add_usage("quote", reply)
            if error:
                state.note("quote", "decided", "reply rejected", clause=reference_of(clause), error=str(error))

        try:
            verdict = await generate_with_retries(self.backend, request, parse, self.max_attempts, on_reply)
        except ReplyError:
            return ClauseVerdict(clause)
        rounded = verdict.probability and round(verdict.probability, 3)
        state.note("quote", "consulted", reference_of(clause), answers=verdict.answers, probability=rounded)
        return verdict


def correction(reply: str, error: str, state: AskState, prompts: Prompts) -> list[Message]:
    told = prompts.render("ask_correction", state.language, error=error)
    return [Message(role="assistant", content=reply[:300]), Message(role="user", content=told)]


def _shape(longest: int | None) -> Shape[Any]:
    span = {"type": "string", "x-verbatim": True} | ({"maxLength": longest} if longest else {})
    properties = {"answers": {"type": "boolean"}, "quote": {"anyOf": [span, {"type": "null"}]}}
    return shape_of(
        {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
    )


def _excerpt_length(text: str, question: str, info: ModelInfo) -> int:
    """How many characters of the clause the model is shown."""
    tokens = max(min(_CLAUSE_TOKENS, (info.window - info.count(question)) // 3), 50)
    return len(text) * tokens // max(info.count(text), 1)


def _probability(reply: Reply) -> float | None:
    """The probability of the verdict."""
    verdict = re.search(r'"answers"\s*:\s*(true|false)', reply.text)
    if reply.logprobs is None or verdict is None:
        return None
    return math.exp(sum(one for start, end, one in reply.logprobs if start < verdict.end(1) and end > verdict.start(1)))


def _quotes(verdict: ClauseVerdict, question: str) -> list[Quote]:
    """What the model pointed at and, unless it was sure, the passage that the search matched."""
    clause = verdict.clause
    spans = [verdict.span] if verdict.span else []
    if not (verdict.sure_answer and spans):
        spans.append(best_passage(clause.text, question))
    merged: list[Range] = []
    for start, end in sorted(whole_sentences(clause.text, *span) for span in spans):
        if merged and not clause.text[merged[-1][1] : start].strip():
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    cited = clause.model_dump(include=set(Citation.model_fields) - {"page"})
    pages = (clause.page and clause.page + bisect_right(clause.page_starts, start) for start, _ in merged)
    return [
        Quote(**cited, page=page, text=clause.text[start:end], start=start, end=end)
        for page, (start, end) in zip(pages, merged, strict=True)
    ]
