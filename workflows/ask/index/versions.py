"""Which version of each policy is in force on a day."""

import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import date

from workflows.ask.index.clause import DocumentVersion


def in_force(editions: Iterable[DocumentVersion], on: date) -> list[DocumentVersion]:
    """Those that have begun, have not expired, and have not been replaced by a later version for the same readers."""
    begun: defaultdict[str, list[DocumentVersion]] = defaultdict(list)
    for edition in editions:
        if edition.start <= on:
            begun[edition.policy].append(edition)
    current = []
    for versions in begun.values():
        versions.sort(key=_age, reverse=True)
        newest = _age(versions[0])
        for edition in versions:
            age = _age(edition)
            replaced = age < newest and any(_age(other) > age and other.shares_readers(edition) for other in versions)
            if not replaced and on <= (edition.expires or date.max):
                current.append(edition)
    return current


def _age(edition: DocumentVersion) -> tuple[date, list[int]]:
    return edition.start, [int(part) for part in re.findall(r"\d{1,9}", edition.version or "")]
