"""The review queue."""

from itertools import islice
from typing import Annotated, Any, Literal

from fastapi import Path, Query
from pydantic import BaseModel, Field, StrictInt

from workflows.agent.user import User
from workflows.core.errors import FieldError, UsageError
from workflows.documents.document import Document
from workflows.extract.workflow import shape_of_workflow
from workflows.learn.selection import most_informative
from workflows.review.drafts import check_draft, form_of
from workflows.review.items import actions_for, failed_checks, is_extraction, lowest_confidence, text_in, value_in
from workflows.review.questions import errors_in_answer
from workflows.review.reviewer import Reviewer
from workflows.runs.errors import NotFoundError
from workflows.runs.review_entries import QUESTION
from workflows.runs.store.jobs import RowOrigin
from workflows.runs.store.review import ReviewItem
from workflows.serve.files.pages import PageResponse, has_pictures, page_of
from workflows.serve.http.bodies import ID, Body, SpanResponse, Text
from workflows.serve.http.errors import ApiError
from workflows.serve.routes.parameters import Id, Limit, ServiceDep, UserDep, router_for
from workflows.serve.service import Service
from workflows.shape.earlier_schemas import earlier_schema
from workflows.shape.patterns import pattern_budget

router = router_for("review")

_MAX_TO_RANK = 3000


class DraftBody(Body):
    value: Any = Field(default=None, description="The whole value.")
    text: Text | None = Field(default=None, description="The text of a file that could not be read.")
    sources: dict[str, tuple[StrictInt, StrictInt]] = Field(
        default={},
        description="The start and end of a value's words, by JSON Pointer, where they stand more than once.",
    )
    overrule: list[str] = Field(
        default=[], description="The pointers of quoted values that are right although the text does not have them."
    )


class SettlementBody(DraftBody):
    action: Literal["accept", "correct", "answer", "dismiss", "reopen"] = Field(
        description="`answer` takes a `value`, and `correct` takes all the other keys."
    )


class CheckBody(DraftBody):
    selected: str | None = Field(default=None, description="The pointer of a value that holds words of the text.")


class CheckResponse(BaseModel):
    value: Any = Field(description="With the number or the date in place of any words that read as one.")
    sources: dict[str, SpanResponse]
    errors: list[FieldError]


class ReviewSummaryResponse(BaseModel):
    id: str
    kind: str
    status: str
    reason: str
    user: str | None
    run_id: str | None
    created_at: float
    preview: str
    confidence: float | None = Field(description="That of the result's least sure field.")
    job: str | None
    file: str | None
    row: int | str | None = Field(description="The line in the file, or else the id of the text.")
    settled_by: str | None
    settled_at: float | None


class ReviewItemResponse(ReviewSummaryResponse):
    text: str | None = Field(description="An extraction's input.")
    value: Any = Field(description="An extraction's value: as settled, else the model's best.")
    failed_checks: list[str] = Field(description="Why the run refused the model's best value, if it did.")
    details: dict[str, Any] = Field(description="The rest of what was queued, such as sources and confidence.")
    actions: list[str] = Field(description="Those that can work on this item now.")
    form: dict[str, Any] | None = Field(description="The schema, reduced to what a form needs.")
    pages: list[int] = Field(description="Where each page begins in the text, if the pages can be shown.")


@router.get("/review")
def list_review_items(
    service: ServiceDep,
    me: UserDep,
    limit: Limit = 100,
    status: Literal["open", "settled"] = "open",
    order: Literal["oldest", "doubt", "teaching"] = "oldest",
    job: Annotated[str | None, Query(pattern=ID)] = None,
) -> list[ReviewSummaryResponse]:
    """The items for the caller's roles. `order` is for open items; settled ones come with the latest first."""
    queue = service.store.review
    if status == "settled":
        items = queue.settled(limit, roles=me.roles, job=job)
    elif order == "oldest":
        items = list(islice(queue.items(roles=me.roles, job=job), limit))
    elif order == "doubt":
        items = sorted(queue.items(roles=me.roles, job=job), key=lambda item: lowest_confidence(item) or 0)[:limit]
    else:
        items = list(islice(queue.items(roles=me.roles, job=job), _MAX_TO_RANK))
        known = [text for item in queue.settled(_MAX_TO_RANK, roles=me.roles) if (text := _labelled_text(item))]
        items = [items[at] for at in most_informative([item.payload for item in items], known, limit)]
    origins = service.store.jobs.origins([item.id for item in items])
    return [_summary(item, origins.get(item.id)) for item in items]


@router.get("/review/{id}")
def get_review_item(id: Id, service: ServiceDep, me: UserDep) -> ReviewItemResponse:
    with pattern_budget():
        return _whole(service, _item(service, me, id))


@router.get("/review/{id}/pages/{number}")
def get_page(id: Id, number: Annotated[int, Path(ge=1)], service: ServiceDep, me: UserDep) -> PageResponse:
    """A page of the uploaded PDF or scan that the item came from."""
    item = _item(service, me, id)
    origin = service.store.jobs.origins([item.id]).get(item.id)
    if origin is None or (document := _pictured(service, item, origin)) is None:
        raise ApiError(404, f"Item {item.id} has no pages to show.")
    data = service.store.uploads.data(origin.user, origin.item["upload"])
    return page_of(origin.item["file"], data, document, number)


