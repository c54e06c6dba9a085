"""A clause, and what is known of the document that it stands in. Both are plain data."""

from collections.abc import Collection
from datetime import date

from pydantic import BaseModel

DEPARTMENT = "department:"
"""A user's department is a role that begins with this."""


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

    @property
    def reference(self) -> str:
        return f"{self.document} {self.label}".strip()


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

    @property
    def start(self) -> date:
        """An amended law keeps its first effective date, but its wording is no older than the amendment."""
        return max(self.effective or date.min, self.revised or date.min)

    def allows(self, roles: Collection[str]) -> bool:
        """Each limit that is set must be met."""
        held = _folded(roles)
        limits = (self.roles, [DEPARTMENT + name for name in self.departments])
        return all(not limit or _folded(limit) & held for limit in limits)

    def shares_readers(self, other: "DocumentVersion") -> bool:
        limits = ((self.roles, other.roles), (self.departments, other.departments))
        return all(not mine or not theirs or _folded(mine) & _folded(theirs) for mine, theirs in limits)


def _folded(names: Collection[str]) -> set[str]:
    return {name.strip().casefold() for name in names}
