"""Checking a value against a JSON Schema, in bounded time.

The keywords are those of `jsonschema`, but the walk is ours. The library's walk checks a value again for every route
that leads to it, which takes exponential time in a recursive union, and it cannot be stopped.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from jsonschema_specifications import REGISTRY
from referencing.exceptions import Unresolvable
from referencing.jsonschema import lookup_recursive_ref, specification_with

from workflows.core import pointer
from workflows.core.errors import FieldError, ReplyError, SchemaError, one_line
from workflows.shape.deadline import check_deadline
from workflows.shape.outline import Node, subschemas
from workflows.shape.patterns import current_budget

REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
VALIDATION_SECONDS = 30.0
_FEW_FAULTS = 64


@dataclass(slots=True)
class Fault:
    """One keyword's failure, as pointers below the value and messages. `branch` is its index in a union."""

    errors: tuple[tuple[str, str], ...]
    is_wrong_type: bool = False
    branch: Any = None
    parent: Any = None  # The library sets it.


class Validator:
    """A schema that is ready for use. `draft` is the library's class for its dialect. `own` overrides keywords."""

    def __init__(self, root: Node, draft: Any, own: Mapping[str, Callable[..., Any]], formats: Any = None) -> None:
        self.root = root
        self.formats = formats
        self.is_type = draft.TYPE_CHECKER.is_type
        self.keywords = {key: own.get(key, function) for key, function in draft.VALIDATORS.items()}
        self.ignores_siblings = "unevaluatedItems" not in self.keywords
        self.specification = specification_with(draft.ID_OF(draft.META_SCHEMA))
        self.resolver = REGISTRY.resolver_with_root(self.specification.create_resource(root))
        self.has_inner_ids = any(_has_id(node) for node in subschemas(root) if node is not root)
        """If so, a reference's target can depend on the route to it."""
        self.targets: dict[tuple[int, str], tuple[Node, Any]] = {}


class Validation:
    """Checks with one time limit, which share their results. No value may change while it is in use."""

    def __init__(self, validator: Validator, seconds: float = VALIDATION_SECONDS) -> None:
        self.validator, self.patterns, self._seconds = validator, current_budget(), seconds
        self.known: dict[tuple[int, int, Any], tuple[list[Fault], Any, Any]] = {}
        self.timeouts: list[str] = []
        self._wall_end, self._cpu_end = time.monotonic() + seconds, time.thread_time() + seconds

    def errors(self, value: Any) -> list[FieldError]:
        found = [one for fault in self._faults(self.validator.root, value) for one in fault.errors]
        # A match that was cut short counts as a failure, which "not" or "if" may have turned into a pass.
        if self.timeouts and set(self.timeouts).isdisjoint(message for _, message in found):
            found.append(("", self.timeouts[0]))
        return [FieldError(place, message) for place, message in dict.fromkeys(found)]

    def fits(self, node: Node, value: Any) -> bool:
        """`node` is a part of the schema, or is made of its parts."""
        return not self._faults(node, value)

    def _faults(self, node: Node, value: Any) -> list[Fault]:
        try:
            return Subschema(self, node, self.validator.resolver).faults(value)
        except RecursionError:
            raise SchemaError("The schema refers to itself without ever describing a value.") from None

    def check_time(self) -> None:
        check_deadline()
        if time.monotonic() > self._wall_end and time.thread_time() > self._cpu_end:  # The first is the cheaper clock.
            raise ReplyError(f"Checking the reply against the schema took more than {self._seconds:g} s")


