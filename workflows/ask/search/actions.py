"""The steps' use of the index. It goes through `perform`, so a replay needs neither the index nor today's date."""

import asyncio
from collections import Counter
from datetime import date
from typing import Any

from workflows.ask.events import QuestionEvent
from workflows.ask.index.clause import Clause, reference_of
from workflows.ask.index.index import Index, SearchResult
from workflows.ask.ingest.dates import day_asked_about
from workflows.ask.question import checked_question
from workflows.ask.state import AskState
from workflows.core.clock import waiting
from workflows.runs.actions import perform


async def understand(asked: QuestionEvent, index: Index, quotes_only: bool) -> AskState:
    """The day asked about, the question in the documents' terms, and the domain in which those terms are at home."""
    question = checked_question(asked.question)
    named = day_asked_about(question)
    on = asked.on or named or date.fromisoformat(await perform("today", None, _today))
    only = quotes_only if asked.quotes_only is None else asked.quotes_only
    state = AskState(question=question, user=asked.user, on=on, quotes_only=only)

    async def look() -> dict[str, Any]:
        with waiting():  # The first search loads the index and its model.
            found = await _find(index, state, 5)
        votes = Counter[str]()
        for clause in found.clauses:
            votes[clause.domain] += round(100 * clause.score**2)
        return {"rewritten": found.rewritten, "domain": votes.most_common(1)[0][0] if votes else None}

    result = await perform("understand", {"question": question, "on": on}, look, repeatable=True)
    state.rewritten, state.domain = result["rewritten"], result["domain"]
    source = "the caller" if asked.on else "the question" if named else "today"
    state.note("understand", "decided", "day", on=on.isoformat(), taken_from=source)
    state.note("understand", "decided", "terms and domain", **result)
    return state


async def retrieve(state: AskState, index: Index, top_k: int) -> None:
    async def search() -> dict[str, Any]:
        found = await _find(index, state, top_k)
        return {"clauses": [clause.model_dump(mode="json") for clause in found.clauses], "evidence": found.evidence}

    result = await perform(
        "retrieve", {"question": state.question, "on": state.on, "top_k": top_k}, search, repeatable=True
    )
    state.clauses, state.evidence = list(map(Clause.model_validate, result["clauses"])), result["evidence"]
    for clause in state.clauses:
        details = clause.model_dump(mode="json", include={"version", "effective"})
        state.note("retrieve", "consulted", reference_of(clause), score=round(clause.score, 3), **details)


async def _find(index: Index, state: AskState, top_k: int) -> SearchResult:
    roles = state.user.roles if state.user else ()
    return await asyncio.to_thread(index._find, state.question, top_k, roles, state.on)


async def _today() -> str:
    return date.today().isoformat()
