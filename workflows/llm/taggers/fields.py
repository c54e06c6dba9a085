"""A schema as a tagger sees it: fields whose words are found in the text, and fields that are chosen from a list."""

from typing import Any, Literal

from pydantic import BaseModel

from workflows.shape.quoted import QuoteType


class TaggedField(BaseModel):
    """A value that stands in the text."""

    place: str
    """A JSON Pointer, with `*` for the items of a list."""
    type: QuoteType
    is_verbatim: bool
    """A reply holds its words. Otherwise it holds the number or the date that they read as."""
    when_missing: Literal["null", "omit", "blank", "guess"] = "null"
    joins_lines: bool = False
    is_one_line: bool = False
    """No value of the many in the examples runs over a line break."""
    is_whole_code: bool = False
    """Hardly any starts or ends between the letters and the digits of a code such as "AB123"."""
    is_shared: bool = False
    """The records of one text often have the same value here, which is written once."""
    repeats: bool = False
    """The list has an item for each time that its words occur."""
    is_never_absent: bool = False
    """Each of the many examples has a value, so a text in which none is found has more likely been misread."""
    is_in_every_row: bool = False
    """Each record is one line of a page, and nearly every record has a value here."""
    odds: float = 1.0
    """The factor on each candidate's odds that cross-validation found best."""

    @property
    def is_list(self) -> bool:
        return self.place.endswith("/*")

    @property
    def records(self) -> str | None:
        """The list of records that the field belongs to."""
        holder, star, _ = self.place.partition("/*/")
        return holder if star else None


class ChoiceField(BaseModel):
    """An enum or a boolean. A list of them is one field for each item that it can hold, with the values None and it."""

    place: str
    values: list[Any]
    omits_null: bool = False
    mix: tuple[float, float] = (0.5, 0.5)
    """The weight of each classifier that cross-validation found best."""


class Fields(BaseModel):
    tagged: list[TaggedField] = []
    choices: list[ChoiceField] = []
    optional_objects: dict[str, Literal["null", "omit"]] = {}
    """What becomes of each nested object when none of its fields has a value."""
    sees_page: bool = False
    """The examples were files with pages, so each word is also described by where it stands."""
    unlearnt: list[str] = []
    """The fields that no example said anything about. Their confidence is 0."""
