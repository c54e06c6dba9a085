"""The schema of what the model writes. It differs from the user's where a number or a date is quoted."""

import copy
import logging
from typing import Any

from workflows.shape.outline import VERBATIM, Node, Outline, Steps, subschemas, types_of
from workflows.shape.quoted import QuoteType

log = logging.getLogger(__name__)

_KEPT = ("title", "description", "$schema", "$id", "$defs", "definitions")


def reply_schema(outline: Outline, node: Node) -> Node:
    """A copy of `node` with a verbatim string in the place of each quoted number and date."""
    copied, steps = copy.deepcopy(node), Steps()
    for marked in [one for one in subschemas(copied) if one.get(VERBATIM)]:
        _as_words(outline, marked, (), steps)
    return copied


def _as_words(outline: Outline, node: Any, above: tuple[str, ...], steps: Steps) -> None:
    if not isinstance(node, dict) or node.get("$ref") in above:
        return
    # Branches are remembered by identity, and `node` is about to change.
    branches = Outline(outline.root).branches(node)
    if not any(_converts(branch) or "array" in types_of(branch) for branch in branches):
        return
    inside = (*above, node.get("$ref", ""))
    options = [one for branch in branches for one in _branch_as_words(outline, branch, inside, steps)]
    kept = {key: node[key] for key in _KEPT if key in node} | (
        {"default": None} if node.get("default", 0) is None else {}
    )
    node.clear()
    node.update((options[0] if len(options) == 1 else {"anyOf": options}) | kept)


def _branch_as_words(outline: Outline, branch: Node, above: tuple[str, ...], steps: Steps) -> list[Node]:
    if _converts(branch):
        others = [{"type": one} for one in types_of(branch) if QuoteType.of(branch, one) is None]
        return [{"type": "string", VERBATIM: True}, *others]
    steps.take(len(above), 10)  # A copy costs that much more than a visit.
    branch = copy.deepcopy(branch)
    for item in (branch.get("items"), *branch.get("prefixItems", ())):
        _as_words(outline, item, above, steps)
    return [branch]


def _converts(branch: Node) -> bool:
    return any(one.kind != "string" for one in QuoteType.all_of(branch))


def warn_of_idle_marks(outline: Outline) -> None:
    for node in subschemas(outline.root):
        branches = outline.branches(node) if node.get(VERBATIM) else []
        kinds = {kind for branch in branches for kind in types_of(branch)} - {"null"}
        if kinds and "array" not in kinds and not any(map(QuoteType.all_of, branches)):
            log.warning(
                '"%s" on a field of type %s is ignored. Only strings, numbers and dates can be quoted.',
                VERBATIM,
                " or ".join(sorted(kinds)),
            )
