"""What the model has already said about possible continuations, so that it is asked only for the rest."""

from collections.abc import Callable

from workflows.engine.query import Decoding, Logprobs, Probe, Prompt, Query

Lookup = tuple[list[int], list[Probe]]
"""A reply's tokens, or a guess at them, and what to ask along it."""
Drafts = Callable[[], list[Lookup]]


class Lookahead:
    """Drafts only fetch rows early. They choose nothing, so they cannot change a reply."""

    def __init__(self, prompt: Prompt) -> None:
        self.prompt = prompt
        self._rows: dict[tuple[int, ...], Logprobs] = {}

    def row(self, tokens: list[int], probe: Probe, drafts: Drafts = list) -> Decoding[Logprobs]:
        """What follows all of `tokens`."""
        key = tuple(tokens)
        if not _is_answered(probe, self._rows.get(key)):
            queries = [Query(self.prompt, tokens.copy(), [probe]), *self._unanswered(drafts())]
            self._note(queries, (yield queries))
        return self._rows[key]

    def score(self, tokens: list[int], at: int) -> float | None:
        """The log-probability of `tokens[at]`, if it is known."""
        row = self._rows.get(tuple(tokens[:at]))
        return None if row is None else row.scores.get(tokens[at])

    def fetch(self, lookups: list[Lookup], drafts: Drafts = list) -> Decoding[None]:
        """Drafts ride along only if the model has to be asked anyway."""
        if queries := self._unanswered(lookups):
            queries += self._unanswered(drafts())
            self._note(queries, (yield queries))

    def forget_before(self, length: int) -> None:
        """Keeps a long reply's memory flat."""
        self._rows = {tokens: row for tokens, row in self._rows.items() if len(tokens) >= length}

    def _unanswered(self, lookups: list[Lookup]) -> list[Query]:
        queries = []
        for tokens, probes in lookups:
            if left := [one for one in probes if not _is_answered(one, self._rows.get(tuple(tokens[: one.at])))]:
                queries.append(Query(self.prompt, tokens[: left[-1].at], left))
        return queries

    def _note(self, queries: list[Query], answers: list[list[Logprobs]]) -> None:
        for query, rows in zip(queries, answers, strict=True):
            for probe, row in zip(query.probes, rows, strict=True):
                known = self._rows.setdefault(tuple(query.tail[: probe.at]), row)
                if known is not row:
                    known.scores |= row.scores
                    known.best = row.best or known.best


def _is_answered(probe: Probe, row: Logprobs | None) -> bool:
    return row is not None and bool(row.best or not probe.best) and all(one in row.scores for one in probe.tokens)


def scoring(tokens: list[int], places: range | list[int]) -> Lookup:
    """Asks how likely the tokens at these places are."""
    return tokens, [Probe(at, [tokens[at]]) for at in places]
