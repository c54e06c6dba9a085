"""Word's automatic numbers, such as 第三条 or 4.2(a). A file stores the rule for them and not the text."""

import re

from workflows.documents.formats.office.package import Node
from workflows.documents.formats.typography import bullet, list_number

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"


def setting(owners: list[Node], path: str, attribute: str = "val") -> str | None:
    """The value at `path` in the first of `owners` that has one."""
    found = (owner.find(W + path.replace("/", f"/{W}")) for owner in owners)
    return next((node.get(W + attribute) for node in found if node is not None), None)


class WordNumbering:
    """Counts a document's numbered paragraphs, which must be given in order."""

    def __init__(self, parts: list[Node]) -> None:
        self.lists = {node.get(f"{W}numId"): node for part in parts for node in part.iter(f"{W}num")}
        rules = [node for part in parts for node in part.iter(f"{W}abstractNum")]
        list_styles = {name: node for node in rules if (name := setting([node], "styleLink"))}
        self.rules = {
            node.get(f"{W}abstractNumId"): list_styles.get(setting([node], "numStyleLink") or "", node)
            for node in rules
        }
        self.counts: dict[Node, dict[int, int]] = {}
        self.begun: set[tuple[str | None, int]] = set()

    def next_label(self, list_id: str | None, depth: str | None, style: str | None) -> str:
        """A paragraph that gives no `depth` is at the level that names its `style`."""
        instance = self.lists.get(list_id)
        if instance is None or (shared := self.rules.get(setting([instance], "abstractNumId"))) is None:
            return ""

        def rules(level: int) -> list[Node]:
            return _at_level(instance, "lvl", level) + _at_level(shared, "lvl", level)

        def first(level: int) -> int:
            return int(setting(rules(level), "start") or 1)

        styled = (node.get(f"{W}ilvl") for node in shared.iter(f"{W}lvl") if setting([node], "pStyle") == style)
        level = int(depth or (style and next(styled, None)) or 0)
        counts, own = self.counts.setdefault(shared, {}), rules(level)
        restart = setting(_at_level(instance, "lvlOverride", level), "startOverride")
        if restart and (list_id, level) not in self.begun:
            counts[level] = int(restart)
        else:
            counts[level] = counts[level] + 1 if level in counts else first(level)
        self.begun.add((list_id, level))
        for deeper in [other for other in counts if other > level]:
            if level < int(setting(rules(deeper), "lvlRestart") or deeper):
                del counts[deeper]
        pattern = setting(own, "lvlText") or ""
        if setting(own, "numFmt") == "bullet":
            return bullet(pattern, setting(own, "rPr/rFonts", "ascii"))
        all_decimal = any(rule.find(f"{W}isLgl") is not None for rule in own)

        def number(match: re.Match[str]) -> str:
            above = int(match[1]) - 1
            count = counts.setdefault(above, first(above))
            return str(count) if all_decimal else list_number(count, setting(rules(above), "numFmt") or "decimal")

        return re.sub(r"%([1-9])", number, pattern).strip()


def _at_level(parent: Node, tag: str, level: int) -> list[Node]:
    return [node for node in parent.iter(W + tag) if node.get(f"{W}ilvl") == str(level)]
