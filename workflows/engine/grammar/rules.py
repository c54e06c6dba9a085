"""A schema's objects, arrays, unions and references as Lark rules.

The rules may allow more than the schema does, since validation always runs after them.
"""

import math
from collections.abc import Mapping
from typing import Any

from workflows.core import pointer
from workflows.core.errors import SchemaError
from workflows.core.quotes import spellings
from workflows.engine.grammar import terminals
from workflows.engine.grammar.terminals import constant, literal
from workflows.shape.outline import VERBATIM, Node, Outline, items_of, required_of, type_of, types_of, values_of
from workflows.shape.quoted import QuoteType, ValueSource
from workflows.shape.unicode_forms import forms_of

COMMA, COLON = '", "', '": "'
_MAX_COUNT = 200  # Larger bounds on an array's length are left to validation.


class Lark:
    """A grammar being written. `source` is the text that verbatim strings are spans of."""

    def __init__(self, source: str | None, context: Mapping[str, Any] | None = None) -> None:
        self.source, self._values = source, ValueSource(source or "", context)
        self.lines: list[str] = []
        self._names: dict[str, str] = {}
        self._count = 0

    def new_name(self) -> str:
        self._count += 1
        return f"r{self._count}"

    def rule(self, body: str) -> str:
        if body not in self._names:
            self._names[body] = self.new_name()
            self.lines.append(f"{self._names[body]}: {body}")
        return self._names[body]

    def terminal(self, body: str) -> str:
        key = f"terminal {body}"
        if key not in self._names:
            self._names[key] = self.new_name().upper()
            self.lines.append(f"{self._names[key]}: {body}")
        return self._names[key]

    def span(self, branch: Node) -> str:
        """A terminal's body for a quote of the source that also fits `branch`."""
        source = self.source or ""
        if "substrings" not in self._names:
            each = [self.terminal(terminals.substrings(one)) for one in spellings(source)]
            self._names["substrings"] = self.terminal(" | ".join(each))
        return terminals.span(self._names["substrings"], branch, source)

    def mentions(self, field: QuoteType, branch: Node, rejected: list[Any]) -> list[str]:
        """A terminal for the words that read as a value of this field, or nothing if the text has none."""
        words = [one for one in terminals.mention_words(self._values, field, branch) if one not in rejected]
        return [self.terminal(" | ".join(map(constant, words)))] if words else []

    def finish(self, start: str) -> str:
        return "\n".join([f"start: {start}", *self.lines])


