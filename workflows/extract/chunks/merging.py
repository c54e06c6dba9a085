"""The values of a long document's parts, as one."""

from dataclasses import dataclass, field
from typing import Any

from workflows.core import pointer
from workflows.core.errors import FieldError
from workflows.core.quotes import Source
from workflows.core.records import Conflict
from workflows.extract.chunks.overlap import facts_of, find_repeats
from workflows.extract.state import Origin, Part
from workflows.shape.kinds import shape_of
from workflows.shape.outline import Node, Outline, Steps, items_of, required_of, types_of
from workflows.shape.shape import Shape


def part_shape(shape: Shape[Any]) -> Shape[Any]:
    """The schema for one part, which may lack anything. The whole is validated against the real one."""
    root, outline = shape.json_schema, shape.outline
    definitions = {key: root[key] for key in ("$schema", "$id", "id", "$defs", "definitions") if key in root}
    return shape_of({**_relaxed(outline, root, (), Steps()), **definitions})


def _relaxed(outline: Outline, node: Any, above: tuple[int, ...], steps: Steps) -> Node:
    steps.take(len(above))
    branch = _mergeable(outline.branches(node))
    if branch is None or id(branch.get("properties")) in above:
        about = {"description": node["description"]} if isinstance(node, dict) and "description" in node else {}
        inner = {key: value for key, value in node.items() if key != "$schema"} if isinstance(node, dict) else node
        return {"anyOf": [inner, {"type": "null"}], "default": None, **about}
    kept = ("description", "items", "maxItems", "x-verbatim", "additionalProperties", "patternProperties")
    relaxed = {key: branch[key] for key in kept if key in branch}
    kind = "array" if "array" in types_of(branch) else "object"
    if "properties" in branch:
        inside = (*above, id(branch["properties"]))
        members = branch["properties"].items()
        relaxed["properties"] = {name: _relaxed(outline, one, inside, steps) for name, one in members}
    return {**relaxed, "type": [kind, "null"], "default": None} if above else {**relaxed, "type": kind}


def _mergeable(branches: list[Node]) -> Node | None:
    """The one kind of object or list that stands here. A union's members and a tuple are single values."""
    others = [branch for branch in branches if types_of(branch) != ["null"]]
    if len(others) != 1 or items_of(others[0])[0]:
        return None
    return others[0] if set(types_of(others[0])) - {"null"} in ({"object"}, {"array"}) else None


@dataclass
class _PartValue:
    part: int
    pointer: str
    value: Any

    def below(self, key: str | int) -> "_PartValue":
        return _PartValue(self.part, pointer.child(self.pointer, key), self.value[key])


