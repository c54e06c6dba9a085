"""Decoding one request: forced tokens, masks, choices among a field's values, and the scores of what was written."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from workflows.core.records import Usage
from workflows.llm.backend import Delta, Reply
from workflows.llm.local.drafts import draft
from workflows.llm.local.lookahead import Lookahead, Want, scoring
from workflows.llm.local.query import Asking, Probe, Prompt
from workflows.llm.local.repeats import is_looping
from workflows.llm.local.sampler import Sampler
from workflows.llm.local.writing import Writing
from workflows.shape.outline import Outline


@dataclass
class Decoder:
    prompt: Prompt
    writing: Writing
    sampler: Sampler
    max_tokens: int
    model: str
    outline: Outline | None = None
    source: str = ""
    stop_tokens: list[int] = field(default_factory=list)
    draft_budget: Callable[[], int] = int

    _items: dict[str, Writing] = field(default_factory=dict)
    """For each open list, the reply just before the token that ended its last item."""
    _sent: int = 0

    def run(self, send: Callable[[Delta], None]) -> Asking[Reply]:
        self._ahead = Lookahead(self.prompt)
        while (finish := self._finish()) is None:
            if not self.writing.push_forced():
                self._stream(send)
                yield from self._step()
        yield from self._score_forced()
        self._stream(send, final=True)
        return self._reply(finish)

    def _finish(self) -> Literal["stop", "length", "repetition"] | None:
        if len(self.writing.tokens) + (not self.writing.is_complete) > self.max_tokens:
            return "length"
        if self.writing.is_complete:
            return "stop"
        return "repetition" if self.writing.matcher is not None and is_looping(self.writing, self.source) else None

    def _step(self) -> Asking[None]:
        writing = self.writing
        probe = Probe(len(writing.tokens), best=self.sampler.width, mask=writing.mask)
        row = yield from self._ahead.row(writing.tokens, probe, self._drafts)
        token = self.sampler.pick(row)
        self._ahead.forget_before(len(writing.tokens))
        writing.push(writing.vocabulary.stop_tokens[0] if token in self.stop_tokens else token, row.scores[token])

    def _drafts(self) -> list[Want]:
        room = self.max_tokens - len(self.writing.tokens)
        return draft(self.writing, self.source, min(self.draft_budget(), room), self.sampler.width)

    def _stream(self, send: Callable[[Delta], None], final: bool = False) -> None:
        if len(self.writing.text) > self._sent:
            send(Delta(text=self.writing.text[self._sent :]))
            self._sent = len(self.writing.text)

    def _score_forced(self) -> Asking[None]:
        """Tokens of a value are scored even where the grammar left no choice. Structure is not."""
        writing = self.writing
        in_value = np.zeros(len(writing.text) + 1, bool)
        for _, start, end in writing.values:
            if writing.text[start] not in "[{" or end - start == 2:
                in_value[start:end] = True
        starts = [0, *writing.ends]
        unscored = [
            at
            for at, score in enumerate(writing.scores)
            if score is None and in_value[starts[at] : max(starts[at + 1], starts[at] + 1)].any()
        ]
        yield from self._ahead.fetch([scoring(writing.tokens, unscored)])
        for at in unscored:
            writing.scores[at] = self._ahead.score(writing.tokens, at)

    def _reply(self, finish: Literal["stop", "length", "repetition"]) -> Reply:
        writing, size = self.writing, len(self.prompt.tokens)
        ranges = zip([0, *writing.ends], writing.ends, writing.scores, strict=False)
        return Reply(
            text=writing.text,
            finish=finish,
            # A token that only begins a character counts towards that character.
            logprobs=[(start, max(end, start + 1), score) for start, end, score in ranges if score is not None],
            usage=Usage(
                prompt_tokens=size,
                completion_tokens=len(writing.tokens),
                cached_tokens=max(size - self.prompt.computed, 0),
            ),
            model=self.model,
        )
