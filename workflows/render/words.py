"""A page's own words. They are written in English and carry their Chinese, which the page's script can show instead."""

import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, Self

from markupsafe import Markup


class Phrase(str):
    chinese: str

    def __new__(cls, english: str, chinese: str) -> Self:
        made = super().__new__(cls, english)
        made.chinese = chinese
        return made

    def __html__(self) -> Markup:
        return Markup('<bdi data-zh="{}">{}</bdi>').format(self.chinese, str(self))

    def attribute(self, name: str) -> Markup:
        return Markup('{0}="{1}" data-zh-{0}="{2}"').format(name, str(self), self.chinese)


def phrase(english: str, /, **values: Any) -> Phrase:
    """`english`, and its line in zh.toml, with the `{name}` fields filled in."""
    in_chinese = {name: getattr(value, "chinese", value) for name, value in values.items()}
    return Phrase(english.format(**values), translations()[english].format(**in_chinese))


def count(number: int, noun: str) -> Phrase:
    english = f"{number:,} {noun}{'' if number == 1 else 's'}"
    return Phrase(english, translations()[f"{{n}} {noun}"].format(n=f"{number:,}"))


def joined(parts: Iterable[str], separator: str = " ") -> Phrase:
    """The parts that are not empty."""
    kept = list(filter(None, parts))
    return Phrase(separator.join(kept), separator.join(getattr(part, "chinese", part) for part in kept))


@cache
def translations() -> dict[str, str]:
    return tomllib.loads((Path(__file__).with_name("templates") / "zh.toml").read_text(encoding="utf-8"))
