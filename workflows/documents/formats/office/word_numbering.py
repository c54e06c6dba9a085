"""Word's automatic numbers, such as 第三条 or 4.2(a). A file stores the rule for them and not the text."""

import re
from typing import Any

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"

_CHINESE = ("chineseCounting", "japaneseCounting", "taiwaneseCounting", "ideographDigital")
_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40, "x": 10, "ix": 9}
_ROMAN |= {"v": 5, "iv": 4, "i": 1}


def setting(owners: list[Any], path: str) -> str | None:
    """The value at `path` in the first of `owners` that has one."""
    found = (owner.find("/".join(W + step for step in path.split("/"))) for owner in owners)
    return next((node.get(f"{W}val") for node in found if node is not None), None)


class Numbering:
    """Counts a document's numbered paragraphs, which must be given in order."""

    def __init__(self, parts: list[Any]) -> None:
        self.lists = {node.get(f"{W}numId"): node for part in parts for node in part.iter(f"{W}num")}
        self.rules = {node.get(f"{W}abstractNumId"): node for part in parts for node in part.iter(f"{W}abstractNum")}
        self.counts: dict[str | None, dict[int, int]] = {}
        self.begun: set[tuple[str | None, int]] = set()

    def next_label(self, list_id: str | None, depth: str | None) -> str:
        if list_id not in self.lists:
            return ""
        level, instance = int(depth or 0), self.lists[list_id]
        rules = self._rules(instance, level)
        counts = self.counts.setdefault(setting([instance], "abstractNumId"), {})
        restart = setting(_at_level(instance, "lvlOverride", level), "startOverride")
        if restart and (list_id, level) not in self.begun:
            counts[level] = int(restart)
        else:
            counts[level] = counts[level] + 1 if level in counts else int(setting(rules, "start") or 1)
        self.begun.add((list_id, level))
        for deeper in [other for other in counts if other > level]:
            del counts[deeper]
        if setting(rules, "numFmt") == "bullet":
            return "-"
        all_decimal = any(rule.find(f"{W}isLgl") is not None for rule in rules)

        def part(match: re.Match[str]) -> str:
            above = self._rules(instance, int(match[1]) - 1)
            count = counts.get(int(match[1]) - 1, int(setting(above, "start") or 1))
            return str(count) if all_decimal else spell(count, setting(above, "numFmt") or "decimal")

        return re.sub(r"%([1-9])", part, setting(rules, "lvlText") or "").strip()

    def _rules(self, instance: Any, level: int) -> list[Any]:
        shared = self.rules.get(setting([instance], "abstractNumId"))
        return _at_level(instance, "lvl", level) + ([] if shared is None else _at_level(shared, "lvl", level))


def _at_level(parent: Any, tag: str, level: int) -> list[Any]:
    return [node for node in parent.iter(W + tag) if node.get(f"{W}ilvl") == str(level)]


def spell(count: int, style: str) -> str:
    if style == "none":
        return ""
    if not 0 < count < 10_000:
        return str(count)
    if style.startswith(_CHINESE):
        places = zip(f"{count:04}", ("千", "百", "十", ""), strict=True)
        text = "".join("零一二三四五六七八九"[int(digit)] + unit * (digit != "0") for digit, unit in places)
        return re.sub("^一十", "十", re.sub("零+", "零", text).strip("零"))
    if style.endswith("Letter"):
        text = chr(ord("a") + (count - 1) % 26) * ((count + 25) // 26)
    elif style.endswith("Roman"):
        text = ""
        for letters, worth in _ROMAN.items():
            times, count = divmod(count, worth)
            text += letters * times
    else:
        text = f"{count:02}" if style == "decimalZero" else str(count)
    return text.upper() if style.startswith("upper") else text
