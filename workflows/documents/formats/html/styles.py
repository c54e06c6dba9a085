"""The little of CSS that decides what a reader sees: what is hidden, struck out or raised, and how lists count."""

import re
from itertools import combinations
from typing import NamedTuple

from workflows.documents.formats.html.tokens import Tag, tokens
from workflows.documents.formats.typography import Script

_DEFAULTS = {
    **dict.fromkeys(
        "script style template noscript svg iframe datalist rt rp annotation annotation-xml".split(),  # noqa: SIM905
        "display:none",
    ),
    **dict.fromkeys(("s", "strike", "del"), "text-decoration:line-through"),
    **dict.fromkeys(("pre", "textarea"), "white-space:pre"),
    "sup": "vertical-align:super",
    "sub": "vertical-align:sub",
    "ol": "list-style:decimal",
    "ul": "list-style:none",
}
_LIST_TYPES = {"a": "lower-alpha", "A": "upper-alpha", "i": "lower-roman", "I": "upper-roman"}
_LIST_STYLES = {
    **dict.fromkeys(("none", "disc", "circle", "square"), "none"),
    **dict.fromkeys(("cjk-ideographic", "simp-chinese-informal", "trad-chinese-informal"), "chineseCounting"),
    **{f"{case}-{kind}": f"{case}Letter" for case in ("lower", "upper") for kind in ("alpha", "latin")},
    "lower-roman": "lowerRoman",
    "upper-roman": "upperRoman",
    "decimal": "decimal",
    "decimal-leading-zero": "decimalZero",
}
_SHORTHANDS = {"text-decoration-line": "text-decoration", "list-style-type": "list-style"}
_SCRIPTS: dict[str, Script] = {"super": "super", "sub": "sub"}
_ZERO = re.compile(r"0*\.?0+(?:[a-z]+|%)?")
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_SELECTOR_PART = re.compile(r"[.#]?[\w-]+")
_PROPERTY = re.compile(
    "display|visibility|opacity|overflow|(max-)?(height|width)|font-(size|family)|vertical-align|white-space"
    "|text-decoration(-line)?|list-style(-type)?"
)
_MAX_CLASSES = 8


class Style(NamedTuple):
    """An element's children inherit it."""

    removed: bool = False
    """It takes no room, so it is no cell of a table and no item of a list."""
    blanked: bool = False
    invisible: bool = False
    no_size: bool = False
    script: Script | None = None
    preformatted: bool = False
    font: str | None = None
    list_style: str = "none"

    @property
    def is_seen(self) -> bool:
        return not (self.removed or self.blanked or self.invisible or self.no_size)


class StyleSheet:
    """The rules in a page's `<style>` elements that select by one or two of tag, class and id."""

    def __init__(self, html: str) -> None:
        self.rules: dict[frozenset[str], dict[str, tuple[tuple[int, ...], str]]] = {}
        self.count = 0
        applies = False
        for token in tokens(html) if re.search("<style", html, re.IGNORECASE) else ():
            if isinstance(token, str) and applies:
                self._add(token)
            applies = isinstance(token, Tag) and token.name == "style" and _is_for_screens(token.attributes)

    def _add(self, css: str) -> None:
        opened: list[str] = []
        for text, brace in re.findall(r"([^{}]*+)([{}]|\Z)", _COMMENT.sub("", css)):
            if brace == "{":
                opened.append(text.rpartition(";")[2].strip())
            elif opened:
                selectors, declarations = opened.pop(), _declarations(text)
                for selector in selectors.split(","):
                    self._add_rule(selector.strip(), declarations, is_conditional=bool(opened))

    def _add_rule(self, selector: str, declarations: dict[str, str], *, is_conditional: bool) -> None:
        """A rule that cannot be matched here, such as `.open p` or one for some screens, may show but never hide."""
        subject = re.split(r"[\s>+~]", selector)[-1]
        parts = [part if part[0] in ".#" else part.lower() for part in _SELECTOR_PART.findall(subject)]
        if "".join(parts).lower() != subject.lower():
            return
        if is_conditional or subject != selector or len(parts) > 2:
            showing = (("display", "none"), ("visibility", "hidden"), ("opacity", "0"))
            declarations = {name: "initial" for name, hiding in showing if declarations.get(name, hiding) != hiding}
        self.count += 1
        rank = (selector.count("#"), selector.count("."), len(parts), self.count)
        rule = self.rules.setdefault(frozenset(parts[-2:]), {})
        for name, value in declarations.items():
            rule[name] = max(rule.get(name, (rank, value)), (rank, value))

    def declarations_for(self, tag: str, attributes: dict[str, str]) -> dict[str, str]:
        found = _declarations(_DEFAULTS.get(tag, ""))
        if "hidden" in attributes or (tag == "dialog" and "open" not in attributes):
            found["display"] = "none"
        if tag in ("ol", "li") and attributes.get("type") in _LIST_TYPES:
            found["list-style"] = _LIST_TYPES[attributes["type"]]
        if "face" in attributes:
            found["font-family"] = attributes["face"]
        if self.rules:
            classes = attributes.get("class", "").split()[:_MAX_CLASSES]
            names = [tag, f"#{attributes.get('id', '')}", *(f".{name}" for name in classes)]
            rules = (self.rules.get(frozenset(key), {}) for size in (1, 2) for key in combinations(names, size))
            ranked = sorted((rank, name, value) for rule in rules for name, (rank, value) in rule.items())
            found |= {name: value for _, name, value in ranked}
        # A page that starts hidden is shown by its script.
        return {} if tag in ("html", "body") else found | _declarations(attributes.get("style", ""))


def styled(parent: Style, declarations: dict[str, str]) -> Style:
    if not declarations:
        return parent

    def is_zero(*names: str) -> bool:
        return any(_ZERO.fullmatch(declarations.get(name, "")) for name in names)

    get = declarations.get
    is_clipped = get("overflow") == "hidden" and is_zero("max-height", "height", "max-width", "width")
    list_styles = (_LIST_STYLES[word] for word in get("list-style", "").split() if word in _LIST_STYLES)
    return Style(
        removed=parent.removed or get("display") == "none",
        blanked=parent.blanked or is_clipped or is_zero("opacity") or "line-through" in get("text-decoration", ""),
        invisible=get("visibility") in ("hidden", "collapse") if "visibility" in declarations else parent.invisible,
        no_size=is_zero("font-size") if "font-size" in declarations else parent.no_size,
        script=_SCRIPTS.get(get("vertical-align", ""), parent.script),
        preformatted=get("white-space", "pre" if parent.preformatted else "").startswith("pre"),
        font=get("font-family", parent.font or "").partition(",")[0],
        list_style=next(list_styles, parent.list_style),
    )


def _declarations(text: str) -> dict[str, str]:
    pairs = (declaration.partition(":") for declaration in text.lower().split(";"))
    found = {name.strip(): value.partition("!")[0].strip() for name, colon, value in pairs if colon}
    return {_SHORTHANDS.get(name, name): value for name, value in found.items() if _PROPERTY.fullmatch(name)}


def _is_for_screens(attributes: dict[str, str] | None) -> bool:
    return attributes is not None and attributes.get("media", "all").strip().lower() in ("all", "screen", "")