class Subschema:
    """One node during a validation. It stands in for the library's validator, so its keywords can call it."""

    __slots__ = ("_resolver", "_validation", "format_checker", "is_type", "keywords", "node")

    def __init__(self, validation: Validation, node: Any, resolver: Any) -> None:
        self._validation, self.node, self._resolver = validation, node, resolver
        validator = validation.validator
        self.keywords, self.is_type, self.format_checker = validator.keywords, validator.is_type, validator.formats

    def faults(self, value: Any, is_target: bool = False) -> list[Fault]:
        node, validation = self.node, self._validation
        if isinstance(node, bool):
            return [] if node else [_fault(f"False schema does not allow {value!r}", value)]
        validation.check_time()
        key = (id(node), id(value), self._route() if validation.validator.has_inner_ids else None)
        if known := validation.known.get(key):
            return known[0]
        found: list[Fault] = []
        timeouts = len(validation.timeouts)
        for keyword in ("$ref",) if validation.validator.ignores_siblings and "$ref" in node else node:
            if (function := self.keywords.get(keyword)) is None:
                continue
            if keyword in REFERENCES:
                found += self.follow(keyword).faults(value, is_target=True)
                continue
            for error in function(self, node[keyword], value, node) or ():
                if keyword == "pattern" and len(validation.timeouts) > timeouts:
                    error = validation.timeouts[-1]
                found.append(error if isinstance(error, Fault) else _fault(error, value, keyword))
        if len(found) > _FEW_FAULTS:  # Routes that meet again repeat each other's faults.
            found = list({(one.errors, one.is_wrong_type): one for one in found}.values())
        if is_target or isinstance(value, dict | list):
            validation.known[key] = found, node, value  # Keeping them keeps their ids.
        return found

    def is_valid(self, value: Any) -> bool:
        return not self.faults(value)

    def descend(self, instance: Any, schema: Any, path: Any = None, schema_path: Any = None) -> Iterator[Fault]:
        if not (found := self.evolve(schema).faults(instance)):
            return iter(())
        if path is None:
            return (Fault(one.errors, one.is_wrong_type, schema_path) for one in found)
        step = pointer.join([path])
        return (Fault(tuple((step + place, message) for place, message in one.errors)) for one in found)

    def evolve(self, schema: Any) -> "Subschema":
        resolver, validator = self._resolver, self._validation.validator
        if validator.has_inner_ids and _has_id(schema):
            resolver = resolver.in_subresource(validator.specification.create_resource(schema))
        return Subschema(self._validation, schema, resolver)

    def follow(self, keyword: str) -> "Subschema":
        """The target of this node's reference."""
        validator, reference, key = self._validation.validator, self.node[keyword], (id(self.node), keyword)
        if validator.has_inner_ids or key not in validator.targets:
            try:
                is_recursive = keyword == "$recursiveRef"
                target = lookup_recursive_ref(self._resolver) if is_recursive else self._resolver.lookup(reference)
            except Unresolvable:
                raise SchemaError(f'The schema refers to "{reference}", which is not inside it.') from None
            validator.targets[key] = self.node, target
        else:
            target = validator.targets[key][1]
        return Subschema(self._validation, target.contents, target.resolver)

    def search(self, pattern: str, text: str) -> bool:
        self.check_time()
        try:
            return self._validation.patterns.search(pattern, text)
        except TimeoutError as error:
            self._validation.timeouts.append(one_line(error))
            return False

    def check_time(self) -> None:
        self._validation.check_time()

    def _route(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(uri for uri, _ in reversed(list(self._resolver.dynamic_scope()))))


def _has_id(node: Any) -> bool:
    return isinstance(node, dict) and isinstance(node.get("$id", node.get("id")), str)


def _fault(error: Any, value: Any, keyword: str = "") -> Fault:
    """`error` is a message, or the library's error."""
    place, message, context = ("", error, []) if isinstance(error, str) else _parts(error)
    # Of a union's branches, those that are not even of the value's type have nothing useful to say.
    other_type = {one.branch for one in context if one.is_wrong_type}
    by_branch: dict[Any, list[Fault]] = {}
    for one in context:
        if one.branch not in other_type:
            by_branch.setdefault(one.branch, []).append(one)
    if by_branch:
        errors = tuple(dict.fromkeys(each for one in min(by_branch.values(), key=len) for each in one.errors))
        return Fault(errors, keyword == "type")
    if len(message) > 80 and len(shown := repr(value)) > 80:
        message = message.replace(shown, "the value", 1)
    return Fault(((place, one_line(ValueError(message))),), keyword == "type")


def _parts(error: Any) -> tuple[str, str, list[Fault]]:
    return pointer.join(error.path), error.message, error.context
