"""Plain strings, which a model words as it likes: telling prose from a copied value, and "unknown" from a value."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from workflows.core import pointer
from workflows.core.quotes import Source
from workflows.shape.outline import Outline, values_of
from workflows.shape.shape import Shape

_WORD = re.compile(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+")
_HAN = re.compile(r"[\u3400-\u9fff]")
_SENTENCE_END = re.compile(r"(?:\b[a-z]{2,}|\d)[.!?]$|[。！？]$")
_LONGEST_NAME = 3  # In words, of which a Chinese character is half.
_COPIED = 0.9  # A value with this share of its words in the text is a copy, if perhaps a faulty one.

_NULL_WORD = re.compile(
    r"null|none|nil|nan|undefined|n/?a|unknown|unspecified|missing"
    r"|not (?:available|applicable|found|given|known|mentioned|provided|specified|stated)"
    r"(?: in the (?:text|input|document|message))?"
    r"|无|暂无|空|未知|不详|没有|(?:文中)?(?:未|没有)(?:提及|提到|提供|说明|注明|指定|给出)",
    re.IGNORECASE,
)


def is_prose(shape: Shape[Any], place: str, value: Any, text: str) -> bool:
    """Whether a value is a summary or the like, which could be worded in many ways that are all right."""
    if not _is_plain_string(shape, place, value):
        return False
    words = _WORD.findall(value.casefold())
    if len(words) - len(_HAN.findall(value)) / 2 <= _LONGEST_NAME:
        return False
    if _SENTENCE_END.search(value):
        return True
    known = _words_of(text)
    return sum(word in known for word in words) < _COPIED * len(words)


def null_words(shape: Shape[Any], data: Any, source: Source) -> Iterator[str]:
    """The pointers of strings such as "null" and "unknown" that neither the text nor the field's description has."""
    for place, value in pointer.leaves(data):
        word = value.strip(" .。<>[]()") if isinstance(value, str) else ""
        if not _NULL_WORD.fullmatch(word) or not _is_plain_string(shape, place, value):
            continue
        said = f"{source.text}\n{_about(shape.outline, place)}"
        if not re.search(rf"(?<![a-z]){re.escape(word)}(?![a-z])", said, re.IGNORECASE):
            yield place


def _is_plain_string(shape: Shape[Any], place: str, value: Any) -> bool:
    if not isinstance(value, str) or any(shape.quotes(value, place)):
        return False
    return not any(values_of(one) or "format" in one or "pattern" in one for one in shape.outline.at(place))


def _about(outline: Outline, place: str) -> str:
    """A description such as 'or "unknown"' makes that word a value. One that says "or null" does not."""
    about = " ".join(str(one.get(key, "")) for one in outline.at(place) for key in ("description", "default"))
    return re.sub(r"\b(?:null|None)\b", "", about)


@lru_cache(maxsize=4)
def _words_of(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.casefold()))
