"""HTML as tags and text, in one pass. html.parser takes quadratic time over tags that are never closed."""

import re
from collections.abc import Iterator
from html import unescape
from typing import NamedTuple

_MARKUP = re.compile(
    r"""<!--(?:-?>|.*?(?:--!?>|\Z))
    | <(?P<end>/?)(?P<name>[a-zA-Z][^\s/>]*+)
      (?P<attributes>(?:[^>=]++|=\s*+(?:"[^"]*+"|'[^']*+')?+)*+)(?P<closed>>?)
    | <[!?/][^>]*+>?""",
    re.DOTALL | re.VERBOSE,
)
_ATTRIBUTE = re.compile(r"""([^\s/=]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S*+)))?""")
_RAW_TEXT_ENDS = {name: re.compile(rf"</{name}\b|\Z", re.I) for name in ("script", "style", "textarea", "iframe")}


class Tag(NamedTuple):
    name: str
    attributes: dict[str, str] | None
    """None in an end tag."""


def tokens(html: str) -> Iterator[Tag | str]:
    """Comments are left out. XHTML's `<a/>` gives a start tag and an end tag."""
    position = 0
    while (match := _MARKUP.search(html, position)) and (match["closed"] or not match["name"]):
        if position < match.start():
            yield _unescaped(html[position : match.start()])
        position = match.end()
        if not (name := (match["name"] or "").lower()):
            continue
        if not match["end"]:
            found = reversed(_ATTRIBUTE.findall(match["attributes"]))
            yield Tag(name, {key.lower(): _unescaped("".join(value)) for key, *value in found})
        if match["end"] or re.fullmatch(r"""["'\s]?/""", match["attributes"][-2:]):
            yield Tag(name, None)
        elif name in _RAW_TEXT_ENDS and (end := _RAW_TEXT_ENDS[name].search(html, position)):
            yield _unescaped(html[position : end.start()])
            position = end.start()
    yield _unescaped(html[position:])


def _unescaped(text: str) -> str:
    try:
        return unescape(text)
    except ValueError:  # A character's number has thousands of digits.
        return text
