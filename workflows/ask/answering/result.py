"""An inquiry → its Answer. A declined question is offered for review."""

import asyncio
import logging

from workflows.ask.answer import Answer
from workflows.ask.index.index import Index
from workflows.ask.state import Inquiry
from workflows.core.prompts import Prompts
from workflows.runs.actions import perform
from workflows.runs.errors import StoreError
from workflows.runs.referral import item_id
from workflows.runs.scope import chosen_store, current_run_id

logger = logging.getLogger(__name__)

UNANSWERED = "unanswered"
"""The kind of a declined question's review item."""


async def close(inquiry: Inquiry, wording: str | None, index: Index, prompts: Prompts) -> Answer:
    review_id = None
    if inquiry.quotes:
        body = wording or "\n".join(quote.text for quote in inquiry.quotes)
    else:
        review_id = await perform("offer for review", None, lambda: _offer(inquiry, index))
        body = prompts.render("ask_declined", inquiry.language, review_id=review_id).strip()
    inquiry.note("validate_answer", "decided", "answered" if inquiry.quotes else "declined", worded=wording is not None)
    return Answer(
        **{name: value for name, value in inquiry if name in Answer.model_fields},
        answered=bool(inquiry.quotes),
        text="\n".join([body, *inquiry.findings, *inquiry.unchecked]),
        wording=wording,
        review_id=review_id,
        run_id=current_run_id(),
    )


async def _offer(inquiry: Inquiry, index: Index) -> str | None:
    """The item holds no clause: its reviewer may not be allowed to read what the asker was."""
    if (store := chosen_store.get()) is None:
        return None
    user = inquiry.user.id if inquiry.user else None
    payload = {"question": inquiry.question, "on": inquiry.on.isoformat(), "index": str(index.path)}
    item, reason = item_id(payload, user), f"No clause answers: {inquiry.question[:200]}"
    try:
        return await asyncio.to_thread(
            store.review.add, UNANSWERED, payload, reason=reason, user=user, run_id=current_run_id(), id=item
        )
    except StoreError as error:
        logger.warning("The question could not be queued for review: %s", error)
        return None