class ValueRules:
    """Writes the rules for one schema into a Lark."""

    def __init__(
        self,
        lark: Lark,
        outline: Outline,
        keep: Mapping[str, Any] | None = None,
        reject: Mapping[str, list[Any]] | None = None,
    ) -> None:
        self.lark, self.outline = lark, outline
        self.keep, self.reject = keep or {}, reject or {}
        self._written: dict[tuple[int, bool], str] = {}
        self._pinned: dict[str, set[str]] = {}  # A pointer → its children that lead to something kept or rejected.
        for place in (*self.keep, *self.reject):
            parts = pointer.split(place)
            self._pinned.setdefault(place, set())
            for depth, part in enumerate(parts):
                self._pinned.setdefault(pointer.join(parts[:depth]), set()).add(part)

    def root(self, keys: list[str] | None = None) -> str:
        """With `keys`, the root is one object, and only those of its keys are written."""
        if not any(types_of(branch) for branch in self.outline.branches(self.outline.root)):
            return self.lark.rule(terminals.any_json(["object", "array"]))
        try:
            if keys is None:
                return self.value(self.outline.root, "")
            [whole] = self.outline.at("")
            part = {**whole, "properties": {name: whole["properties"][name] for name in keys}}
            part["required"] = [name for name in required_of(whole) if name in keys]
            return self.lark.rule(self._object(part, "" if "" in self._pinned else None))
        except RecursionError:
            raise SchemaError("The schema cannot be made into a grammar: its references nest too deeply.") from None

    def value(self, node: Any, place: str | None = None, marked: bool = False) -> str:
        """The rule for `node`. Where nothing is kept or rejected, the place is forgotten and rules are shared."""
        if place not in self._pinned:
            place = None
        elif place in self.keep:
            return self.lark.rule(constant(self.keep[place]))
        if place is None and (id(node), marked) in self._written:
            return self._written[id(node), marked]
        name = self.lark.new_name()
        if place is None:
            self._written[id(node), marked] = name
        rejected = self.reject.get(place, []) if place is not None else []
        options = self._options(node, place, marked, rejected) or self._options(node, place, marked, [])
        self.lark.lines.append(f"{name}: {' | '.join(dict.fromkeys(options)) or self._anything()}")
        return name

    def _anything(self) -> str:
        return self.lark.rule(terminals.any_json())

    def _options(self, node: Any, place: str | None, marked: bool, rejected: list[Any]) -> list[str]:
        options: list[str] = []
        nullable = self.outline.allows_null(node)
        for branch in self.outline.branches(node):
            verbatim = (marked or bool(branch.get(VERBATIM))) and self.lark.source is not None
            if (values := _closed_set(branch, few_numbers=bool(rejected))) is not None:
                options += [constant(one) for value in values if not _among(value, rejected) for one in forms_of(value)]
                continue
            kinds = types_of(branch) or (["string"] if verbatim else [])
            options += [
                option for kind in kinds for option in self._of_type(kind, branch, place, verbatim, rejected, nullable)
            ]
            options += [] if kinds else [self._anything()]
        return options

    def _of_type(
        self, kind: str, branch: Node, place: str | None, verbatim: bool, rejected: list[Any], nullable: bool = False
    ) -> list[str]:
        if kind == "object":
            return [self.lark.rule(self._object(branch, place))]
        if kind == "array":
            return [self.lark.rule(self._array(branch, place, verbatim, needs_item=[] in rejected))]
        if kind in ("null", "boolean"):
            values = [None] if kind == "null" else [True, False]
            return [constant(value) for value in values if not _among(value, rejected)]
        if kind not in ("string", "integer", "number"):
            return [self._anything()]
        if verbatim and (quoted := QuoteType.of(branch, kind)) and quoted.kind != "string":
            # With no such words and no null, the model may quote anything, so that validation says what is wrong.
            found = self.lark.mentions(quoted, branch, rejected)
            return found if found or nullable else [self.lark.terminal(self.lark.span({}))]
        banned = [value for value in rejected if (type_of(value) == "string") == (kind == "string")]
        banned = [value for value in banned if type_of(value) in ("string", "integer", "number")]
        if kind == "string" and verbatim:
            return [self.lark.terminal(terminals.without(self.lark.span(branch), banned))]
        if kind == "string" and (formatted := terminals.own_format(branch, self.lark.source)):
            return [self.lark.terminal(terminals.without(formatted, banned))]
        if banned and kind != "string":
            return [self.lark.rule(one) for one in terminals.numbers_except(kind, branch, banned)]
        if banned and "format" not in branch:
            return [self.lark.terminal(terminals.without(terminals.string(branch), banned))]
        return [self.lark.rule(terminals.scalar(kind, branch))]

    def _member(self, branch: Node, part: str | int, place: str | None, marked: bool = False) -> str:
        inner = None if place is None else pointer.child(place, part)
        return self.value(self.outline.below(branch, part), inner, marked)

    def _object(self, branch: Node, place: str | None) -> str:
        pinned = self._pinned[place] if place is not None else set()
        declared = {name: node for name, node in branch.get("properties", {}).items() if node is not False}
        extra = self._extra_pair(branch)
        names = list(dict.fromkeys([*declared, *required_of(branch), *(sorted(pinned) if extra else ())]))
        needed = {*required_of(branch), *pinned, *(name for name in declared if self.outline.is_asked(declared[name]))}
        # Built from the last key backwards: `rest` follows an earlier key, `first` follows the brace.
        rest = self.lark.rule(f"({COMMA} {extra})*") if extra else ""
        first = self.lark.rule(f"({extra} {rest})?") if extra else '""'
        for name in reversed(names):
            pair = f"{constant(name)} {COLON} {self._member(branch, name, place)}"
            if name in needed:
                first, rest = self.lark.rule(f"{pair} {rest}"), self.lark.rule(f"{COMMA} {pair} {rest}")
            else:
                first, rest = self.lark.rule(f"{pair} {rest} | {first}"), self.lark.rule(f"({COMMA} {pair})? {rest}")
        return f'"{{" {first} "}}"'

    def _extra_pair(self, branch: Node) -> str:
        """Undeclared keys are allowed only where the schema describes them, or a model that skips a key writes junk."""
        pairs = [
            f"{self.lark.rule(terminals.scalar('string', {'pattern': pattern}))} {COLON} {self.value(node)}"
            for pattern, node in branch.get("patternProperties", {}).items()
        ]
        other = branch.get("additionalProperties", True)
        if other is not False and ((isinstance(other, dict) and other) or not (pairs or "properties" in branch)):
            names = [{"type": "string", **one} for one in self.outline.branches(branch.get("propertyNames", True))]
            keys = [key for one in names for key in self._key(one)]
            pairs.append(f"({' | '.join(keys)}) {COLON} {self.value(other)}")
        return self.lark.rule(" | ".join(pairs)) if pairs else ""

    def _key(self, branch: Node) -> list[str]:
        if (values := values_of(branch)) is not None:
            return [constant(str(value)) for value in values]
        return self._of_type("string", branch, None, False, [])

    def _array(self, branch: Node, place: str | None, marked: bool, needs_item: bool) -> str:
        leading, rest = items_of(branch)
        pinned = self._pinned[place] if place is not None else set()
        most = len(leading) if rest is False else branch.get("maxItems", math.inf)
        most = min(most, branch.get("maxItems", math.inf))
        most = most if most <= _MAX_COUNT else math.inf
        reached = max((int(part) + 1 for part in pinned if part.isdecimal()), default=0)
        kept = max((int(part) + 1 for part in pinned if part.isdecimal() and self._holds(place, part)), default=0)
        least = int(min(max(min(branch.get("minItems", 0), _MAX_COUNT), kept, needs_item), most))
        written = int(min(max(len(leading), reached, 1), most))
        tail = ""
        if most > written:
            count = f"{{{max(least - written, 0)},{'' if most == math.inf else int(most) - written}}}"
            tail = self.lark.rule(f"({COMMA} {self.value(rest, None, marked)}){count}")
        for index in reversed(range(written)):
            items = f"{COMMA if index else ''} {self._member(branch, index, place, marked)} {tail}"
            tail = self.lark.rule(items if index < least else f"({items})?")
        return f"{literal('[')} {tail} {literal(']')}"

    def _holds(self, place: str | None, part: str) -> bool:
        """Whether something is kept inside this item. An item that was only rejected may be left out."""
        item = pointer.child(place or "", part)
        return item in self.keep or any(self._holds(item, inner) for inner in self._pinned.get(item, ()))


def _among(value: Any, values: list[Any]) -> bool:
    return any(value == other and isinstance(value, bool) == isinstance(other, bool) for other in values)


def _closed_set(branch: Node, few_numbers: bool) -> list[Any] | None:
    """An enum's values that are of the declared type; with `few_numbers`, a short range of integers too."""
    kinds = types_of(branch)
    if (values := values_of(branch)) is not None:
        return [one for one in values if type_of(one) in kinds or (type_of(one) == "integer" and "number" in kinds)]
    low, high = branch.get("minimum"), branch.get("maximum")
    if few_numbers and kinds == ["integer"] and low is not None and high is not None and high - low <= _MAX_COUNT:
        return list(range(math.ceil(low), math.floor(high) + 1))
    return None
