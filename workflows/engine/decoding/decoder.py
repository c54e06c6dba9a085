"""Decoding one request: forced tokens, masks, choices among a field's values, and the scores of what was written."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from workflows.core.records import Usage
from workflows.engine.decoding.enum_scoring import EnumScorer
from workflows.engine.decoding.figure_scoring import FigureScorer
from workflows.engine.decoding.hints import Hints
from workflows.engine.decoding.lookahead import Lookahead, Lookup, scoring
from workflows.engine.decoding.repetition import ListCloser, is_looping
from workflows.engine.decoding.sampler import Sampler
from workflows.engine.decoding.sequence import DeadEndError, Sequence
from workflows.engine.decoding.speculation import Drafter
from workflows.engine.query import Decoding, Probe, Prompt
from workflows.engine.request import Delta, Finish, Reply


@dataclass
class Decoder:
    prompt: Prompt
    sequence: Sequence
    sampler: Sampler
    max_tokens: int
    model: str
    enum_scorer: EnumScorer | None = None
    figure_scorer: FigureScorer | None = None
    hints: Hints = field(default_factory=lambda: Hints({}))
    follows_hints: bool = False
    list_closer: ListCloser | None = None
    source: str = ""
    stop_tokens: list[int] = field(default_factory=list)
    pass_cost: Callable[[], float] = float
    stream_interval: Callable[[], int] = int

    def __post_init__(self) -> None:
        self._ahead = Lookahead(self.prompt)
        self._sent = 0

    def run(self, send: Callable[[Delta], None]) -> Decoding[Reply]:
        closer = self.list_closer
        stream_at = 0
        try:
            while (finish := self._finish()) is None:
                sequence = self.sequence
                if sequence.push_forced():
                    continue
                if len(sequence.tokens) >= stream_at:
                    self._stream(send, closer.settled(sequence) if closer else len(sequence.text))
                    stream_at = len(sequence.tokens) + self.stream_interval()
                yield from self._step()
                if closer:
                    self.sequence = closer.without_surplus(self.sequence)
        except DeadEndError:
            finish = "dead_end"
        yield from self._score_forced()
        if self.figure_scorer:
            self.figure_scorer.rescore(self.sequence)
        self._stream(send, len(self.sequence.text))
        return self._reply(finish)

    def _finish(self) -> Finish | None:
        if len(self.sequence.tokens) + (not self.sequence.is_complete) > self.max_tokens:
            return "length"
        if self.sequence.is_complete:
            return "stop"
        return "repetition" if self.sequence.matcher is not None and is_looping(self.sequence, self.source) else None

    def _step(self) -> Decoding[None]:
        sequence = self.sequence
        self._ahead.forget_before(len(sequence.tokens))
        if self.enum_scorer is not None and (yield from self.enum_scorer.choose(sequence, self._ahead, self._drafts)):
            return
        probe = Probe(len(sequence.tokens), best=self.sampler.width, mask=sequence.mask)
        row = yield from self._ahead.row(sequence.tokens, probe, partial(self._drafts, sequence))
        token = self.sampler.pick(row)
        score = row.scores[token]
        if (quote := sequence.opening_quote_for(token)) is not None:
            row = yield from self._ahead.row(sequence.tokens, Probe(len(sequence.tokens), [quote]))
            token = quote
            score = float(np.logaddexp(score, row.scores[quote]))
        if self.follows_hints:
            place, hinted = self.hints.ahead(sequence)
            if hinted and hinted[0] != token:
                row = yield from self._ahead.row(sequence.tokens, Probe(len(sequence.tokens), hinted[:1]))
                if row.scores[hinted[0]] + self.hints.weight(place) > score:
                    sequence.note_adjustment("follow_tagger", place, score)
                    token = hinted[0]
                    score = row.scores[token]
        if self.figure_scorer:
            self.figure_scorer.note(len(sequence.tokens), token, row)
        if token in self.stop_tokens:
            token = sequence.tokenizer.stop_tokens[0]
        sequence.push(token, score)

    def _drafts(self, sequence: Sequence) -> list[Lookup]:
        if (pass_cost := self.pass_cost()) < 1:
            return []
        lookups = Drafter(self.source, self.hints, self.sampler.width).draft(sequence, pass_cost)
        return [(tokens, probes) for tokens, probes in lookups if len(tokens) <= self.max_tokens]

    def _stream(self, send: Callable[[Delta], None], end: int) -> None:
        if end > self._sent:
            send(Delta(text=self.sequence.text[self._sent : end]))
            self._sent = end

    def _score_forced(self) -> Decoding[None]:
        """Tokens of a value are scored even where the grammar left no choice. Structure is not."""
        sequence, unscored = self.sequence, self.sequence.forced_in_values()
        yield from self._ahead.fetch([scoring(sequence.tokens, unscored)])
        for at in unscored:
            sequence.scores[at] = self._ahead.score(sequence.tokens, at)

    def _reply(self, finish: Finish) -> Reply:
        sequence, size = self.sequence, len(self.prompt.tokens)
        ranges = zip([0, *sequence.ends], sequence.ends, sequence.scores, strict=False)
        return Reply(
            text=sequence.text,
            finish=finish,
            # A token that only begins a character counts towards that character.
            logprobs=[(start, max(end, start + 1), score) for start, end, score in ranges if score is not None],
            adjustments=list(sequence.adjustments),
            usage=Usage(
                prompt_tokens=size,
                completion_tokens=len(sequence.tokens),
                cached_tokens=max(size - self.prompt.computed, 0),
            ),
            model=self.model,
        )
