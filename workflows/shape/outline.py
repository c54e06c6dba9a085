"""Reading a JSON Schema's structure: references, unions, and the subschemas that lie at a place in a value."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from workflows.core import pointer
from workflows.core.errors import SchemaError
from workflows.shape.deadline import check_deadline

Node = dict[str, Any]

VERBATIM, UNITS = "x-verbatim", "x-units"
_ONE = (
    *("items", "additionalItems", "additionalProperties", "unevaluatedItems", "unevaluatedProperties"),
    *("contains", "propertyNames", "not", "if", "then", "else"),
)
_COMBINING = frozenset(("$ref", "allOf", "anyOf", "oneOf"))
_LIST = ("items", "prefixItems", "allOf", "anyOf", "oneOf")
_MAP = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies")
_IMPLIED = {"properties": "object", "items": "array", "prefixItems": "array"}
_JSON_TYPES = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
_ANYTHING: Node = {}
MAX_BRANCHES = 256
MAX_STEPS = 200_000
_MAX_CHAIN = 120
_TOO_COMPLEX = "The schema's references and unions combine in too many ways. Simplify it."


def subschemas(node: Any) -> Iterator[Node]:
    """`node` and every schema written inside it. References are not followed."""
    if isinstance(node, dict):
        yield node
        inner = [node.get(key) for key in _ONE]
        inner += [item for key in _LIST if isinstance(node.get(key), list) for item in node[key]]
        inner += [item for key in _MAP if isinstance(node.get(key), dict) for item in node[key].values()]
        for item in inner:
            yield from subschemas(item)


def type_of(value: Any) -> str:
    return _JSON_TYPES[type(value)]


def values_of(node: Node) -> list[Any] | None:
    """The values that an enum or a constant allows."""
    return [node["const"]] if "const" in node else node.get("enum")


def types_of(node: Node) -> list[str]:
    """The JSON types that a branch allows or plainly means; empty where it says nothing."""
    declared = node.get("type")
    if declared is not None:
        return [declared] if isinstance(declared, str) else [name for name in declared if isinstance(name, str)]
    if (values := values_of(node)) is not None:
        return list(dict.fromkeys(map(type_of, values)))
    return [name for key, name in _IMPLIED.items() if key in node][:1]


def required_of(node: Node) -> list[str]:
    required = node.get("required")
    return required if isinstance(required, list) else []


def items_of(node: Node) -> tuple[list[Any], Any]:
    """An array's leading item schemas, and the schema of the rest."""
    if isinstance(node.get("items"), list):
        return node["items"], node.get("additionalItems", True)
    return node.get("prefixItems", []), node.get("items", True)


