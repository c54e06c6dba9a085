"""Large values that repeat, kept once.

A value's JSON is cut into pages, and a page is named by a digest of everything up to its end. So equal values
share all their pages, and prompts share the pages of their common beginning.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import CTE, ColumnElement, Connection, bindparam, delete, select

from workflows.runs.store.database import chunks, insert
from workflows.runs.store.tables import encode, page_uses, pages

PAGE_CHARACTERS = 1024
_KNOWN = select(pages.c.digest).where(pages.c.digest.in_(bindparam("names", expanding=True)))

Pages = list[dict[str, Any]]


def cut(value: Any) -> Pages:
    """The last page's digest names the whole value."""
    text, so_far, previous = encode(value), hashlib.blake2b(digest_size=16), None
    rows = []
    for start in range(0, len(text), PAGE_CHARACTERS):
        page = text[start : start + PAGE_CHARACTERS]
        so_far.update(page.encode())
        rows.append({"digest": so_far.hexdigest(), "previous": previous, "text": page})
        previous = so_far.hexdigest()
    return rows


def save(connection: Connection, owned: Mapping[str, Sequence[Pages]]) -> None:
    """Keep each owner's values for as long as it has not let them go."""
    by_name = {rows[-1]["digest"]: rows for values in owned.values() for rows in values}
    new: dict[str, dict[str, Any]] = {}
    for names in chunks(by_name):
        unknown = set(names) - set(connection.scalars(_KNOWN, {"names": names}))
        new |= {row["digest"]: row for name in unknown for row in by_name[name]}
    if new:
        connection.execute(insert(connection, pages).on_conflict_do_nothing(), list(new.values()))
    if by_name:
        uses = [{"owner": owner, "digest": rows[-1]["digest"]} for owner, values in owned.items() for rows in values]
        connection.execute(insert(connection, page_uses).on_conflict_do_nothing(), uses)


class PageReader:
    """The values that one owner saved."""

    def __init__(self, connection: Connection, owner: str) -> None:
        used = _reachable(page_uses.c.owner == owner)
        rows = connection.execute(select(pages).where(pages.c.digest.in_(select(used.c.digest))))
        self._pages = {row.digest: row for row in rows}

    def value(self, name: str | None) -> Any:
        texts = []
        while name is not None:
            texts.append(self._pages[name].text)
            name = self._pages[name].previous
        return json.loads("".join(reversed(texts))) if texts else None


def sweep(connection: Connection) -> None:
    """Delete the pages that nothing uses. The transaction must be alone."""
    connection.execute(delete(pages).where(pages.c.digest.in_(select(pages.c.digest).except_(select(_reachable())))))


def _reachable(*owned: ColumnElement[bool]) -> CTE:
    found = select(page_uses.c.digest).where(*owned).cte("found", recursive=True)
    earlier = select(pages.c.previous).join(found, pages.c.digest == found.c.digest)
    return found.union(earlier.where(pages.c.previous.is_not(None)))
