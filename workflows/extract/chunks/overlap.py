"""Which items of a list two neighbouring parts have both read, in the text that they share."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from workflows.core import pointer
from workflows.core.quotes import Source
from workflows.shape.outline import VERBATIM, Node, Outline, items_of, subschemas, types_of, values_of


@dataclass
class Repeats:
    twins: dict[int, int] = field(default_factory=dict)
    """The index of a later item → that of the earlier one which is the same thing."""
    is_certain: bool = True
    """False where the text does not show whether two equal items are one thing or two."""


def find_repeats(earlier: Sequence[Any], later: Sequence[Any], shared: Source, whole: Source) -> Repeats:
    """`whole` is the later part's text, which begins with `shared`."""
    repeats = Repeats()
    if not shared.text.strip():
        return repeats
    marks = [_marks(item, whole) for item in later]
    holders = Counter(mark for own in marks for mark in own)
    before: Counter[str] = Counter()
    unmatched = list(reversed(range(len(earlier))))
    for index, item in enumerate(later):
        # Where a word stands as often as items have it, the third of those items is at its third place.
        counted = [mark for mark in marks[index] if len(whole.find(mark)) >= holders[mark]]
        is_past = any(before[mark] >= len(shared.find(mark)) > 0 for mark in counted)
        before.update(marks[index])
        if is_past:
            continue
        twin = next((at for at in unmatched if _may_be_one(earlier[at], item, marks[index], shared)), None)
        if twin is None:
            continue
        is_placed = any(len(whole.find(mark)) == holders[mark] for mark in marks[index])
        if not is_placed and (later.count(item) > 1 or earlier.count(earlier[twin]) > 1):
            repeats.is_certain = False  # Both stay, since a person can see a repeat but not a gap.
            continue
        unmatched.remove(twin)
        repeats.twins[index] = twin
    return repeats


def has_unplaceable_records(outline: Outline, root: Node) -> bool:
    """Whether a list's records hold only labels, flags and plain numbers. No words then show which is which."""
    for node in subschemas(root):
        items = items_of(node)[1] if "array" in types_of(node) else None
        for record in outline.branches(items) if isinstance(items, dict) else ():
            fields = [one for member in record.get("properties", {}).values() for one in outline.branches(member)]
            if fields and not any(map(_holds_words, fields)):
                return True
    return False


def facts_of(value: Any) -> set[tuple[str, Any]]:
    return {(place, leaf) for place, leaf in pointer.leaves(value) if leaf not in (None, [], {})}


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _holds_words(branch: Node) -> bool:
    is_scalar = set(types_of(branch) or ["any"]) <= {"boolean", "integer", "number", "null"}
    return bool(branch.get(VERBATIM)) or not (is_scalar or values_of(branch))


def _marks(item: Any, whole: Source) -> set[str]:
    """The words of the text that an item holds or, if it has none, its numbers."""
    leaves = [leaf for _, leaf in pointer.leaves(item)]
    quotes = {leaf for leaf in leaves if isinstance(leaf, str) and whole.find(leaf)}
    return quotes or {str(leaf) for leaf in leaves if _is_number(leaf) and whole.find(str(leaf))}


def _may_be_one(earlier: Any, later: Any, marks: set[str], shared: Source) -> bool:
    """Whether the two agree as far as both go, and what they agree on stands in the shared text."""
    if not marks:
        return bool(earlier == later)
    ours = facts_of(earlier)
    theirs = facts_of(later)
    if not (ours <= theirs or theirs <= ours):
        return False
    common = marks & {str(leaf) for _, leaf in ours & theirs}
    return bool(common) and all(shared.find(mark) for mark in common)
