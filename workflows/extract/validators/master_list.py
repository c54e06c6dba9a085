"""InMasterList: a name must be one of a list's, such as the suppliers of an accounting system."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from rapidfuzz import fuzz, process

from workflows.core.errors import FieldWarning, InputError, UsageError
from workflows.documents.tables import find_column, read_rows
from workflows.extract.validators.fields import fields_named
from workflows.extract.validators.names import LooseName

_NEAREST = 50
_LEAST_SIMILARITY = 70


class InMasterList:
    """A validator that finds a field's value in a master list, and puts the list's id in its place.

    Case, spacing, punctuation, a missing legal form such as "Ltd", and a misread letter do not matter. A value that
    is null, is not in the list or fits several ids is kept, and the result goes to review.

    Args:
        field: The field's name. "items.description" names that field in each item of a list.
        entries: A table's path, or a mapping from each name to its id. Several names may have the same id.
        name_column: The table's column of names.
        id_column: The table's column of ids.
        replace: With False, the field keeps the document's words, and `id_of` gives their id.
    """

    def __init__(
        self,
        field: str,
        entries: str | os.PathLike[str] | Mapping[str, Any],
        *,
        name_column: str = "name",
        id_column: str = "id",
        replace: bool = True,
    ) -> None:
        self.field = field
        self.replace = replace
        pairs: Iterable[tuple[Any, Any]]
        if isinstance(entries, str | os.PathLike):
            pairs = _read_entries(Path(entries).expanduser(), name_column, id_column)
        elif hasattr(entries, "items"):
            pairs = entries.items()
        else:
            raise UsageError(
                f"A master list is a table's path, or a dict from name to id, not a {type(entries).__name__}."
            )
        self._entries = [(str(name), LooseName.of(str(name)), str(id)) for name, id in pairs]
        if not self._entries:
            raise UsageError(f'The master list for "{field}" is empty.')
        self._outlines = [loose.outline for _, loose, _ in self._entries]

    def id_of(self, name: str | None) -> str | None:
        """The id of a name. None if it is not in the list, or fits several ids."""
        ids = self._matches(name or "")
        return next(iter(ids)) if len(ids) == 1 else None

    def __call__(self, value: Any, text: str) -> None:
        doubts = []
        for field in fields_named(value, self.field):
            if not isinstance(field.value, str | None):
                raise UsageError(f'InMasterList needs a text, and "{self.field}" is a {type(field.value).__name__}.')
            found = self.id_of(field.value)
            if found is None:
                doubts.append((field.pointer, self._why_not(field.value)))
            elif self.replace:
                field.set(found)
        if doubts:
            place, reason = doubts[0]
            others = ", ".join(place for place, _ in doubts[1:])
            raise FieldWarning(place, f"{reason}; nor is there an id for {others}" if others else reason)

    def _matches(self, name: str) -> dict[str, str]:
        """The ids that fit best, each with its name in the list."""
        loose = LooseName.of(name)
        near = [(loose.distance(listed), id, words) for words, listed, id in self._nearest(loose)]
        best = min((distance for distance, _, _ in near if distance is not None), default=None)
        return {id: words for distance, id, words in near if distance is not None and distance == best}

    def _nearest(self, loose: LooseName) -> list[tuple[str, LooseName, str]]:
        found = process.extract(
            loose.outline, self._outlines, scorer=fuzz.ratio, limit=_NEAREST, score_cutoff=_LEAST_SIMILARITY
        )
        return [self._entries[index] for _, _, index in found] if loose.words else []

    def _why_not(self, name: str | None) -> str:
        if name is None:
            return "it is null, so it cannot be found in the master list"
        if matches := self._matches(name):
            fitting = ", ".join(f"{words} ({id})" for id, words in matches.items())
            return f'"{name}" fits several entries of the master list: {fitting}'
        for words, _, id in self._nearest(LooseName.of(name)):
            return f'"{name}" is not in the master list; the nearest is {words} ({id})'
        return f'"{name}" is not in the master list'


def _read_entries(path: Path, name_column: str, id_column: str) -> Iterator[tuple[Any, Any]]:
    try:
        rows = list(read_rows(path, column=name_column, keep_hidden=True))
    except InputError as error:
        raise UsageError(str(error)) from None
    for row in rows:
        if row.error:
            raise UsageError(row.error)
        for keyword, column in (("name_column", name_column), ("id_column", id_column)):
            if find_column(row.cells, column) is None:
                known = ", ".join(row.cells)
                raise UsageError(f'{path} has no column "{column}" (it has: {known}). Name one with {keyword}=.')
        name = row.get(name_column)
        id = row.get(id_column)
        if name in (None, ""):
            continue
        if id in (None, ""):
            raise UsageError(f'{path}, line {row.line}: "{name}" has no id.')
        yield name, id
