"""Which version of each policy is in force on a day, and who may read a version that has no label of its own."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import date
from itertools import combinations

from workflows.ask.index.clause import DocumentVersion


def in_force(editions: Iterable[DocumentVersion], on: date) -> list[DocumentVersion]:
    """Those that have begun, have not expired, and have not been replaced by a later version for the same readers."""
    current = []
    for versions in _by_policy(edition for edition in editions if edition.earliest_start <= on):
        # A version whose date has two readings replaces no other until both have passed.
        certain = [one for one in reversed(versions) if one.start <= on]
        kept = [old for old in versions if not any(_is_later(new, old) and new.shares_readers(old) for new in certain)]
        # Dates and version numbers can contradict each other in a circle.
        current += [one for one in kept or versions if on <= (one.expires or date.max)]
    return current


def unordered(editions: Iterable[DocumentVersion], on: date) -> Iterator[tuple[DocumentVersion, DocumentVersion]]:
    """Each version whose date is missing or unclear, with another that it leaves in force beside it."""
    for versions in _by_policy(in_force(editions, on)):
        for pair in combinations(versions, 2):
            unclear, other = sorted(pair, key=lambda one: (not one.effective_readings, one.is_dated))
            differ = unclear.effective_readings or unclear.is_dated != other.is_dated
            if differ and unclear.shares_readers(other):
                yield unclear, other


def predecessors(editions: Iterable[DocumentVersion]) -> dict[str, list[DocumentVersion]]:
    """For each version with no readers of its own, the latest versions that have some and may have come before it."""
    found = {}
    for versions in _by_policy(editions):
        labelled = [one for one in versions if one.own_limits]
        for edition in versions:
            earlier = [one for one in labelled if not _is_later(one, edition)]
            if earlier and not edition.own_limits:
                latest = [old for old in earlier if not any(_is_later(new, old) for new in reversed(earlier))]
                found[edition.document] = latest or earlier
    return found


def may_read(edition: DocumentVersion, earlier: Sequence[DocumentVersion], roles: Collection[str]) -> bool:
    """A new version whose label was forgotten keeps the readers of the one before it."""
    return edition.allows(roles) and (not earlier or any(one.own_label_allows(roles) for one in earlier))


def _by_policy(editions: Iterable[DocumentVersion]) -> Iterable[list[DocumentVersion]]:
    found: defaultdict[str, list[DocumentVersion]] = defaultdict(list)
    for edition in sorted(editions, key=lambda one: one.start):
        found[edition.policy].append(edition)
    return found.values()


def _is_later(new: DocumentVersion, old: DocumentVersion) -> bool:
    """Dates decide where both have one. A version with no date is not old for that reason."""
    if new.is_dated and old.is_dated:
        if new.earliest_start > old.start:
            return True
        if old.earliest_start > new.start:
            return False
    if new.is_archived != old.is_archived:
        return old.is_archived
    if new.is_dated != old.is_dated and not (new.version and old.version):
        return False
    return _numbers(new) > _numbers(old)


def _numbers(edition: DocumentVersion) -> list[int]:
    return [int(part) for part in re.findall(r"\d{1,9}", edition.version or "")]
