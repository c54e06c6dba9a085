"""parse_reply: the one valid value that a reply holds, or the reason why there is none."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, overload

from pydantic import BaseModel

from workflows.core.errors import ReplyError
from workflows.parse.candidates import Candidate, candidates
from workflows.parse.syntax import checked, same, strict
from workflows.shape.kinds import shape_of
from workflows.shape.outline import Node, type_of, types_of, values_of
from workflows.shape.quoted import ValueSource
from workflows.shape.shape import Shape, Validated

T = TypeVar("T")

_MAX_ENCODINGS = 3


@dataclass(frozen=True)
class ParsedReply(Generic[T]):
    """The value that `parse_reply` found in a reply.

    `value` is validated, and `data` is its plain JSON. `repaired` is false only if the whole reply was strict JSON.
    """

    value: T
    data: Any
    repaired: bool


@overload
def parse_reply(
    reply: str, schema: type[T] | Shape[T], *, source: str | None = None, context: dict[str, Any] | None = None
) -> ParsedReply[T]: ...
@overload
def parse_reply(
    reply: str, schema: Any = None, *, source: str | None = None, context: dict[str, Any] | None = None
) -> ParsedReply[Any]: ...
def parse_reply(
    reply: str, schema: Any = None, *, source: str | None = None, context: dict[str, Any] | None = None
) -> ParsedReply[Any]:
    """Find the one value in `reply` that fits `schema`. Raises ReplyError if there is none, or more than one.

    With `source`, quoted fields must be spans of it, and quoted numbers and dates are converted.
    `context` reaches Pydantic's validators.
    """
    valid, data, repaired = read_reply(reply, shape_of(schema), source, context)
    return ParsedReply(valid.value, data, repaired)


def read_reply(
    reply: str, shape: Shape[T], source: str | ValueSource | None, context: dict[str, Any] | None
) -> tuple[Validated[T], Any, bool]:
    """The valid value with all that validation found out, the reply's JSON, and whether it had to be repaired."""
    text = checked(reply)
    if not text:
        raise ReplyError("The reply is empty")
    whole = strict(text)
    if whole or any(text in (values_of(branch) or ()) for branch in _roots(shape)):
        pieces = [Candidate(whole[0] if whole else text)]
    else:
        pieces = candidates(text)
    value, data = _choose(text, _answers(pieces, shape), shape, source, context)
    return value, data, not (whole and data is whole[0])


def _answers(pieces: list[Candidate], shape: Shape[Any]) -> list[Candidate]:
    """The pieces that are meant as an answer, right or wrong."""
    pieces = [piece if piece.fault else Candidate(shape.respelled(_unwrapped(piece.data, shape))) for piece in pieces]
    answers = [piece for piece in pieces if piece.fault or not _is_echo(piece.data, shape)]
    if not answers:
        raise ReplyError("The reply repeats the schema instead of filling it in" if pieces else "The reply has no JSON")
    meant = [piece for piece in answers if piece.fault or _allows(shape, type_of(piece.data))] or answers
    # A number or a quotation on a line of its own, beside an object or a list, is prose.
    return [piece for piece in meant if isinstance(piece.data, dict | list) or piece.fault] or meant


def _choose(
    text: str,
    answers: list[Candidate],
    shape: Shape[Any],
    source: str | ValueSource | None,
    context: dict[str, Any] | None,
) -> tuple[Any, Any]:
    chosen: tuple[Any, Any] | None = None
    failures: list[tuple[Candidate, ReplyError]] = []
    for answer in answers:
        if chosen is not None and not answer.fault and same(answer.data, chosen[1]):
            continue
        try:
            if answer.fault:
                raise answer.fault.explain(text)
            value = _validated(answer.data, shape, source, context)
        except ReplyError as error:
            # A draft may come before the answer. What comes after it may be a correction.
            if chosen is not None and _is_rival(answer, chosen[1]):
                raise ReplyError("The reply holds two different answers; give only one") from None
            failures.append((answer, error))
            continue
        if chosen is not None:
            raise ReplyError("The reply holds two different answers; give only one")
        chosen = value, answer.data
    if chosen is not None:
        return chosen
    serious = [pair for pair in failures if not pair[0].sketch and not _is_foreign(pair[0].data, shape)] or failures
    last, reason = serious[-1]
    clear = all(not answer.fault and same(answer.data, last.data) for answer, _ in serious)
    raise ReplyError(reason.errors, reason.data if clear else None)


def _validated(data: Any, shape: Shape[Any], source: str | ValueSource | None, context: dict[str, Any] | None) -> Any:
    valid = shape.check(data, source, context)
    # A model may have taken keys that its schema does not show: its fields' own names, in place of aliases.
    if _is_foreign(data, shape) and not (isinstance(valid.value, BaseModel) and valid.value.model_fields_set):
        raise ReplyError("The reply's JSON has none of the schema's fields", data)
    return valid


def _is_rival(answer: Candidate, data: Any) -> bool:
    if answer.fault:
        return not answer.sketch
    if isinstance(data, dict) and isinstance(answer.data, dict):
        return any(key in data and not same(item, data[key]) for key, item in answer.data.items())
    return type_of(answer.data) == type_of(data)


def _roots(shape: Shape[Any]) -> list[Node]:
    return shape.outline.branches(shape.json_schema)


def _allows(shape: Shape[Any], kind: str) -> bool:
    kinds = {"integer", "number"} if kind in ("integer", "number") else {kind}
    return any(kinds.intersection(types_of(branch) or kinds) for branch in _roots(shape))


def _unwrapped(data: Any, shape: Shape[Any]) -> Any:
    """JSON that was encoded once more as a string, or an object alone in a list, where neither can be meant."""
    for _ in range(_MAX_ENCODINGS):
        if isinstance(data, str) and data.lstrip().startswith(("{", "[", '"', "```")) and not _allows(shape, "string"):
            with suppress(ReplyError):
                inner = candidates(data)
                data = inner[0].data if len(inner) == 1 and not inner[0].fault else data
    if isinstance(data, list) and len(data) == 1 and isinstance(data[0], dict) and not _allows(shape, "array"):
        return data[0]
    return data


def _is_echo(data: Any, shape: Shape[Any]) -> bool:
    if not data or not isinstance(data, dict):
        return False
    if data == shape.json_schema:
        return True
    declared = {name: node for branch in _roots(shape) for name, node in branch.get("properties", {}).items()}
    if data == declared and all(data.values()):
        return True
    inner = data.get("properties")
    return "properties" not in declared and isinstance(inner, dict) and not declared.keys().isdisjoint(inner)


def _is_foreign(data: Any, shape: Shape[Any]) -> bool:
    """Whether `data` is about something else. A schema with no required field would otherwise pass it."""
    if isinstance(data, list):
        branches = shape.outline.at(f"/{len(data) - 1}") if data else []
        return bool(data) and all(_shares_no_key(item, branches) for item in data)
    return _shares_no_key(data, _roots(shape))


def _shares_no_key(data: Any, branches: list[Node]) -> bool:
    objects = [branch for branch in branches if "object" in (types_of(branch) or ["object"])]
    if not (data and isinstance(data, dict) and objects):
        return False
    return all(branch.get("properties") and not set(data) - set(undeclared(data, branch)) for branch in objects)


def undeclared(data: dict[str, Any], branch: Node) -> list[str]:
    """The keys that `branch` neither names nor expressly leaves room for."""
    if branch.get("additionalProperties", False) is not False or branch.get("patternProperties"):
        return []
    return [key for key in data if key not in branch.get("properties", {})]
