"""A person's answer to the question of a waiting run."""

from collections.abc import Collection, Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from workflows.core.errors import FieldError, InputError, ReplyError
from workflows.runs.review_entries import QUESTION
from workflows.runs.store.review import ReviewItem
from workflows.shape.kinds import shape_of


def resolution_of_answer(item: ReviewItem, answer: Any, name: str | None, roles: Collection[str] | None) -> Any:
    """What the item is settled on. Raises ReplyError unless `answer` fills in its form.

    Whoever opens the store itself has no `roles`, and may answer every question in it.
    """
    if item.kind != QUESTION:
        raise InputError(f"Item {item.id} ({item.kind}) is not a question.")
    schema = item.options["schema"]
    fields = list(schema["properties"])
    if not isinstance(answer, Mapping):
        if len(fields) != 1:
            raise ReplyError(f"the answer must be an object with the fields {', '.join(fields) or '{}'}")
        answer = {fields[0]: answer}
    value = to_jsonable_python(answer)
    if unknown := [key for key in value if key not in fields]:
        raise ReplyError(FieldError(key, "is not a field of the schema") for key in unknown)
    by = {"id": name or "owner", "roles": sorted(item.roles if roles is None else roles)}
    return {"value": shape_of(schema).validate(value), "by": by}


def errors_in_answer(item: ReviewItem, answer: Any) -> list[FieldError]:
    try:
        resolution_of_answer(item, answer, None, None)
    except ReplyError as error:
        return error.errors
    return []
