"""A run's state → its Answer. A declined question is offered for review."""

import asyncio
import logging

from workflows.ask.answer import Answer
from workflows.ask.index.index import Index
from workflows.ask.state import AskState
from workflows.core.prompts import Prompts
from workflows.runs.actions import perform
from workflows.runs.errors import StoreError
from workflows.runs.review_entries import item_id
from workflows.runs.scope import chosen_store, current_run_id

logger = logging.getLogger(__name__)

UNANSWERED = "unanswered"
"""The kind of a declined question's review item."""


async def build_answer(state: AskState, wording: str | None, index: Index, prompts: Prompts) -> Answer:
    review_id = None
    if state.quotes:
        body = wording or "\n".join(quote.text for quote in state.quotes)
    else:
        review_id = await perform("offer for review", None, lambda: _offer(state, index))
        body = prompts.render("ask_declined", state.language, review_id=review_id).strip()
    state.note("validate_answer", "decided", "answered" if state.quotes else "declined", worded=wording is not None)
    return Answer(
        **{name: value for name, value in state if name in Answer.model_fields},
        answered=bool(state.quotes),
        text="\n".join([body, *state.findings, *state.unchecked]),
        wording=wording,
        review_id=review_id,
        run_id=current_run_id(),
    )


async def _offer(state: AskState, index: Index) -> str | None:
    """The item holds no clause: its reviewer may not be allowed to read what the asker was."""
    if (store := chosen_store.get()) is None:
        return None
    user = state.user.id if state.user else None
    payload = {"question": state.question, "on": state.on.isoformat(), "index": str(index.path)}
    item, reason = item_id(payload, user), f"No clause answers: {state.question[:200]}"
    try:
        return await asyncio.to_thread(
            store.review.add, UNANSWERED, payload, reason=reason, user=user, run_id=current_run_id(), id=item
        )
    except StoreError as error:
        logger.warning("The question could not be queued for review: %s", error)
        return None
