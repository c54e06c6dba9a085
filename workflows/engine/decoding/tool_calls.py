"""Decoding a turn that may call tools: whether a call begins, and when the calls end."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from workflows.engine.decoding.decoder import Decoder
from workflows.engine.decoding.lookahead import scoring
from workflows.engine.decoding.sequence import Sequence
from workflows.engine.query import Decoding, Probe
from workflows.engine.request import Delta

LIKELY_ENOUGH = 0.1
"""A model that knows the tags only from the prompt begins a call where the whole tag has this probability."""

_FIRST_TOKENS = 8


@dataclass
class CallDecoder(Decoder):
    """Token by token, such a model answers in words where it half means to call, and then never stops calling.

    After a call the mask leaves only a newline or the end, so a newline that would have led to words forces a call.
    """

    follows_result: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        tokenizer = self.sequence.tokenizer
        self._opening, self._closing = tokenizer.tool_format.openings[0], tokenizer.tool_format.closing
        knows_tags = tokenizer.has_tool_template or self._opening in tokenizer.special
        self._weighs_tags = self.sampler.is_greedy and not knows_tags
        self._settled: Sequence | None = None  # The reply up to the end of its last new call.

    def _step(self) -> Decoding[None]:
        sequence = self.sequence
        if not sequence.tokens and self._weighs_tags and (yield from self._begin()):
            return
        if not (self._closing and self._ends_call()):
            yield from super()._step()
        elif self._settled is not None and sequence.text[len(self._settled.text) + 1 :] in self._settled.text:
            self.sequence = self._settled  # The same call again would be blocked, and is how a loop begins.
            self._stop()
        else:
            self._settled = sequence.fork()
            if not self._weighs_tags:
                yield from super()._step()
            elif not (yield from self._open(f"\n{self._opening}", math.log(LIKELY_ENOUGH))):
                self._stop()

    def _begin(self) -> Decoding[bool]:
        """After a result, the tag has to beat the likeliest word: a "<" alone may begin a made-up result."""
        if not self.follows_result:
            return (yield from self._open(self._opening, math.log(LIKELY_ENOUGH)))
        sequence = self.sequence
        row = yield from self._ahead.row([], Probe(0, best=_FIRST_TOKENS, mask=sequence.mask))
        word = next((token for token in row.best if b"<" not in sequence.tokenizer.bytes_of(token)), None)
        if word is not None and not (yield from self._open(self._opening, row.scores[word])):
            sequence.push(word, row.scores[word])
        return word is not None

    def _ends_call(self) -> bool:
        """The tag's last bytes are written now, or they could share a token with a newline."""
        sequence = self.sequence
        if sequence.ahead()[0].endswith(self._closing):
            for token in sequence.tokenizer.guide.tokenize_bytes(sequence.held_back()):
                sequence.push(token)
        return (
            sequence.text.endswith(self._closing) and sequence.matcher is not None and sequence.matcher.is_accepting()
        )

    def _open(self, tag: str, least: float) -> Decoding[bool]:
        sequence = self.sequence
        # With the newline after it, so that the tag is split into tokens as the model would write it.
        opening = sequence.tokenizer.encode(f"{tag}\n")
        if sequence.matcher is None or not sequence.accepts(opening):
            return False
        tokens = sequence.tokens + opening
        places = range(len(sequence.tokens), len(tokens))
        yield from self._ahead.fetch([scoring(tokens, places)])
        scores = [self._ahead.score(tokens, at) or 0.0 for at in places]
        if sum(scores[:-1]) < least:  # The newline is left out: some models put none there.
            return False
        for token, score in zip(opening, scores, strict=True):
            sequence.push(token, score)
        return True

    def _stop(self) -> None:
        self.sequence.push(self.sequence.tokenizer.stop_tokens[0])

    def _stream(self, send: Callable[[Delta], None], end: int) -> None:
        """A further call is held back until it is known to be new."""
        is_open = self._settled is not None and self._finish() is None
        super()._stream(send, min(end, len(self._settled.text)) if self._settled and is_open else end)
