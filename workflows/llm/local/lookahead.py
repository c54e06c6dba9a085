"""What the model has already said about possible continuations, so that it is asked only for the rest."""

from collections.abc import Callable, Sequence

from workflows.llm.local.query import Asking, Prompt, Query, Row

Want = tuple[list[int], Sequence[int]]
"""A reply's tokens, and the lengths of it after which the next token's probabilities are wanted."""

_ROWS_AT_ONCE = 128


class Lookahead:
    """Drafts only fetch rows early. They choose nothing, so they cannot change a reply."""

    def __init__(self, prompt: Prompt) -> None:
        self.prompt = prompt
        self._rows: dict[tuple[int, ...], Row] = {}

    def row(self, tokens: list[int], drafts: Callable[[], list[Want]] = list) -> Asking[Row]:
        if tuple(tokens) not in self._rows:
            yield from self.fetch([(tokens, [len(tokens)]), *drafts()])
        return self._rows[tuple(tokens)]

    def scores(self, wants: list[Want], drafts: Callable[[], list[Want]] = list) -> Asking[list[list[float]]]:
        """For each reply, the log-probability of the token that stands at each of its wanted lengths."""
        known: dict[tuple[int, int], float] = {}
        missing = [(index, at) for index, (_, lengths) in enumerate(wants) for at in lengths]
        while True:
            for index, at in missing:
                if (row := self._rows.get(tuple(wants[index][0][:at]))) is not None:
                    known[index, at] = float(row[wants[index][0][at]])
            if not (missing := [one for one in missing if one not in known]):
                return [[known[index, at] for at in lengths] for index, (_, lengths) in enumerate(wants)]
            part: dict[int, list[int]] = {}
            for index, at in missing[:_ROWS_AT_ONCE]:
                part.setdefault(index, []).append(at)
            yield from self.fetch([*((wants[index][0], lengths) for index, lengths in part.items()), *drafts()])

    def fetch(self, wants: list[Want]) -> Asking[None]:
        queries = [Query(self.prompt, tokens[: max(lengths)], list(lengths)) for tokens, lengths in wants if lengths]
        self._rows = {}  # A row is a view that keeps its whole pass's rows in memory.
        answers = yield queries
        for query, rows in zip(queries, answers, strict=True):
            self._rows |= {tuple(query.tail[:at]): row for at, row in zip(query.rows, rows, strict=True)}
