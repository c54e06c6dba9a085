"""A waiting run in the store, with a review item for each of its questions. Every function here blocks."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING

from pydantic import BaseModel, ValidationError

from workflows import Workflow
from workflows.core.errors import InputError, one_line
from workflows.events import Event
from workflows.runs import recent
from workflows.runs.errors import NotFoundError
from workflows.runs.review_entries import QUESTION, item_id
from workflows.runs.run_record import RunRecord
from workflows.runs.waits.following import Waiting
from workflows.runs.waits.questions import Question

if TYPE_CHECKING:
    from workflows.runs.store import Store
    from workflows.runs.store.review import ReviewItem

FORMAT_VERSION = 1


class RunInput(BaseModel):
    group: str
    row: str | None
    """The id of its row in a batch. None for a rerun or a server's run."""
    text: str
    unread: str = ""
    """What of its file could not be read."""


class SavedRun(Waiting):
    id: str
    input: RunInput

    def remember_record(self) -> None:
        """Put the record where the recorder looks for the run that a context was saved from."""
        recent.remember(RunRecord.model_validate(self.record))

    def record_given_up(self, store: "Store") -> None:
        """A run that stayed paused would never be pruned."""
        store.runs.save_later(RunRecord.model_validate(self.record | {"status": "cancelled", "ended_at": time.time()}))


def group_of(workflow: Workflow, text: str | None) -> str:
    """A batch finds a run by its workflow and its input. A server finds its own runs, with no text, by the workflow."""
    return item_id(workflow._workflow_name or type(workflow).__name__, text)


def save(store: "Store", waiting: Waiting, input: RunInput) -> None:
    saved = SavedRun(**dict(waiting), id=waiting.record["id"], input=input)
    store.waits.save(saved.id, saved.model_dump(mode="json"), user=input.group, version=FORMAT_VERSION)
    _queue(store, saved, saved.questions)


def forget(store: "Store", saved: SavedRun) -> None:
    store.waits.delete(saved.id, user=saved.input.group)
    close_questions(store, saved.questions)


def _queue(store: "Store", saved: SavedRun, questions: list[Question]) -> None:
    """An item that exists is left as it is."""
    from workflows.runs.store.review import NewItem

    items = []
    for one in questions:
        payload = one.payload() | {"text": saved.input.text, "row": saved.input.row}
        user = saved.record["user"]
        items.append(NewItem(one.item, QUESTION, payload, one.words, user, saved.id, {"schema": one.form}, one.roles))
    store.review.add_all(items)


def load(store: "Store", id: str, group: str) -> SavedRun | None:
    payload = store.waits.load(id, user=group, version=FORMAT_VERSION)
    return None if payload is None else SavedRun.model_validate(payload)


def find(store: "Store", group: str, row: str) -> SavedRun | None:
    """The run that this row of a batch waits in."""
    ids = store.waits.ids(user=group) if store.database.exists else []
    runs = (load(store, id, group) for id in ids)
    return next((saved for saved in runs if saved is not None and saved.input.row == row), None)


def answers(store: "Store", saved: SavedRun, workflow: Workflow) -> list[tuple[Question, Event | None]]:
    """Each question with its answer so far. Raises InputError if one was dismissed, since the run cannot go on."""
    found: list[tuple[Question, Event | None]] = []
    for question in saved.questions:
        try:
            item = store.review.get(question.item)
        except NotFoundError:  # The process died between saving the run and its items.
            _queue(store, saved, [question])
            item = store.review.get(question.item)
        if item.status == "dismissed":
            raise InputError(f"The run was given up, because its question was dismissed: {question.words}")
        found.append((question, _answer(store, question, item, workflow)))
    return found


def _answer(store: "Store", question: Question, item: "ReviewItem", workflow: Workflow) -> Event | None:
    """The queue knows only the event's JSON Schema. If its class refuses the answer, the person is asked again."""
    if item.status == "open":
        return None
    try:
        return question.event_for(item, workflow)
    except ValidationError as error:
        why = "; ".join(one["msg"] for one in error.errors()) or one_line(error)
        reason = f"{question.words} The last answer was refused: {why}"
        payload = item.payload | {"value": item.resolution["value"]}
        store.review.reopen(item.id)
        store.review.renew(item.id, QUESTION, payload, reason=reason, run_id=item.run_id, options=item.options)
        return None


def close_questions(store: "Store", questions: list[Question]) -> None:
    """Take out of the queue what the run no longer asks."""
    for question in questions:
        with suppress(InputError, NotFoundError):  # It has been settled already.
            store.review.settle(question.item, "dismissed")
