"""What a bill's lines say about each word: which of them end in an amount, and which amounts add up to a later one."""

import re
from collections.abc import Iterator
from itertools import accumulate

from workflows.llm.taggers.words import Words, look_of

_AMOUNT = re.compile(r"-?\d[\d,.' ]{0,14}[.,]\d\d")
_LONGEST_RUN = 100  # Lines that may add up to a total.
_NEAR = 4  # Amounts above a total, of which two may be its subtotal and its tax.


def row_features(words: Words) -> Iterator[tuple[int, list[str]]]:
    """A stored tagger has a weight for each of these names, so a change here needs a new format version."""
    lines = words.lines
    amounts = [[at for at in line if _AMOUNT.fullmatch(words.words[at])] for line in lines]
    priced = [row for row, some in enumerate(amounts) if some]
    cents = [int(re.sub(r"[^\d-]", "", words.words[amounts[row][-1]])) for row in priced]
    roles = dict(zip(priced, _roles(cents), strict=True))
    has_amount = [False, *map(bool, amounts), False]
    for row, line in enumerate(lines):
        around = f"priced={has_amount[row]:d}{has_amount[row + 1]:d}{has_amount[row + 2]:d}"
        for at in line:
            side = _side(at, amounts[row])
            names = [around, f"side={side}", f"side,look={side},{look_of(words.words[at])}"]
            yield at, [*names, *(f"role={role},{side}" for role in roles.get(row, ()))]


def _side(at: int, amounts: list[int]) -> str:
    if not amounts:
        return "none"
    if at in amounts:
        return "last" if at == amounts[-1] else "inner"
    return "before" if at < amounts[0] else "between" if at < amounts[-1] else "after"


def _roles(cents: list[int]) -> list[set[str]]:
    """For each line's last amount, its part in the sums that the amounts make."""
    roles: list[set[str]] = [set() for _ in cents]
    totals = [0, *accumulate(cents)]
    last_line = None
    for end, amount in enumerate(cents):
        starts = range(max(end - _LONGEST_RUN, 0), end - 1)
        start = next((one for one in starts if amount > 0 and totals[end] - totals[one] == amount), None)
        if start is not None and last_line is None:
            last_line = end - 1
            roles[end].add("sum")
            for at in range(start, end):
                roles[at].add("term")
        for first in range(max(end - _NEAR, 0), end):
            for second in range(first + 1, end):
                if 0 < cents[second] < cents[first] and cents[first] + cents[second] == amount:
                    roles[first].add("base")
                    roles[second].add("charge")
                    roles[end].add("charged")
    largest = cents.index(max(cents)) if cents else 0
    for at, own in enumerate(roles):
        own.add("above" if at < largest else "largest" if cents[at] == cents[largest] else "below")
        if last_line is not None and at > last_line:
            own.add("closing")
    return roles
