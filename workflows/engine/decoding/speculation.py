"""Guesses at how a reply goes on. One that comes true saves a pass; one that does not has wasted its tokens."""

import heapq
import itertools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from workflows.engine.decoding.continuations import continuations
from workflows.engine.decoding.hints import Hints
from workflows.engine.decoding.lookahead import Lookup
from workflows.engine.decoding.sequence import DeadEndError, Sequence
from workflows.engine.query import Probe

_CONTEXT = 24  # Characters of the reply to look for in the input.
_RECENT = 24  # Values of the reply that later ones are guessed from.
_MOST_GUESSES = 24

Guess = tuple[int, float]
"""A next token, and roughly how often such a guess comes true."""


@dataclass
class Drafter:
    source: str
    hints: Hints
    width: int

    def draft(self, sequence: Sequence, pass_cost: float) -> list[Lookup]:
        """A tree of continuations, likeliest first, for as long as they pay. `pass_cost` is counted in tokens."""
        lookups: list[Lookup] = []
        with suppress(DeadEndError):  # The reply itself may never go that way.
            self._grow(lookups, sequence, pass_cost)
        return _chained(lookups)

    def _grow(self, lookups: list[Lookup], sequence: Sequence, pass_cost: float) -> None:
        """A guess pays if it lowers the cost for each choice that the pass is expected to make."""
        overhead = pass_cost  # With the tokens that guesses are expected to waste.
        choices = 1.0
        order = itertools.count()
        queue = [(-chance, next(order), sequence, token) for token, chance in self._guesses(sequence)]
        heapq.heapify(queue)
        while queue and len(lookups) < _MOST_GUESSES:
            key, _, before, token = heapq.heappop(queue)
            likelihood = -key
            affordable = overhead / choices * likelihood / (1 - likelihood)
            if affordable < 1 or not before.accepts([token]):
                continue
            guess = before.fork()
            guess.push(token)
            while not guess.is_complete and guess.push_forced():
                pass
            added = len(guess.tokens) - len(before.tokens)
            if guess.is_complete or added > affordable:
                continue
            overhead += added * (1 - likelihood)
            choices += likelihood
            lookups.append((guess.tokens, [self._probe(guess)]))
            for following, chance in self._guesses(guess):
                heapq.heappush(queue, (key * chance, next(order), guess, following))

    def _probe(self, guess: Sequence) -> Probe:
        return Probe(len(guess.tokens), best=self.width, mask=guess.mask)

    def _guesses(self, sequence: Sequence) -> list[Guess]:
        if hinted := self.hints.ahead(sequence)[1]:
            return [(hinted[0], 0.85)]
        merged: dict[int, float] = {}
        for token, chance in self._in_json(sequence) if sequence.is_json else self._in_prose(sequence):
            merged[token] = min(merged.get(token, 0.0) + chance, 0.97)
        return list(merged.items())

    def _in_prose(self, sequence: Sequence) -> Iterator[Guess]:
        endings = [ending for size in (_CONTEXT, 8) if len(ending := sequence.text[-size:]) == size]
        return _towards(sequence, sequence.text + self._after(endings), 0.75)

    def _in_json(self, sequence: Sequence) -> Iterator[Guess]:
        text, cursor = sequence.ahead()
        values = [one for _, a, b in sequence.values[-_RECENT:] if (one := text[a:b])[0] not in "[{" or len(one) == 2]
        strings = list(dict.fromkeys(value for value in reversed(values) if value[0] == '"'))
        if cursor.state == "value":
            empty = (sum(value in ("null", "[]") for value in values) + 0.5) / (len(values) + 1)
            yield from _ending(sequence, text, ["null", "[]", "]"], empty)
            yield from _towards(sequence, text + '"', 1 - empty)
            yield from _towards(sequence, text + '["', 1 - empty)
        elif cursor.state == "string":
            before, written = text[: cursor.starts[-1]], text[cursor.starts[-1] :]
            # Small models often write a value again for a later field, most often the last one.
            again = [value for value in strings if value.startswith(written)][:3]
            shares = (0.45, 0.15, 0.08) if written == '"' else (0.85, 0.05, 0.02)
            for value, share in zip(again, shares, strict=False):
                yield from _ending(sequence, before, [value], share)
            if written != '"':
                left = 0.1 if again else 1.0
                following = self._after([written[1:][-_CONTEXT:], written[1:][-8:]])
                # Most values are short, and one that has gone on for long goes on further.
                going_on = (0.5 if len(written) < _CONTEXT else 0.8) if following else 0.0
                yield from _towards(sequence, text + following, left * going_on)
                yield from _ending(sequence, text, ['"'], left * (1 - going_on if following else 0.2))
        elif held := sequence.held_back():
            yield sequence.tokenizer.guide.tokenize_bytes(held)[0], 0.8

    def _after(self, endings: list[str]) -> str:
        """What the input says after the first of `endings` that it holds."""
        for ending in filter(None, endings):
            if (found := self.source.find(ending)) >= 0:
                return self.source[found + len(ending) :][:_CONTEXT]
        return ""


def _towards(sequence: Sequence, text: str, chance: float) -> Iterator[Guess]:
    if rest := sequence.remainder(text):
        yield sequence.tokenizer.guide.tokenize_bytes(rest)[0], chance


def _ending(sequence: Sequence, before: str, values: list[str], chance: float) -> Iterator[Guess]:
    """Towards the first of `values` that the grammar allows, in a spelling that goes on to what follows it."""
    if ways := next(filter(None, (continuations(sequence, before, value) for value in values)), None):
        tokens = dict.fromkeys(way[0] for way in ways)
        yield from ((token, chance / len(tokens)) for token in tokens)


def _chained(lookups: list[Lookup]) -> list[Lookup]:
    """Guesses that follow one another, as one query."""
    chains: list[Lookup] = []
    for tokens, probes in lookups:
        at = next((at for at, (start, _) in enumerate(chains) if tokens[: len(start)] == start), None)
        if at is None:
            chains.append((tokens, probes))
        else:
            chains[at] = tokens, chains[at][1] + probes
    return chains
