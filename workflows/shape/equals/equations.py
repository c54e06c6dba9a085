"""The equations that `x-equals` declares in a schema, by the object whose fields they relate."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from workflows.core import pointer
from workflows.core.errors import SchemaError
from workflows.shape.deadline import check_deadline
from workflows.shape.equals.expression import Expression, parse_expression, references
from workflows.shape.outline import Node, Outline, items_of, subschemas, types_of

EQUALS = "x-equals"
CASH_ROUNDING = "x-cash-rounding"
FIELD_NAME = "x-field-name"
"""The name in Python of a field that has an alias. An expression may use either."""
MAX_EXPRESSIONS = 20


@dataclass(frozen=True)
class Equation:
    """The number at `pointer` equals one of `expressions`, which are in order of preference."""

    pointer: str
    expressions: tuple[Expression, ...]
    texts: tuple[str, ...]
    """The expressions as the user wrote them."""
    cash_rounding: bool

    @property
    def terms(self) -> list[str]:
        return list(dict.fromkeys(term for expression in self.expressions for term in references(expression)))


Equations = dict[str, Equation]
"""Those of one object, by their pointer from that object."""


class SchemaEquations:
    """Every equation of a schema. Raises SchemaError for one that cannot be meant."""

    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._by_branch: dict[int, Equations] = {}
        if any(EQUALS in node for node in subschemas(outline.root)):
            self._read_all()

    def __bool__(self) -> bool:
        return bool(self._by_branch)

    def at(self, place: str, keys: Any = ()) -> Equations:
        """The equations of the object at `place`. In a union, its `keys` tell which branch it is of."""
        objects = [branch for branch in self._outline.at(place) if "properties" in branch]
        if not objects:
            return {}
        nearest = min(objects, key=lambda branch: _distance(branch, keys))
        return self._by_branch.get(id(nearest), {})

    def objects(self, data: Any, place: str = "") -> Iterator[tuple[str, dict[str, Any], Equations]]:
        """Each object of `data` that has equations, with its pointer. An object comes before those inside it."""
        if not self or not isinstance(data, dict | list):
            return
        if isinstance(data, dict) and (equations := self.at(place, data)):
            yield place, data, equations
        for part, item in pointer.children(data):
            yield from self.objects(item, pointer.child(place, part))

    def _read_all(self) -> None:
        due: list[Any] = [self._outline.root]
        seen: set[int] = set()
        while due:
            check_deadline()
            for branch in self._outline.branches(due.pop()):
                if id(branch) in seen:
                    continue
                seen.add(id(branch))
                if equations := self._read(branch):
                    self._by_branch[id(branch)] = equations
                leading, rest = items_of(branch)
                due += [*branch.get("properties", {}).values(), branch.get("additionalProperties"), *leading, rest]

    def _read(self, holder: Node) -> Equations:
        equations = {}
        for name, node in holder.get("properties", {}).items():
            marked = next((branch for branch in self._outline.branches(node) if EQUALS in branch), None)
            if marked is None:
                continue
            if not self._is_number(node):
                raise SchemaError(f'"{EQUALS}" is for numbers, and the field "{name}" is not one.')
            texts = _texts(name, marked[EQUALS])
            expressions = tuple(parse_expression(text, partial(self._resolve, holder, name)) for text in texts)
            place = pointer.child("", name)
            equations[place] = Equation(place, expressions, texts, bool(marked.get(CASH_ROUNDING)))
        return equations

    def _resolve(self, holder: Node, own: str, name: str, is_summed: bool) -> str:
        """The pointer of a dotted name, with `*` for a list's items."""
        start = f'The expression of "{own}" names "{name}"'
        node: Any = holder
        place = ""
        for part in [name] if name in holder["properties"] else name.split("."):
            fields = self._fields(node)
            if part.strip() not in fields:
                raise SchemaError(f'{start}, but there is no field "{part}" (there are: {", ".join(fields)}).')
            key, node = fields[part.strip()]
            place = pointer.child(place, key)
            for branch in self._outline.branches(node):
                if "array" in types_of(branch):
                    node = items_of(branch)[1]
                    place += "/*"
                    break
        if not self._is_number(node):
            raise SchemaError(f"{start}, which is not a number.")
        if is_summed != ("*" in pointer.split(place)):
            advice = (
                "which is not in a list, so it has no sum" if is_summed else f"which is in a list. Write sum({name})"
            )
            raise SchemaError(f"{start}, {advice}.")
        if place == pointer.child("", own):
            raise SchemaError(f"{start}, which is the field itself.")
        return place

    def _fields(self, node: Any) -> dict[str, tuple[str, Any]]:
        """Each name that a field of `node` goes by, with its key and its schema."""
        fields = {}
        for branch in self._outline.branches(node):
            for key, inner in branch.get("properties", {}).items():
                fields[key] = (key, inner)
                if isinstance(inner, dict) and isinstance(inner.get(FIELD_NAME), str):
                    fields[inner[FIELD_NAME]] = (key, inner)
        return fields

    def _is_number(self, node: Any) -> bool:
        return any(map(is_number, self._outline.branches(node)))


def is_number(branch: Node) -> bool:
    return bool({"integer", "number"} & set(types_of(branch))) or branch.get("format") == "decimal"


def _texts(name: str, given: Any) -> tuple[str, ...]:
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, list) or not texts or not all(isinstance(text, str) for text in texts):
        raise SchemaError(
            f'"{EQUALS}" of the field "{name}" must be a list of expressions, such as ["subtotal + tax"].'
        )
    if len(texts) > MAX_EXPRESSIONS:
        raise SchemaError(f'The field "{name}" has {len(texts)} expressions; the limit is {MAX_EXPRESSIONS}.')
    return tuple(texts)


def _distance(branch: Node, data: Any) -> tuple[int, int]:
    """How many tags, and then how many keys, an object and a union's branch disagree on."""
    fields = branch["properties"]
    tags = {key: node["const"] for key, node in fields.items() if isinstance(node, dict) and "const" in node}
    wrong_tags = sum(key in data and data[key] != tag for key, tag in tags.items())
    return wrong_tags, len(fields.keys() ^ set(data))
