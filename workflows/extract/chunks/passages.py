"""Which passages of a long document are likely to hold each field's value.

Passages are ranked by the words of a field's name and description, and by a naive Bayes model of the passages in which
the examples have that field.
"""

import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from workflows.core import pointer
from workflows.core.quotes import Range
from workflows.extract.evidence.sources import figure_type, places_of
from workflows.extract.labels.example import Example
from workflows.extract.state import OMISSION
from workflows.shape.outline import VERBATIM, Node, Outline, types_of
from workflows.shape.quoted import QuoteType, ValueSource
from workflows.shape.shape import Shape
from workflows.values import NumberMention

_SHORTEST, _LONGEST = 180, 420  # A passage's size, in which a Chinese character counts three times.
_FEWEST_PASSAGES = 8
_EACH_FIELD = 2
_MOST_AMENDMENTS = 24
_TRUSTED_RECALL, _LEAST_EXAMPLES = 0.8, 5
_TRUSTED_LIST_RECALL = 0.95
_SMOOTHING = 2.0  # Examples' worth of the belief that a word is as common in a field's passage as anywhere.

_SENTENCE_END = re.compile(r"[。；！？][”」）]?\s*|(?<=[a-z\d)\"”]{2})[.;!?][\"”)]?\s+(?![a-z])|\n\s*\n")
_TERM = re.compile(r"(?=([\u3400-\u9fff]{2}))|([^\W\d_\u3400-\u9fff]{2,})")
_AMENDING = re.compile(
    r"\b(?:is|are|been|be|hereby)\s+(?:\w+\s+)?(?:amended|replaced|revised|changed|increased|reduced|extended|modified"
    r"|superseded|deleted|corrected)\s+(?:to|by|from|with|as|so|and\s+re)\b(?!\s+(?:the\s+extent|the\s+length|that))"
    r"|(?<!or )(?<!such )\b(?:amendment|addendum|rider)\b\s*(?:no\b|#|\d|[:.\n—-])"
    r"|\b(?:is\s+now|now\s+(?:is|be))\b(?!,?\s+or\b)"
    r"|[变更修改调整正延长缩短增加减少]{2}[为至到]|改为|补充协议\s*[:：\n（(一二三\d]",
    re.IGNORECASE,
)
# Words of a clause that only says how or when something could be changed.
_BOILERPLATE = re.compile(
    r"\b(?:may|can|cannot|unless|except|only|if|until|deemed|unenforceable)\b|不得|未经|非经", re.IGNORECASE
)


@dataclass(frozen=True)
class ChosenPassages:
    likely: list[Range]
    amending: list[Range]
    """Passages that seem to change something said before."""


class _Passages:
    """A document's passages, each as the set of its words, the kinds of figure in it, and its position."""

    def __init__(self, source: ValueSource) -> None:
        self.source, self.ranges = source, list(_ranges(source.text))
        self.terms = [{*_terms(source.text[slice(*one)]), f"#{at.bit_length()}"} for at, one in enumerate(self.ranges)]
        self._ends = [end for _, end in self.ranges]
        for kind in ("date", "number"):
            for mention in source.mentions(QuoteType(kind)):
                units = mention.units if isinstance(mention, NumberMention) else ()
                self.terms[self.index(mention.start)] |= {f"<{kind}>", *(f"<{unit.lower()[:4]}>" for unit in units)}
        self.holding = Counter(term for terms in self.terms for term in terms)

    def index(self, offset: int) -> int:
        return min(bisect_right(self._ends, offset), len(self._ends) - 1)


class _Field:
    """One of the schema's top-level fields."""

    def __init__(self, shape: Shape[Any], name: str, node: Any) -> None:
        outline = shape.outline
        self.branches = [one for one in outline.branches(node) if types_of(one) != ["null"]]
        self.is_list = any("array" in types_of(one) for one in self.branches)
        self.has_list = _has_list(outline, node, set())
        items = outline.at(pointer.join([name, 0]))
        self.is_table = self.is_list and any("object" in types_of(one) for one in items)
        inner = [key for one in (*self.branches, *items) for key in one.get("properties", {})]
        about = [one.get("description", "") for one in (node, *self.branches) if isinstance(one, dict)]
        self.words = set(_terms(" ".join([name, *inner, *about])))
        self.figures = [one for branch in self.branches for one in QuoteType.all_of(branch) if one.kind != "string"]
        self.is_quoted = all(one.get(VERBATIM) for one in self.branches)
        self.seen: Counter[str] = Counter()
        """Of the examples that have this field, how many have each term in its passage."""
        self.examples = 0


