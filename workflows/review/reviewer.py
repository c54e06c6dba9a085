"""What a person does with the review queue."""

import asyncio
import logging
import os
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from workflows.core.errors import InputError, ReplyError, TenonError
from workflows.core.sync import run_sync
from workflows.review.export import examples_of
from workflows.review.items import can_reopen, failed_checks, is_extraction, resolution_for, text_of, value_in
from workflows.review.questions import resolution_of_answer
from workflows.review.rebuilding import extraction_workflow
from workflows.runs.api import policy_for
from workflows.runs.errors import ConflictError, NotFoundError
from workflows.runs.review_entries import NEEDS_REVIEW, QUESTION, UNREADABLE, entry_for, entry_of_result
from workflows.runs.runtime import RecordingPolicy, attach
from workflows.runs.store import Store, open_store
from workflows.runs.store.review import ReviewItem, Settled, require_open
from workflows.runs.text import brief

logger = logging.getLogger(__name__)


class Reviewer:
    """Lists and settles the items of the review queue on behalf of one person.

    With `roles`, it sees only the items that wait for one of those roles. With `replace=False`, it never replaces
    a decision, so of two people who settle an item at once, the second gets an error.
    """

    def __init__(
        self,
        name: str | None = None,
        *,
        roles: Collection[str] | None = None,
        store: str | os.PathLike[str] | Store | None = None,
        replace: bool = True,
    ) -> None:
        self._name = name
        self._roles = roles
        self._store = open_store(store)
        self._replace = replace

    def items(self, *, settled: bool = False, kind: str | None = None, user: str | None = None) -> Iterator[ReviewItem]:
        """Return the open items, oldest first. With `settled`, return the settled ones too."""
        return self._store.review.items(None if settled else ["open"], kind=kind, user=user, roles=self._roles)

    def get(self, id: str) -> ReviewItem:
        """Return an item by its id. A run's id also works if the run left only one item."""
        try:
            return self._store.review.get(id, roles=self._roles)
        except NotFoundError:
            if len(found := list(self._store.review.items(None, run_id=id, roles=self._roles))) != 1:
                raise
            return self._store.review.get(found[0].id)

    def accept(self, id: str, *, schema: Any = None) -> ReviewItem:
        """Take an extraction's value as it is, or mark another kind of item as dealt with.

        A value that does not fit the schema is refused. One that failed only your validators is taken with a warning.
        """
        item = self.get(id)
        if item.status != "retried":
            require_open(item)
        if item.kind == QUESTION:
            raise InputError(f"Item {item.id} is a question. Answer or dismiss it.")
        if not is_extraction(item):
            return self._settle(item, "accepted")
        if item.kind == UNREADABLE:
            raise InputError(f"Item {item.id} is a file that could not be read. Retry, correct or dismiss it.")
        resolution = {"value": value_in(item)}
        if item.kind != NEEDS_REVIEW or schema is not None:
            try:
                resolution = resolution_for(item, resolution["value"], item.payload["text"], schema)
            except ReplyError as error:
                raise InputError(
                    f"Item {item.id} has no valid value ({error}). Correct, retry or dismiss it."
                ) from None
        accepted = self._settle(item, "accepted", resolution, again=item.status == "retried")
        if failed := failed_checks(item):
            logger.warning(
                "Item %s was accepted, but its value failed a validator when it was extracted (%s). "
                "If it is wrong, correct or dismiss the item.",
                item.id,
                brief("; ".join(map(str, failed)), 600),
            )
        return accepted

    def correct(
        self,
        id: str,
        value: Any,
        *,
        schema: Any = None,
        text: str | None = None,
        sources: Mapping[str, tuple[int, int]] | None = None,
        overrule: Collection[str] = (),
    ) -> ReviewItem:
        """Store `value` as the right one, replacing any earlier decision. Raises ReplyError if it is not valid.

        The record has only a JSON Schema: give the Pydantic class as `schema` for its validators to run too.
        `text` is the text of a file that could not be read. If a value's words stand in the text more than once,
        `sources` can give the start and end of the right ones, by JSON Pointer. `overrule` names quoted fields whose
        values stand although the text lacks them, as after a mistake of OCR. The pointer "" names all of them.
        """
        item = self.get(id)
        if not is_extraction(item):
            raise InputError(f"Item {item.id} ({item.kind}) has no value to correct. Accept or dismiss it.")
        if item.kind == UNREADABLE and text is None and overrule:
            text = ""
        if (text is None) == (item.kind == UNREADABLE):
            need = "could not be read: give its text too" if text is None else "has its own text"
            raise InputError(f"Item {item.id} {need}.")
        whole_text = item.payload["text"] if text is None else text
        resolution = resolution_for(item, value, whole_text, schema, sources, overrule)
        if text:
            resolution["text"] = text
        return self._settle(item, "corrected", resolution, again=item.status != "open")

    def answer(self, id: str, answer: Any) -> ReviewItem:
        """Answer the question of a waiting run, with the fields of the event that it waits for.

        A form with one field also takes that field's value alone. Raises ReplyError if the answer is not valid. The
        run goes on when its batch is run again, or at once if it is a server's.
        """
        item = self.get(id)
        return self._settle(item, "answered", resolution_of_answer(item, answer, self._name, self._roles))

    def dismiss(self, id: str) -> ReviewItem:
        """Close an item with no value, replacing any earlier decision."""
        item = self.get(id)
        return self._settle(item, "dismissed", again=item.status != "open")

    def reopen(self, id: str) -> ReviewItem:
        """Undo the decision on an item. It waits in the queue again, with the model's own value."""
        if not can_reopen(item := self.get(id)):
            raise ConflictError(f"Item {item.id} {'is open' if item.status == 'open' else 'cannot be opened again'}.")
        return self._store.review.reopen(item.id, roles=self._roles)

    def retry(self, id: str, **changes: Any) -> ReviewItem:
        """Extract again, with `changes` to the recorded options, such as `llm=` or `instructions=`.

        A result that needs no review settles the item. Any other outcome takes its place, and it stays open.
        `file=` and `encoding=` say where and how to read a file that could not be read.
        """
        return run_sync(self.aretry(id, **changes))

    async def aretry(self, id: str, **changes: Any) -> ReviewItem:
        """The same as `retry`, for async code."""
        item = await asyncio.to_thread(self.get, id)
        require_open(item)
        if not is_extraction(item):
            raise InputError(
                f"Item {item.id} ({item.kind}) is not an extraction. See to it, then accept or dismiss it."
            )
        text = await asyncio.to_thread(text_of, item, changes.pop("file", None), changes.pop("encoding", None))
        workflow = extraction_workflow(item.options if "schema" in item.options else {}, changes)
        policy = policy_for(self._store)
        attach(workflow, RecordingPolicy(policy.store, policy.text, item.user, reviews=False))
        try:
            outcome = await workflow.run(text=text)
        except TenonError as error:
            if entry_for(error) is None:
                raise
            outcome = error
        return await asyncio.to_thread(self._renew, item, outcome, workflow.options())

    def examples(self, schema: Any = None) -> list[dict[str, Any]]:
        """Return the accepted and corrected items as `{"text", "expected"}`, or only those that fit `schema`.

        If one text was settled several times under one schema, the last decision is used.
        """
        return examples_of(self._store, self._roles, schema).lines

    def _renew(self, item: ReviewItem, outcome: Any, options: dict[str, Any]) -> ReviewItem:
        entry = entry_for(outcome)
        kind, reason, payload = entry or entry_of_result(outcome)
        reason = reason if entry else item.reason
        self._store.review.renew(item.id, kind, payload, reason=reason, run_id=outcome.run_id, options=options)
        if entry is None:
            self._settle(item, "retried", {"value": payload["value"]})
        return self.get(item.id)

    def _settle(self, item: ReviewItem, status: Settled, resolution: Any = None, again: bool = False) -> ReviewItem:
        again = again and self._replace
        settled = self._store.review.settle(item.id, status, resolution, by=self._name, roles=self._roles, again=again)
        if item.kind == "effect" and isinstance(key := item.payload.get("key"), str):
            self._store.effects.finish(key, {"review": status})
        return settled
