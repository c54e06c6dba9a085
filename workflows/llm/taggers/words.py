"""A text as the words that a tagger labels, each with the features that describe it."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise
from typing import Any

from workflows.core.quotes import Range, fold_radicals, units
from workflows.llm.taggers.fields import TaggedField
from workflows.shape.quoted import QuoteType, ValueSource, bare_range
from workflows.values import Mention, NumberMention

_SHORT_TEXT = 80  # Words. In a longer text, a word's position and wider surroundings say more about it.
_BEFORE, _AFTER, _AROUND_FIGURE = 6, 3, 24
_DECIMAL = re.compile(r"\d{1,9}\.\d+")


class Words:
    """The words are the units that a quote is made of, so any run of them is a valid quote."""

    def __init__(self, source: ValueSource, fields: Sequence[TaggedField]) -> None:
        self.source, self.text = source, fold_radicals(source.text).encode(errors="replace").decode()
        pieces = units(self.text)
        kept = [(one, end) for one, end in zip(pieces, accumulate(map(len, pieces)), strict=True) if one.strip()]
        self.words, self.ends = [one for one, _ in kept], [end for _, end in kept]
        self.starts = [end - len(one) for one, end in kept]
        self.lower = [word.lower() for word in self.words]
        self.figures: dict[QuoteType, dict[Range, Mention[Any]]] = {
            kind: {self.covering(bare_range(one)): one for one in source.mentions(kind) if kind.readings(one)}
            for kind in dict.fromkeys(field.type for field in fields if field.type.kind != "string")
        }
        """For each type of number or date that a field has, the runs of words that read as one."""

    def __len__(self) -> int:
        return len(self.words)

    def covering(self, characters: Range) -> Range:
        return bisect_right(self.ends, characters[0]), bisect_left(self.starts, characters[1])

    def quote(self, start: int, end: int) -> str:
        return self.source.text[self.starts[start] : self.ends[end - 1]]

    @cached_property
    def gaps(self) -> list[str]:
        """The white space before each word."""
        return [self.text[end:start] for end, start in zip([0, *self.ends], self.starts, strict=False)]

    @cached_property
    def line_starts(self) -> list[int]:
        return [at for at, gap in enumerate(self.gaps) if "\n" in gap or not at]

    @cached_property
    def lines(self) -> list[range]:
        return [range(start, end) for start, end in pairwise([*self.line_starts, len(self)])]

    def features(self, is_page: bool = False) -> list[list[str]]:
        """A stored tagger has a weight for each of these names, so a change here needs a new format version."""
        low, looks = (["^", "^", *some, "$", "$"] for some in (self.lower, map(look_of, self.words)))
        gaps = ["", "", *("n" if "\n" in gap else gap[:1] for gap in self.gaps), "n"]
        found = [
            [
                f"w={low[at]}",
                f"prefix={low[at][:3]}",
                f"suffix={low[at][-3:]}",
                f"w-2={low[at - 2]}",
                f"w-1={low[at - 1]}",
                f"w+1={low[at + 1]}",
                f"w+2={low[at + 2]}",
                *(f"pair{step}={low[at + step]} {low[at + step + 1]}" for step in range(-2, 2)),
                *(f"look{step}={looks[at + step]}" for step in range(-1, 2)),
                f"looks={' '.join(looks[at - 1 : at + 2])}",
                f"gaps={gaps[at]},{gaps[at + 1]}",
            ]
            for at in range(2, len(self) + 2)
        ]
        wider = (self._surroundings(), self._lines(), self._sizes()) if is_page or len(self) > _SHORT_TEXT else ()
        for source in (self._mentions(), *wider):
            for at, names in source:
                found[at] += names
        return found

    def terms(self) -> list[list[str]]:
        """The features by which a word speaks for a choice."""
        stems = ["^", "^", "^", *(word[:5] for word in self.lower), "$", "$"]
        return [
            [
                f"w={word}",
                f"stem={stems[at]}",
                f"pair={stems[at - 1]} {stems[at]}",
                f"next={stems[at]} {stems[at + 1]}",
                *(f"before={stem}" for stem in stems[at - 3 : at]),
                *(f"after={stem}" for stem in stems[at + 1 : at + 3]),
            ]
            for at, word in enumerate(self.lower, 3)
        ]

    @cached_property
    def stems(self) -> list[str]:
        """The start of each word. A Chinese character says little alone, so it is paired with the next."""
        pairs = zip(self.lower, [*self.lower[1:], ""], strict=True)
        return [one + after if look_of(one) == "字" else "0" if one[0].isdigit() else one[:6] for one, after in pairs]

    def _surroundings(self) -> Iterator[tuple[int, list[str]]]:
        counts = Counter(self.lower)
        before, after = ([f"{side}={term}" for term in self.stems] for side in ("before", "after"))
        for at, word in enumerate(self.lower):
            place = [f"at={(at // 8).bit_length()}", f"tenth={10 * at // len(self)}"]
            count = f"count={counts[word].bit_length()} {look_of(self.words[at])}"
            yield at, [*place, count, *before[max(at - _BEFORE, 0) : at], *after[at + 1 : at + 1 + _AFTER]]

    def _lines(self) -> Iterator[tuple[int, list[str]]]:
        """In a form or a receipt, a value's label begins its line or stands on the line above."""
        lines = self.lines
        heads = ["^", "^", *(" ".join(self.stems[line.start : min(line.start + 2, line.stop)]) for line in lines), "$"]
        for row, line in enumerate(lines):
            if len(line) <= 24:
                names = [f"line={row.bit_length()}", *(f"head{step}={heads[row + step]}" for step in range(4))]
                names += [f"last={self.stems[line[-1]]}", f"first={self.stems[line[0]]}"]
                yield from ((at, names) for at in line)

    def _sizes(self) -> Iterator[tuple[int, list[str]]]:
        """A total is among the largest of a text's amounts, and is often written more than once."""
        amounts = {at: float(word) for at, word in enumerate(self.words) if _DECIMAL.fullmatch(word)}
        counts = Counter(amounts.values())
        ranks = {amount: min(rank, 5) for rank, amount in enumerate(sorted(counts, reverse=True))}
        for at, amount in amounts.items():
            rank, count = ranks[amount], min(counts[amount], 4)
            yield at, [f"rank={rank}", f"times={count}", f"rank,times={rank},{count}", f"zero={not amount}"]

    def _mentions(self) -> Iterator[tuple[int, list[str]]]:
        for kind, mentions in self.figures.items():
            for order, ((start, end), mention) in enumerate(mentions.items()):
                names = [f"{kind.kind}={min(order, 3)}"]
                if isinstance(mention, NumberMention):
                    names += [f"unit={' '.join(mention.units).lower()[:4]}"]
                    names += [f"size={mention.readings[0].adjusted() // 2}"]
                near = self.stems[max(start - _AROUND_FIGURE, 0) : end + _AROUND_FIGURE // 2]
                yield from ((at, names) for at in range(start, end))
                yield start, [f"near={term}" for term in dict.fromkeys(near)]


def is_inside_code(text: str, offset: int) -> bool:
    pair = text[max(offset - 1, 0) : offset + 1]
    return len(pair) == 2 and pair.isascii() and pair.isalnum()


@lru_cache(maxsize=2**16)
def look_of(word: str) -> str:
    if word.isdigit():
        return f"9*{min(len(word), 6)}"
    if word[-1].isdigit() or word[0].isdigit():
        return re.sub(r"\d+", "9", word)[:5]
    if word.isupper():
        return f"A*{min(len(word), 4)}"
    return "Aa" if word[0].isupper() else "a" if word[0].islower() else "字" if word.isalpha() else "."