@dataclass
class Merger:
    outline: Outline
    text: str
    parts: list[Part]
    origins: dict[str, Origin] = field(default_factory=dict)
    conflicts: list[Conflict] = field(default_factory=list)
    doubts: list[FieldError] = field(default_factory=list)

    def merge(self) -> Any:
        return self._merge([_PartValue(index, "", _wanted(part)) for index, part in enumerate(self.parts)], "")

    def _merge(self, found: list[_PartValue], place: str) -> Any:
        given = [one for one in found if one.value is not None]
        branches = self.outline.at(place)
        branch = _mergeable(branches) if any(map(types_of, branches)) else {}
        nullable = any("null" in types_of(one) for one in branches)
        if branch is not None and all(isinstance(one.value, dict) for one in given) and given:
            if nullable and all(leaf in (None, []) for one in given for _, leaf in pointer.leaves(one.value)):
                return None
            return self._object(given, place, branch)
        is_list = bool(given) or (not nullable and "array" in types_of(branch or {}))
        if branch is not None and is_list and all(isinstance(one.value, list) for one in given):
            items = self._items(given, place, is_set=bool(branch.get("uniqueItems")))
            joined = [self._take(item, pointer.child(place, index)) for index, item in enumerate(items)]
            return joined or (self._take(given[0], place) if given else [])
        return self._single(given, found, place)

    def _object(self, given: list[_PartValue], place: str, branch: Node) -> dict[str, Any]:
        merged = {}
        for key in dict.fromkeys(key for one in given for key in one.value):
            value = self._merge([one.below(key) for one in given if key in one.value], pointer.child(place, key))
            # A null that only the parts' schema allows is left out, so that a default applies or the key is missed.
            if value is not None or self.outline.allows_null(self.outline.below(branch, key)) or not branch:
                merged[key] = value
        for key in required_of(branch):
            if key not in merged and self.outline.allows_null(self.outline.below(branch, key)):
                merged[key] = None
        return merged

    def _single(self, given: list[_PartValue], found: list[_PartValue], place: str) -> Any:
        if not given:
            return self._take(min(found, key=self._confidence), place) if found else None
        best = max(given, key=self._confidence)
        values = {_key(value): value for value in map(self._converted, [best, *given])}
        chosen, *others = values.values()
        if others:
            self.conflicts.append(Conflict(pointer=place, chosen=chosen, others=others))
        return self._take(best, place)

    def _converted(self, found: _PartValue) -> Any:
        """Two parts agree if their words read as the same value."""
        return self.parts[found.part].values.get(found.pointer, found.value)

    def _confidence(self, found: _PartValue) -> float:
        evidence = self.parts[found.part].evidence
        known = (evidence.get(place) for place, _ in pointer.leaves(found.value, found.pointer))
        return min((one.confidence for one in known if one and one.confidence is not None), default=0.0)

    def _take(self, found: _PartValue, place: str) -> Any:
        for inner, _ in pointer.leaves(found.value):
            self.origins[place + inner] = Origin(part=found.part, pointer=found.pointer + inner)
        return found.value

    def _items(self, lists: list[_PartValue], place: str, is_set: bool) -> list[_PartValue]:
        """Every part's items in order. One that two parts read in the text that they share stands once."""
        has_repeats = any(len(set(map(_key, found.value))) < len(found.value) for found in lists)
        items: list[_PartValue] = []
        seen: set[str] = set()
        previous: dict[int, list[int]] = {}
        for found in lists:
            part = self.parts[found.part]
            earlier = previous.get(found.part - 1, [])
            shared = Source(self.text[part.start : self.parts[found.part - 1].end] if earlier else "")
            whole = Source(self.text[part.start : part.end])
            repeats = find_repeats([items[at].value for at in earlier], found.value, shared, whole)
            doubt = FieldError(place, "the text was read in parts, and some items may stand twice")
            if not (repeats.is_certain or is_set or doubt in self.doubts):
                self.doubts.append(doubt)
            own = []
            for index in range(len(found.value)):
                item = found.below(index)
                if index in repeats.twins:
                    twin = earlier[repeats.twins[index]]
                    own.append(twin)
                    items[twin] = max(items[twin], item, key=lambda one: len(facts_of(one.value)))
                elif _key(item.value) not in seen or not (is_set or (_is_tag(item.value, whole) and not has_repeats)):
                    own.append(len(items))
                    items.append(item)
            seen.update(_key(items[at].value) for at in own)
            previous = {found.part: own}
        return items


def _wanted(part: Part) -> Any:
    """A part's data, without the lists that it was not asked for: another part has given those already."""
    if part.fields is None or not isinstance(part.data, dict):
        return part.data
    return {key: item for key, item in part.data.items() if key in part.fields or not isinstance(item, list)}


def _is_tag(item: Any, whole: Source) -> bool:
    """A text that is not in the document, such as a topic, describes all of it. It counts once."""
    return isinstance(item, str) and not whole.find(item)


def _key(value: Any) -> str:
    """Equal for values that differ only in the order of keys, in line breaks, or as 5 and 5.0 do."""
    leaves = (
        (place, int(leaf) if isinstance(leaf, float) and leaf.is_integer() else leaf)
        for place, leaf in pointer.leaves(value)
    )
    return repr(
        sorted(
            (place, pointer.to_json(" ".join(leaf.split()) if isinstance(leaf, str) else leaf))
            for place, leaf in leaves
        )
    )
