"""Decoding one request: forced tokens, masks, choices among a field's values, and the scores of what was written."""

from collections.abc import Callable
from dataclasses import dataclass, field

from workflows.core.records import Usage
from workflows.engine.decoding.enum_scoring import Chooser
from workflows.engine.decoding.hints import Hints
from workflows.engine.decoding.lookahead import Lookahead, Want, scoring
from workflows.engine.decoding.repetition import Lists, is_looping
from workflows.engine.decoding.sampler import Sampler
from workflows.engine.decoding.sequence import DeadEndError, Writing
from workflows.engine.decoding.speculation import Drafter
from workflows.engine.query import Asking, Probe, Prompt
from workflows.engine.request import Delta, Finish, Reply


@dataclass
class Decoder:
    prompt: Prompt
    writing: Writing
    sampler: Sampler
    max_tokens: int
    model: str
    chooser: Chooser | None = None
    hints: Hints = field(default_factory=lambda: Hints({}))
    source: str = ""
    stop_tokens: list[int] = field(default_factory=list)
    pass_cost: Callable[[], float] = float

    def __post_init__(self) -> None:
        self._ahead = Lookahead(self.prompt)
        self._lists = Lists(self.writing, self.source)
        self._sent = 0

    def run(self, send: Callable[[Delta], None]) -> Asking[Reply]:
        try:
            while (finish := self._finish()) is None:
                if not self.writing.push_forced():
                    self._stream(send, self._lists.settled(self.writing))
                    yield from self._step()
                    self.writing = self._lists.without_surplus(self.writing)
        except DeadEndError:
            finish = "dead_end"
        yield from self._score_forced()
        self._stream(send, len(self.writing.text))
        return self._reply(finish)

    def _finish(self) -> Finish | None:
        if len(self.writing.tokens) + (not self.writing.is_complete) > self.max_tokens:
            return "length"
        if self.writing.is_complete:
            return "stop"
        return "repetition" if self.writing.matcher is not None and is_looping(self.writing, self.source) else None

    def _step(self) -> Asking[None]:
        writing = self.writing
        self._ahead.forget_before(len(writing.tokens))
        if self.chooser is not None and (yield from self.chooser.choose(writing, self._ahead, self._drafts)):
            return
        probe = Probe(len(writing.tokens), best=self.sampler.width, mask=writing.mask)
        row = yield from self._ahead.row(writing.tokens, probe, lambda: self._drafts(writing))
        token = self.sampler.pick(row)
        hinted, weight = self.hints.weighed(writing)
        if hinted and hinted[0] != token:
            row = yield from self._ahead.row(writing.tokens, Probe(len(writing.tokens), hinted[:1]))
            token = hinted[0] if row.scores[hinted[0]] + weight > row.scores[token] else token
        writing.push(writing.vocabulary.stop_tokens[0] if token in self.stop_tokens else token, row.scores[token])

    def _drafts(self, writing: Writing) -> list[Want]:
        wants = Drafter(self.source, self.hints, self.sampler.width).draft(writing, self.pass_cost())
        return [(tokens, probes) for tokens, probes in wants if len(tokens) <= self.max_tokens]

    def _stream(self, send: Callable[[Delta], None], end: int) -> None:
        if end > self._sent:
            send(Delta(text=self.writing.text[self._sent : end]))
            self._sent = end

    def _score_forced(self) -> Asking[None]:
        """Tokens of a value are scored even where the grammar left no choice. Structure is not."""
        writing, unscored = self.writing, self.writing.forced_in_values()
        yield from self._ahead.fetch([scoring(writing.tokens, unscored)])
        for at in unscored:
            writing.scores[at] = self._ahead.score(writing.tokens, at)

    def _reply(self, finish: Finish) -> Reply:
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