class PassageRanker:
    def __init__(self, shape: Shape[Any], examples: Sequence[Example]) -> None:
        self.shape, self._examples = shape, examples
        roots: list[Node] = [one for one in shape.outline.branches(shape.json_schema) if types_of(one) != ["null"]]
        self._nodes: dict[str, Any] = roots[0].get("properties", {}) if len(roots) == 1 else {}
        self.fields = list(self._nodes)

    @property
    def single_fields(self) -> list[str]:
        return [name for name, field in self._learnt[0].items() if not field.is_list]

    def choose(self, source: ValueSource) -> ChosenPassages | None:
        """None where the whole text has to be read: it is short, or the schema has a list that may run through it."""
        passages, fields = _Passages(source), self._learnt[0]
        if len(passages.ranges) < _FEWEST_PASSAGES or not fields or any(map(self._may_lose_items, fields)):
            return None
        amending = self._amending(passages) if self.single_fields else []
        likely = sorted(self._likely(passages, _EACH_FIELD, set(amending)))
        if 2 * (len(likely) + len(amending)) > len(passages.ranges) or len(amending) > _MOST_AMENDMENTS:
            return None
        return ChosenPassages(_merged(passages, likely), _merged(passages, amending))

    def unsettled(self, source: ValueSource, values: list[Any], read: list[Range]) -> list[str]:
        """The fields that the passages left empty, and that the rest of the text may hold."""
        fields, _, recall = self._learnt

        def may_be_elsewhere(name: str, field: _Field) -> bool:
            if recall.get(name, 0.0) >= _TRUSTED_RECALL:
                return False
            unread = (
                mention
                for figure in field.figures
                for mention in source.mentions(figure)
                if figure.readings(mention) and not any(start <= mention.start < end for start, end in read)
            )
            return not (field.is_quoted and field.figures) or any(unread)

        empty = [name for name in fields if all(_is_empty((value or {}).get(name)) for value in values)]
        return [name for name in empty if may_be_elsewhere(name, fields[name])]

    def excerpt(self, example: Example) -> str:
        """A long example as the passages that hold its values, and the likeliest for each field that it lacks."""
        passages = _Passages(ValueSource(example.text, example.context, cuts=True))
        gold = self._gold(passages, example, self._learnt[0], self._learnt[1])
        chosen = {at for some in gold.values() for at, _ in some}
        chosen |= {self._ranked(passages, field)[0] for name, field in self._learnt[0].items() if name not in gold}
        return OMISSION.join(example.text[slice(*one)].strip() for one in _merged(passages, sorted(chosen or {0})))

    def _may_lose_items(self, name: str) -> bool:
        """A list that has some items looks whole. Only examples can show that the passages hold all of them."""
        fields, _, recall = self._learnt
        return fields[name].is_table or (fields[name].has_list and recall.get(name, 0.0) < _TRUSTED_LIST_RECALL)

    def _likely(self, passages: _Passages, count: int, skipped: set[int]) -> set[int]:
        """The opening names the parties and the date of most documents, so it is always read."""
        ranked = ([at for at in self._ranked(passages, one) if at not in skipped] for one in self._learnt[0].values())
        return {0, *(at for some in ranked for at in some[:count])}

    def _ranked(self, passages: _Passages, field: _Field) -> list[int]:
        scores = _scores(passages, field, self._learnt[1])
        return sorted(range(len(scores)), key=lambda at: -scores[at])

    def _amending(self, passages: _Passages) -> list[int]:
        found: set[int] = set()
        text = passages.source.text
        for match in _AMENDING.finditer(text, passages.ranges[0][1]):
            clause = re.split(r"[.;。；]", text[max(match.start() - 60, 0) : match.end()].rstrip("."))[-1]
            if not _BOILERPLATE.search(clause):
                # The new value follows these words, perhaps in the next passage.
                found |= {passages.index(match.start()), passages.index(match.end() + 60)}
        return sorted(found)

    @cached_property
    def _learnt(self) -> tuple[dict[str, _Field], dict[str, float], dict[str, float]]:
        """The fields, each term's share of all passages, and the share of each field's examples that ranking finds."""
        fields = {name: _Field(self.shape, name, node) for name, node in self._nodes.items()}
        documents = [(_Passages(ValueSource(one.text, one.context, cuts=True)), one) for one in self._examples]
        documents = [pair for pair in documents if len(pair[0].ranges) > 1]
        total, holding = sum(len(one.ranges) for one, _ in documents), Counter[str]()
        for passages, _ in documents:
            holding.update(passages.holding)
        shares = {term: count / total for term, count in holding.items() if count > 1}
        golds: list[dict[str, list[tuple[int, set[int]]]]] = []
        for _ in range(2):  # A value can stand in several passages. The second round takes those that the first learnt.
            golds = [self._gold(passages, example, fields, shares) for passages, example in documents]
            for name, field in fields.items():
                found = [
                    _terms_of(one, gold[name]) for (one, _), gold in zip(documents, golds, strict=True) if name in gold
                ]
                field.seen, field.examples = Counter(term for terms in found for term in terms), len(found)
        recall = {}
        for name, field in fields.items():
            if field.examples >= _LEAST_EXAMPLES:
                pairs = [(one, gold[name]) for (one, _), gold in zip(documents, golds, strict=True) if name in gold]
                recall[name] = sum(_is_found(one, some, field, shares) for one, some in pairs) / len(pairs)
        return fields, shares, recall

    def _gold(
        self, passages: _Passages, example: Example, fields: dict[str, _Field], shares: dict[str, float]
    ) -> dict[str, list[tuple[int, set[int]]]]:
        """For each value of each field that an example has: the likeliest passage that holds it, and all that do."""
        found: dict[str, list[tuple[int, set[int]]]] = {}
        expected = example.as_in_text
        for name, field in fields.items():
            scores, root = _scores(passages, field, shares), pointer.child("", name)
            for place, leaf in pointer.leaves(expected.get(name), root):
                places = places_of(leaf, figure_type(self.shape.outline, place, leaf), passages.source)
                if holding := {passages.index(start) for start, _ in places}:
                    found.setdefault(name, []).append((max(sorted(holding), key=scores.__getitem__), holding))
        return found


