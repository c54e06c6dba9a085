"""Finding a value's strings in the text."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping

from workflows.core.span import Source, Span


def locate(strings: Iterable[tuple[str, str]], text: str, starts: Mapping[str, int]) -> dict[str, Span]:
    """A Span for each (pointer, string) that the text holds. Of several places, the first after its neighbour's.

    `starts` gives, for a long document, where the part that each came from begins.
    """
    source, spans = Source(text), {}
    after, part = 0, 0
    for place, value in strings:
        if not (places := source.find(value)):
            continue
        if (start := starts.get(place, 0)) != part:
            after = part = start
        following = (bisect_left(places, (offset, 0)) for offset in (after, part))
        start, after = places[next((index for index in following if index < len(places)), 0)]
        spans[place] = Span(start, after, text[start:after], ambiguous=len(places) > 1)
    return spans
