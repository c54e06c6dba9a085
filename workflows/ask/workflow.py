"""AskWorkflow: understand → fetch facts → retrieve → cross-check → quote → answer ⇄ validate."""

import os
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from typing import Any

from workflows import Context, Workflow, step
from workflows.agent.tools.tool import Tool
from workflows.ask import hooks
from workflows.ask.answering.drafting import checked_wording, draft
from workflows.ask.answering.quoting import Quoter
from workflows.ask.answering.result import build_answer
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
from workflows.ask.index.clause import Citation
from workflows.ask.index.index import Index
from workflows.ask.search import actions
from workflows.ask.search.relevance import MIN_EVIDENCE
from workflows.ask.state import STATE_KEY, AskState
from workflows.core.clock import working
from workflows.core.errors import ReplyError, UsageError
from workflows.core.prompts import Prompts
from workflows.draw.notebook import workflow_html
from workflows.events import StopEvent
from workflows.llm.registry import LLMLike, backend_for


class AskWorkflow(Workflow):
    """The workflow that answers a question from an index.

    `await workflow.run(question=, user=, on=, quotes_only=)` gives an Answer. One instance serves many runs.
    """

    def __init__(
        self,
        index: Index | str | os.PathLike[str] | None = None,
        *,
        llm: LLMLike = None,
        lookup: Tool | Callable[..., Any] | None = None,
        rules: Iterable[hooks.Rule] = (),
        quotes_only: bool = False,
        top_k: int = 6,
        min_evidence: float = MIN_EVIDENCE,
        max_attempts: int = 2,
        prompts: str | os.PathLike[str] | None = None,
        timeout: float | None = None,
        **options: Any,
    ) -> None:
        super().__init__(timeout=None, **options)
        self.rules = [rules] if callable(rules) else list(rules)
        if not all(map(callable, self.rules)):
            raise UsageError("rules must be functions, each of which takes a Case.")
        if top_k < 1 or max_attempts < 1 or not 0 <= min_evidence <= 1:
            raise UsageError("top_k and max_attempts must be at least 1, and min_evidence from 0 to 1.")
        self.index = index if isinstance(index, Index) else Index(index)
        self.llm, self.lookup = llm, None if lookup is None else hooks.lookup_tool(lookup)
        self.quotes_only, self.top_k, self.min_evidence = quotes_only, top_k, min_evidence
        self.max_attempts, self.time_limit = max_attempts, timeout
        self.prompts = Prompts(prompts)

    @step
    async def understand(self, ctx: Context, ev: QuestionEvent) -> QuestionUnderstoodEvent:
        """Find the day and the domain, and rewrite the question in the documents' terms."""
        async with working(ctx, self.time_limit):
            state = await actions.understand(ev, self.index, self.quotes_only)
        await ctx.store.set(STATE_KEY, state.model_dump(mode="json"))
        return QuestionUnderstoodEvent(on=state.on, rewritten=state.rewritten, domain=state.domain)

    @step
    async def fetch_facts(self, ctx: Context, ev: QuestionUnderstoodEvent) -> FactsFetchedEvent:
        """Call the lookup for the asker's facts."""
        async with self._state(ctx, "fetch_facts") as state:
            if self.lookup is not None:
                await hooks.fetch_facts(self.lookup, state, self.prompts)
        return FactsFetchedEvent(facts=state.facts, unchecked=state.unchecked)

    @step
    async def retrieve(self, ctx: Context, ev: FactsFetchedEvent) -> ClausesRetrievedEvent:
        """Search the clauses that the asker may read."""
        async with self._state(ctx, "retrieve") as state:
            await actions.retrieve(state, self.index, self.top_k)
        return ClausesRetrievedEvent(clauses=[Citation(**dict(one)) for one in state.clauses], evidence=state.evidence)

    @step
    async def cross_check(self, ctx: Context, ev: ClausesRetrievedEvent) -> RulesCheckedEvent:
        """Run the rules."""
        async with self._state(ctx, "cross_check") as state:
            await hooks.cross_check(self.rules, state, self.prompts)
        return RulesCheckedEvent(findings=state.findings, unchecked=state.unchecked)

    @step
    async def quote(self, ctx: Context, ev: RulesCheckedEvent) -> ClausesQuotedEvent:
        """Have the model read the best clauses, and quote those that answer."""
        async with self._state(ctx, "quote") as state:
            state.note("quote", "decided", "evidence", found=round(state.evidence, 3), needed=self.min_evidence)
            quoter = Quoter(backend_for(self.llm), self.prompts, self.max_attempts, self.min_evidence)
            state.quotes = await quoter.quotes(state)
        return ClausesQuotedEvent(quotes=state.quotes)

    @step
    async def answer(self, ctx: Context, ev: ClausesQuotedEvent | AnswerRejectedEvent) -> AnswerDraftedEvent:
        """Have the model word an answer from the quotes."""
        rejected = ev if isinstance(ev, AnswerRejectedEvent) else None
        async with self._state(ctx, "answer") as state:
            return await draft(state, backend_for(self.llm), self.prompts, rejected)

    @step
    async def validate_answer(self, ctx: Context, ev: AnswerDraftedEvent) -> StopEvent | AnswerRejectedEvent:
        """Check the wording against the quotes, and send it back if it strays."""
        async with self._state(ctx, "validate_answer") as state:
            wording = None
            try:
                wording = None if ev.reply is None else checked_wording(ev.reply, ev.cut, state)
            except ReplyError as error:
                state.note("validate_answer", "decided", "wording rejected", attempt=ev.attempt, error=str(error))
                if ev.attempt < self.max_attempts:
                    return AnswerRejectedEvent(reply=ev.reply or "", error=str(error), attempt=ev.attempt)
            return StopEvent(result=await build_answer(state, wording, self.index, self.prompts))

    @asynccontextmanager
    async def _state(self, ctx: Context, name: str) -> AsyncIterator[AskState]:
        """The run's state, on the run's clock. It is saved only if the step ends well."""
        state, started = AskState.model_validate(await ctx.store.get(STATE_KEY)), time.monotonic()
        async with working(ctx, self.time_limit):
            yield state
        state.note(name, "spent", "time", seconds=round(time.monotonic() - started, 3))
        await ctx.store.set(STATE_KEY, state.model_dump(mode="json"))

    def options(self) -> dict[str, Any]:
        """The plain keyword arguments that rebuild this workflow, but for its model, lookup and rules."""
        names = ("quotes_only", "top_k", "min_evidence", "max_attempts")
        return {"index": str(self.index.path), **{name: getattr(self, name) for name in names}}

    _repr_html_ = workflow_html
