"""A Shape as a model reads it best: an indented list of fields, far shorter than its JSON Schema."""

from dataclasses import dataclass, field
from typing import Any

from workflows.core.pointer import to_json
from workflows.shape.outline import VERBATIM, Node, Outline, Steps, items_of, required_of, types_of, values_of
from workflows.shape.quoted import QuoteType
from workflows.shape.shape import Shape

_CHARACTERS_A_STEP = 20
_CONSTRAINTS = {
    "minimum": ">= ",
    "exclusiveMinimum": "> ",
    "maximum": "<= ",
    "exclusiveMaximum": "< ",
    "multipleOf": "multipleOf ",
    "minLength": "minLength ",
    "maxLength": "maxLength ",
    "minItems": "minItems ",
    "maxItems": "maxItems ",
    "pattern": "pattern ",
    "format": "",
}


@dataclass
class Line:
    """One field. `about` is its description, and those of the types that it is made of."""

    depth: int
    name: str
    type: str
    about: str


@dataclass
class Description:
    about: str = ""
    type: str = ""
    """Empty for a plain object, whose fields say it all."""
    fields: list[Line] = field(default_factory=list)
    has_verbatim: bool = False


def describe(shape: Shape[Any]) -> Description:
    lines: list[Line] = []
    _Describer(shape.outline, lines).add("", shape.json_schema, -1)
    root = lines.pop(0)
    return Description(root.about, "" if root.type == "object" and lines else root.type, lines, shape.has_verbatim)


class _Describer:
    def __init__(self, outline: Outline, lines: list[Line]) -> None:
        self.outline, self.lines = outline, lines
        self._listed: dict[int, str] = {}  # Objects whose fields stand in the list already, which ends recursion.
        self._open: set[int] = set()
        self._steps, self._depth = Steps(), 0

    def add(self, name: str, node: Any, depth: int, optional: bool = False) -> None:
        line = Line(depth, name, "", "")
        self.lines.append(line)
        about: list[str] = []
        line.type = self._type(node, line, about) + (", optional" if optional else "")
        line.about = " ".join(dict.fromkeys(" ".join(text.split()) for text in about))

    def _type(self, node: Any, line: Line, about: list[str], marked: bool = False) -> str:
        if id(node) in self._open:
            return "any"
        self._open.add(id(node))
        self._depth += 1
        self._steps.take(self._depth)
        branches = self.outline.branches(node)
        if marked and isinstance(node, dict) and "$ref" not in node:
            branches = [{**branch, VERBATIM: True} for branch in branches]
        described = [str(one["description"]) for one in self._described(node) if one.get("description")]
        about += described
        kinds = [kind for branch in branches for kind in self._kinds(branch, line, about)]
        self._open.discard(id(node))
        self._depth -= 1
        self._steps.take(self._depth, sum(map(len, [*kinds, *described])) // _CHARACTERS_A_STEP)
        return " | ".join(dict.fromkeys(kinds))

    def _described(self, node: Any) -> list[Node]:
        """A field's own description hides its type's docstring in the branches, and both matter."""
        if not isinstance(node, dict):
            return []
        parts = [node, *(part for key in ("allOf", "anyOf", "oneOf") for part in node.get(key, []))]
        parts = [part for part in parts if isinstance(part, dict)]
        targets = [self.outline.resolve(part["$ref"]) for part in parts if isinstance(part.get("$ref"), str)]
        return [one for one in (*parts, *targets) if isinstance(one, dict)]

    def _kinds(self, branch: Node, line: Line, about: list[str]) -> list[str]:
        if (values := values_of(branch)) is not None:
            return [to_json(value) for value in values]
        limits = ", ".join(f"{label}{branch[key]}" for key, label in _CONSTRAINTS.items() if key in branch)
        kinds = []
        for kind in types_of(branch) or ["string" if branch.get(VERBATIM) else "any"]:
            quoted = QuoteType.of(branch, kind) if branch.get(VERBATIM) else None
            if quoted is not None and quoted.kind != "string":
                kinds.append(f"quote of {quoted}")
                continue
            if kind == "object":
                kind = self._object(branch, line, about)
            elif kind == "array":
                leading, rest = items_of(branch)
                marked = bool(branch.get(VERBATIM))
                items = ", ".join(self._type(item, line, about, marked) for item in leading or [rest])
                kind = f"[{items}]" if leading else f"[{items}, ...]"
            elif quoted is not None:
                kind = "quote"
            kinds.append(f"{kind} ({limits})" if limits and kind != "null" else kind)
        return kinds

    def _object(self, branch: Node, line: Line, about: list[str]) -> str:
        if not (properties := branch.get("properties")):
            other = branch.get("additionalProperties")
            return f"{{key: {self._type(other, line, about)}}}" if isinstance(other, dict) else "object"
        if id(properties) in self._listed:
            return f"object like {self._listed[id(properties)]}"
        self._listed[id(properties)] = line.name or "the whole"
        outer, self._open = self._open, set()
        for name, node in properties.items():
            optional = name not in required_of(branch) and not self.outline.is_asked(node)
            self.add(name, node, line.depth + 1, optional)
        self._open = outer
        return "object"