class Outline:
    """A schema seen as plain branches: nodes with no `$ref`, `allOf`, `anyOf` or `oneOf` at their top.

    Branches may allow more than the schema does. They guide prompts and grammars; validation has the last word.
    """

    def __init__(self, root: Node) -> None:
        self.root = root
        self._branches: dict[int, tuple[Any, list[Node]]] = {}
        self._conjunctions: dict[frozenset[int], Node] = {}
        self._parts: dict[int, list[Any]] = {}
        self._steps = Steps()

    def resolve(self, reference: str) -> Any:
        """The target of a reference inside this schema; raises LookupError for any other."""
        base, _, fragment = reference.partition("#")
        if (base or fragment[:1] not in ("", "/")) and reference in self._named:
            return self._named[reference]
        if base and not str(self.root.get("$id", self.root.get("id", ""))).rstrip("#").endswith(base):
            raise LookupError(reference)
        if fragment[:1] not in ("", "/"):
            raise LookupError(reference)
        return pointer.get(self.root, unquote(fragment))

    @cached_property
    def _named(self) -> dict[str, Node]:
        return {
            name: node
            for node in reversed(list(subschemas(self.root)))
            for name in (node.get("$id"), node.get("id"), f"#{node.get('$anchor')}")
            if isinstance(name, str)
        }

    def branches(self, node: Any, above: tuple[int, ...] = ()) -> list[Node]:
        """Raises SchemaError if there are too many."""
        if not isinstance(node, dict) or id(node) in above:
            return [_ANYTHING] if node else []
        if _COMBINING.isdisjoint(node):
            return [node]
        if id(node) not in self._branches:
            # Keeping `node` keeps its id. If another thread came first, its branches stand.
            self._branches.setdefault(id(node), (node, self._expand(node, (*above, id(node)))))
        return self._branches[id(node)][1]

    def _expand(self, node: Node, above: tuple[int, ...]) -> list[Node]:
        self._steps.take(len(above), 0)
        factors = [self.branches(part, above) for part in node.get("allOf", [])]
        if isinstance(node.get("$ref"), str):
            factors.append(self.branches(self.resolve(node["$ref"]), above))
        for key in ("anyOf", "oneOf"):
            if key in node:
                factors.append([branch for option in node[key] for branch in self.branches(option, above)])
        found = [{key: value for key, value in node.items() if key not in _COMBINING}]
        for factor in factors:
            if len(found) == 1 or len(found) * len(factor) <= MAX_BRANCHES:
                found = _distinct(self._merge(one, other) for one in found for other in factor)
        return found

    def _merge(self, one: Node, other: Node) -> Node | None:
        """A branch for values that fit both, or None where no value can. The first wins on other keywords."""
        if not one or one is other:
            return other
        shared = ("enum", "required", "properties")
        self._steps.take(0, 1 + sum(len(one[key]) + len(other[key]) for key in shared if _hold(one, other, key)))
        both = {**other, **one}
        if "type" in one and "type" in other and one["type"] != other["type"]:
            ours, theirs = types_of(one), types_of(other)
            both["type"] = [name for name in ours if name in theirs]
            if "integer" in (*ours, *theirs) and all({"integer", "number"} & set(side) for side in (ours, theirs)):
                both["type"] = list(dict.fromkeys([*both["type"], "integer"]))
            if not both["type"]:
                return None
        if "enum" in one and "enum" in other:
            both["enum"] = [value for value in one["enum"] if value in other["enum"]]
        if required_of(one) and required_of(other):
            both["required"] = list(dict.fromkeys([*one["required"], *other["required"]]))
        if "properties" in one and "properties" in other:
            both["properties"] = members = dict(one["properties"])
            for name, node in other["properties"].items():
                members[name] = self._conjunction(members[name], node) if name in members else node
        if isinstance(one.get("items"), dict) and isinstance(other.get("items"), dict):
            both["items"] = self._conjunction(one["items"], other["items"])
        return both

    def _conjunction(self, *nodes: Any) -> Node:
        """The same parts give the same node, or a recursive `allOf` would make new ones without end."""
        parts = {id(part): part for node in nodes for part in self._parts.get(id(node), [node])}
        both = self._conjunctions.setdefault(frozenset(parts), {"allOf": list(parts.values())})
        self._parts[id(both)] = both["allOf"]
        return both

    def below(self, branch: Node, part: str | int) -> Any:
        """The schema of one member of an object or array."""
        if isinstance(part, int):
            leading, rest = items_of(branch)
            return leading[part] if part < len(leading) else rest
        if part in branch.get("properties", {}):
            return branch["properties"][part]
        if len(patterned := list(branch.get("patternProperties", {}).values())) == 1:
            return patterned[0]
        return True if patterned else branch.get("additionalProperties", True)

    def at(self, place: str) -> list[Node]:
        """The branches that can lie at a JSON Pointer."""
        check_deadline()
        found = self.branches(self.root)
        for part in pointer.split(place):
            inner = [
                self.below(branch, int(part) if kind == "array" else part)
                for branch in found
                for kind in types_of(branch) or ["object"]
                if kind == "object" or (kind == "array" and part.isdecimal())
            ]
            found = list({id(branch): branch for node in inner for branch in self.branches(node)}.values())
        return found

    def has_pattern(self, place: str) -> bool:
        return any("pattern" in branch or "format" in branch for branch in self.at(place))

    def allows_null(self, node: Any) -> bool:
        return any(
            "null" in types_of(branch) and None in (values_of(branch) or [None]) for branch in self.branches(node)
        )

    def is_asked(self, node: Any) -> bool:
        """Whether an optional key is written all the same: it is a union's tag, or null means the same as no key."""
        if not isinstance(node, dict) or "default" not in node:
            return False
        return "const" in node or node["default"] == [] or (node["default"] is None and self.allows_null(node))

    def as_written(self, data: Any, place: str = "") -> Any:
        """`data` as a reply would hold it: keys in the schema's order, and null or [] for those that are left out."""
        if isinstance(data, list):
            return [self.as_written(item, pointer.child(place, index)) for index, item in enumerate(data)]
        if not isinstance(data, dict):
            return data
        objects = [branch for branch in self.at(place) if "properties" in branch]
        ordered: dict[str, Any] = {}
        for name, node in objects[0]["properties"].items() if len(objects) == 1 else ():
            if name in data or self.is_asked(node):
                ordered[name] = data[name] if name in data else node["default"]
            elif name in required_of(objects[0]) and self.allows_null(node):
                ordered[name] = None
        return {name: self.as_written(item, pointer.child(place, name)) for name, item in (ordered | data).items()}


class Steps:
    """Counts the steps of a walk that follows references, a few lines of which can stand for billions of nodes."""

    def __init__(self) -> None:
        self._left = MAX_STEPS

    def take(self, depth: int, count: int = 1) -> None:
        check_deadline()
        self._left -= count
        if self._left < 0 or depth > _MAX_CHAIN:
            raise SchemaError(_TOO_COMPLEX)


def _distinct(branches: Iterable[Node | None]) -> list[Node]:
    """Routes that meet again give branches that are made of the very same values."""
    return list({(*one, *map(id, one.values())): one for one in list(branches) if one is not None}.values())


def _hold(one: Node, other: Node, key: str) -> bool:
    return all(isinstance(node.get(key), list | dict) for node in (one, other))