def _has_list(outline: Outline, node: Any, seen: set[int]) -> bool:
    for branch in outline.branches(node):
        members = branch.get("properties", {})
        if "array" in types_of(branch) or branch.get("additionalProperties"):
            return True
        if members and id(members) not in seen:
            seen.add(id(members))
            if any(_has_list(outline, member, seen) for member in members.values()):
                return True
    return False


def _scores(passages: _Passages, field: _Field, shares: dict[str, float]) -> list[float]:
    count, weights = len(passages.ranges), {}
    for term, holding in passages.holding.items():
        weights[term] = math.log((count + 1) / holding) if term in field.words else 0.0
        if (share := shares.get(term)) and field.seen[term] > 1:
            own = (field.seen[term] + _SMOOTHING * share) / (field.examples + _SMOOTHING)
            weights[term] += 2 * own * math.log(own / share)
    scores = [math.fsum(weights[term] for term in terms) for terms in passages.terms]  # In any order, the same.
    if field.figures:
        fitting = {
            passages.index(one.start)
            for figure in field.figures
            for one in passages.source.mentions(figure)
            if figure.readings(one)
        }
        scores = [score if at in fitting else score - 1000 for at, score in enumerate(scores)]
    return scores


def _is_found(passages: _Passages, gold: list[tuple[int, set[int]]], field: _Field, shares: dict[str, float]) -> bool:
    """Whether an example's values are in its likely passages, when it is left out of what was learnt."""
    own = _terms_of(passages, gold)
    field.seen.subtract(own)
    scores = _scores(passages, field, shares)
    field.seen.update(own)
    chosen = {0, *sorted(range(len(scores)), key=lambda at: -scores[at])[:_EACH_FIELD]}
    return all(chosen & holding for _, holding in gold)


def _terms_of(passages: _Passages, gold: list[tuple[int, set[int]]]) -> set[str]:
    return {term for at, _ in gold for term in passages.terms[at]}


def _terms(text: str) -> Iterator[str]:
    """Pairs of Chinese characters, and the starts of words, so that "governs" meets "governing"."""
    return (pair or word[:6].removesuffix("s") for pair, word in _TERM.findall(text.lower()))


def _ranges(text: str) -> Iterator[Range]:
    """Whole sentences where they are short enough, and otherwise whole lines or words."""
    start = 0
    while start < len(text):
        sample = text[start : start + _LONGEST]
        density = len(sample.encode(errors="replace")) / len(sample)
        low, high = start + int(_SHORTEST / density), start + int(_LONGEST / density)
        if high >= len(text):
            end = len(text)
        elif match := _SENTENCE_END.search(text, low, high):
            end = match.end()
        else:
            end = next((at + 1 for mark in "\n，, " if (at := text.rfind(mark, low, high)) >= 0), high)
        yield start, end
        start = end


def _merged(passages: _Passages, indexes: list[int]) -> list[Range]:
    merged: list[Range] = []
    for start, end in (passages.ranges[at] for at in indexes):
        merged.append((merged.pop()[0] if merged and merged[-1][1] == start else start, end))
    return merged


def _is_empty(value: Any) -> bool:
    return all(leaf in (None, [], {}) for _, leaf in pointer.leaves(value))
