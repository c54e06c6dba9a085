"""A clause, and what is known of the document that it stands in. Both are plain data."""

import re
from collections.abc import Collection, Iterable
from datetime import date
from pathlib import PurePosixPath

from pydantic import BaseModel

DEPARTMENT = "department:"
"""A user's department is a role that begins with this."""
EVERYONE = "*"
ARCHIVE = (
    r"archive[ds]?|old|previous|history|superseded|obsolete|backups?|历史(?:版本)?|[归存]档|旧版本?|已?(?:作废|废止)"
)
"""The words that mark a folder or a file as holding what is out of date."""

_ARCHIVED = re.compile(rf"(?<![a-z])(?:{ARCHIVE})(?![a-z])", re.IGNORECASE)

Limit = list[str]
"""Roles of which a reader needs one."""


class Citation(BaseModel):
    """Where some words stand."""

    document: str
    """The file's path inside the indexed folder."""
    title: str = ""
    number: str = ""
    """As the document writes it, such as 第三十九条 or 4.2. A section that has only a heading has none."""
    headings: list[str] = []
    page: int | None = None
    version: str | None = None
    effective: date | None = None

    @property
    def label(self) -> str:
        """The clause's number, or else its heading."""
        return self.number or (self.headings[-1] if self.headings else "")


def reference_of(citation: Citation) -> str:
    return f"{citation.document} {citation.label}".strip()


class Clause(Citation):
    """A whole article or section. `score`, from 0 to 1, ranks the results of one search."""

    text: str
    domain: str = ""
    page_starts: list[int] = []
    """The offsets in `text` at which each page after `page` begins."""
    score: float = 0.0


class DocumentVersion(BaseModel):
    """One file: a version of a policy, the days on which it holds, and who may read it."""

    document: str
    title: str
    policy: str
    """Files that share this are versions of one policy."""
    domain: str = ""
    version: str | None = None
    effective: date | None = None
    revised: date | None = None
    expires: date | None = None
    """The last day on which it holds."""
    roles: list[str] = []
    departments: list[str] = []
    further_limits: list[Limit] = []
    """Those of narrower labels, which a folder's label cannot lift."""
    file_limits: list[Limit] | None = None
    """Those that were set for this file, and not for its folder. None in an index that did not tell them apart."""
    effective_readings: list[date] = []
    """In place of `effective`, where the date can be read in two ways."""

    @property
    def start(self) -> date:
        """An amended law keeps its first effective date, but its wording is no older than the amendment."""
        return max(self.effective or date.min, self.revised or date.min, *self.effective_readings)

    @property
    def earliest_start(self) -> date:
        if not self.effective_readings:
            return self.start
        return max(min(self.effective_readings), self.revised or date.min)

    @property
    def is_dated(self) -> bool:
        return self.start > date.min

    @property
    def is_archived(self) -> bool:
        """Whether its path says that it is out of date, in a word that is not part of its title."""
        path = str(PurePosixPath(self.document).with_suffix(""))
        titled = "" if self.title == PurePosixPath(path).name else self.title.casefold()
        return any(word.casefold() not in titled for word in _ARCHIVED.findall(path))

    @property
    def own_limits(self) -> list[Limit]:
        return limits_of(self.roles, self.departments) if self.file_limits is None else self.file_limits

    def allows(self, roles: Collection[str]) -> bool:
        """Each limit that is set must be met."""
        return _meets(roles, [*limits_of(self.roles, self.departments), *self.further_limits])

    def own_label_allows(self, roles: Collection[str]) -> bool:
        return _meets(roles, self.own_limits)

    def shares_readers(self, other: "DocumentVersion") -> bool:
        limits = ((self.roles, other.roles), (self.departments, other.departments))
        return all(not mine or not theirs or _overlap(mine, theirs) for mine, theirs in limits)


def limits_of(roles: Iterable[str], departments: Iterable[str]) -> list[Limit]:
    prefixed = [name if name == EVERYONE else DEPARTMENT + name for name in departments]
    return [limit for limit in (list(roles), prefixed) if limit]


def _meets(roles: Collection[str], limits: Iterable[Limit]) -> bool:
    held = _folded(roles) | {EVERYONE}
    return all(_folded(limit) & held for limit in limits)


def _overlap(mine: Limit, theirs: Limit) -> bool:
    return EVERYONE in (*mine, *theirs) or bool(_folded(mine) & _folded(theirs))


def _folded(names: Collection[str]) -> set[str]:
    return {name.strip().casefold() for name in names}