@router.post("/review/{id}/check")
def check(id: Id, body: CheckBody, service: ServiceDep, me: UserDep) -> CheckResponse:
    """Try a correction without saving it: what its words read as, where its values stand, and what is wrong."""
    item = _item(service, me, id)
    if item.kind == QUESTION:
        return CheckResponse(value=body.value, sources={}, errors=errors_in_answer(item, body.value))
    if not is_extraction(item):
        raise ApiError(422, f"Item {item.id} ({item.kind}) has no value to correct.")
    with pattern_budget():
        schema = _own_schema(service, item)
        draft = check_draft(item, body.value, schema, body.text, body.sources, body.selected, body.overrule)
    sources = {at: SpanResponse(start=one.start, end=one.end, text=one.text) for at, one in draft.sources.items()}
    return CheckResponse(value=draft.value, sources=sources, errors=draft.errors)


@router.post("/review/{id}")
def settle(id: Id, body: SettlementBody, service: ServiceDep, me: UserDep) -> ReviewItemResponse:
    """A value must pass the item's schema, and its verbatim fields must be in the text or overruled.

    The first decision stands until someone reopens the item.
    """
    item, reviewer = _item(service, me, id), _reviewer(service, me)
    if (item.status == "open") == (body.action == "reopen"):
        state = "is open" if item.status == "open" else f"has already been {item.status}"
        raise ApiError(409, f"Item {item.id} {state}.")
    schema = _own_schema(service, item)
    try:
        with pattern_budget():
            if body.action == "correct":
                item = reviewer.correct(
                    item.id, body.value, schema=schema, text=body.text, sources=body.sources, overrule=body.overrule
                )
            elif body.action == "answer":
                item = reviewer.answer(item.id, body.value)
            elif body.action == "accept":
                item = reviewer.accept(item.id, schema=schema)
            else:
                item = reviewer.dismiss(item.id) if body.action == "dismiss" else reviewer.reopen(item.id)
            if item.kind == QUESTION and service.answers is not None:
                service.answers.notify()
            return _whole(service, item)
    except UsageError as error:
        raise ApiError(422, str(error)) from None


def _reviewer(service: Service, user: User) -> Reviewer:
    return Reviewer(user.id, roles=user.roles, store=service.store, replace=False)


def _item(service: Service, user: User, id: str) -> ReviewItem:
    try:
        return _reviewer(service, user).get(id)
    except NotFoundError:
        raise ApiError(404, f"There is no review item {id}.") from None


def _own_schema(service: Service, item: ReviewItem) -> Any:
    """The store has only a JSON Schema. The operator's class brings its validators."""
    own = shape_of_workflow(service.extraction.default)
    return own if item.options.get("schema") in (own.json_schema, earlier_schema(own.json_schema)) else None


def _labelled_text(item: ReviewItem) -> str | None:
    return text_in(item) if item.status in ("accepted", "corrected") else None


def _pictured(service: Service, item: ReviewItem, origin: RowOrigin | None) -> Document | None:
    if origin is None or "upload" not in origin.item:
        return None
    document = service.store.uploads.document(origin.user, origin.item["upload"])
    return document if document and document.text == text_in(item) and has_pictures(document) else None


def _summary(item: ReviewItem, origin: RowOrigin | None) -> ReviewSummaryResponse:
    if origin is None:
        job, file, row = None, item.payload.get("path"), item.payload.get("row")
    else:
        job, file = origin.job, origin.item.get("file")
        row = origin.item.get("line") if file else origin.item["id"]
    preview, confidence = (text_in(item) or item.reason)[:80], lowest_confidence(item)
    return ReviewSummaryResponse(**dict(item), preview=preview, confidence=confidence, job=job, file=file, row=row)


def _whole(service: Service, item: ReviewItem) -> ReviewItemResponse:
    origin = service.store.jobs.origins([item.id]).get(item.id)
    document, schema = _pictured(service, item, origin), _own_schema(service, item)
    details = {name: value for name, value in item.payload.items() if name not in ("text", "value", "index")}
    if isinstance(item.resolution, dict) and "sources" in item.resolution:
        details["pointed"] = item.resolution["sources"]
    if isinstance(item.resolution, dict) and "overruled" in item.resolution:
        details["overruled"] = item.resolution["overruled"]
    has_form = is_extraction(item) or item.kind == QUESTION
    return ReviewItemResponse(
        **dict(_summary(item, origin)),
        text=item.payload["text"] if item.kind == QUESTION else text_in(item),
        value=value_in(item) if has_form else None,
        failed_checks=list(map(str, failed_checks(item))),
        details=details,
        actions=actions_for(item, schema),
        form=form_of(item) if has_form else None,
        pages=list(document.pages) if document else [],
    )
