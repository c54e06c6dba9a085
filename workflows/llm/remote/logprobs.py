"""A server's tokens and their log-probabilities, laid over the characters of its reply."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby

Token = tuple[str, float]
"""Its text is empty where the server could not spell it."""
Range = tuple[int, int, float]

_LONGEST_TOKEN = 16  # In characters, of one that holds part of a character.


def ranges_of(text: str, tokens: list[tuple[bytes, float]]) -> list[Range] | None:
    """(start, end, log-probability). Tokens that share a character become one range. None if they are not `text`'s."""
    decoded = list(_decoded(tokens))
    # The tokens may begin with reasoning that the server took out of the text, and end with a stop token.
    for first in reversed(range(len(decoded))):
        spelling, logprob = decoded[first]
        spelling = spelling if text.startswith(spelling) else spelling.lstrip()
        may_begin = first == 0 or (spelling and text.startswith(spelling))
        if may_begin and (ranges := _aligned(text, [(spelling, logprob), *decoded[first + 1 :]])):
            return ranges
    return None


def _decoded(tokens: list[tuple[bytes, float]]) -> Iterator[Token]:
    """For part of a character, llama.cpp sends its bytes. vLLM and Ollama send U+FFFD, or nothing."""
    pending, total = b"", 0.0
    for spelling, logprob in tokens:
        pending, total = pending + spelling, total + logprob
        with suppress(UnicodeDecodeError):
            text = pending.decode()
            yield "" if "\ufffd" in text else text, total
            pending, total = b"", 0.0


def _aligned(text: str, tokens: list[Token]) -> list[Range] | None:
    """A run of unspelt tokens gets the characters that lie between its neighbours'."""
    ranges: list[Range] = []
    at, room, carried = 0, 0, 0.0
    for is_spelt, group in groupby(tokens, lambda token: bool(token[0])):
        run = list(group)
        if not is_spelt:
            room, carried = len(run) * _LONGEST_TOKEN, sum(logprob for _, logprob in run)
            continue
        spelt = "".join(spelling for spelling, _ in run)
        places = (place for place in range(at, at + room + 1) if spelt.startswith(text[place : place + len(spelt)]))
        if (start := next(places, None)) is None:
            return None
        if start > at:
            ranges.append((at, start, carried))
            at, carried = start, 0.0
        for spelling, logprob in run:
            if at < len(text):
                ranges.append((at, at := min(at + len(spelling), len(text)), carried + logprob))
                carried = 0.0
        room = 0
    if len(text) - at > room:
        return None
    return [*ranges, (at, len(text), carried)] if at < len(text) else ranges
