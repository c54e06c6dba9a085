"""The local engine as a Backend."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial
from typing import Any

from workflows.core.errors import TooLongError, UsageError
from workflows.engine.decoding.decoder import Decoder
from workflows.engine.decoding.enum_scoring import EnumScorer, Scores
from workflows.engine.decoding.field_groups import field_groups, in_groups
from workflows.engine.decoding.figure_scoring import RIVALS, FigureScorer
from workflows.engine.decoding.hints import Hints
from workflows.engine.decoding.json_prefix import PrefixStripper, json_prefix_for
from workflows.engine.decoding.prior_correction import PriorCorrection, has_named_values
from workflows.engine.decoding.repetition import ListCloser
from workflows.engine.decoding.sampler import Sampler
from workflows.engine.decoding.sequence import Sequence
from workflows.engine.decoding.tool_calls import CallDecoder
from workflows.engine.engine import Engine
from workflows.engine.grammar.tools import tool_grammar
from workflows.engine.grammar.values import value_grammar
from workflows.engine.query import Prompt
from workflows.engine.request import Delta, ModelInfo, Reply, Request, Sampling, reply_of
from workflows.engine.tokenizer import ChatTokenizer
from workflows.engine.tool_prompt import shown_tools
from workflows.shape.outline import Outline
from workflows.shape.quoted import ValueSource

_HAN_SAMPLE = "".join(map(chr, range(0x4E00, 0x9FA0, 41)))
_MAX_CHARACTERS_A_TOKEN = 50
_SURVEY_TOKENS = 400


class LocalBackend:
    """One way of using a loaded model. Several, with other limits, can share its engine."""

    def __init__(
        self, engine: Engine, tokenizer: ChatTokenizer, name: str, window: int, max_tokens: int, sampling: Sampling
    ) -> None:
        self.engine, self.tokenizer = engine, tokenizer
        self._prior = PriorCorrection()
        self.stop_tokens: list[int] = []
        """Tokens that end a plain reply, beside the model's own."""
        window = min(window, engine.runner.capacity * 3 // 4)  # The rest is for alternatives and drafts.
        self.model = ModelInfo(
            name=name,
            window=window,
            max_tokens=min(max_tokens, window // 2),
            sampling=sampling,
            constrained=True,
            wide_cost=round(len(tokenizer.encode(_HAN_SAMPLE)) / len(_HAN_SAMPLE), 2),
            tool_format=tokenizer.tool_format.name,
        )

    async def info(self) -> ModelInfo:
        return self.model

    async def stream(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        # Tokenizing and compiling happen off the event loop and off the engine's thread.
        prompt = await asyncio.to_thread(self._prompt, request)
        generate = partial(self._generate, request, prompt, await self._prior_bonuses(request))
        # A learnt model keeps the form of reply that it was trained on.
        groups = [] if self.model.learnt_folder else field_groups(request)
        stream = in_groups(groups, lambda keys: reply_of(generate(keys))) if groups else generate()
        async with aclosing(stream) as items:
            async for item in items:
                yield item

    async def _generate(
        self, request: Request, prompt: list[int], bonuses: Scores, keys: list[str] | None = None
    ) -> AsyncGenerator[Delta | Reply, None]:
        decoder = await asyncio.to_thread(self._decoder, request, prompt, keys)
        if decoder.enum_scorer:
            decoder.enum_scorer.bonuses = bonuses
        async with aclosing(self.engine.run(decoder.run)) as items:
            unframed = PrefixStripper() if json_prefix_for(request) else None
            async for item in items:
                yield unframed(item) if unframed else item

    async def _prior_bonuses(self, request: Request) -> Scores:
        outline = _scored_outline(request) if "correct_prior" in self.model.adjustments else None
        if not (request.baseline and outline and has_named_values(outline)):
            return {}
        prompt = tuple(message.content for message in request.baseline)
        return await self._prior.bonuses(prompt, lambda: self._survey(request))

    async def _survey(self, request: Request) -> Scores:
        """How likely each field's values are with no input."""
        empty = Request(request.baseline or [], request.shape, sampling=Sampling(max_tokens=_SURVEY_TOKENS))
        decoder = await asyncio.to_thread(lambda: self._decoder(empty, self._prompt(empty)))
        assert decoder.enum_scorer is not None
        scores = decoder.enum_scorer.survey = {}
        await reply_of(self.engine.run(decoder.run))
        return scores

    def _decoder(self, request: Request, prompt: list[int], keys: list[str] | None = None) -> Decoder:
        tokens = prompt + self.tokenizer.encode(json_prefix_for(request))
        source = None if request.source is None else self.tokenizer.as_read(request.source)
        grammar = self._grammar(request, source, keys)
        shape, outline = None if request.tools else request.shape, _scored_outline(request)
        figure_scorer = None
        if shape and source and not self.model.learnt_folder:  # A learnt model is calibrated on its own scores.
            figure_scorer = FigureScorer.of(shape, ValueSource(source, request.context))
        follows_result = [message.role for message in request.messages[-1:]] == ["tool"]
        is_agents = request.tools or (follows_result and shape is None)
        sequence, adjustments = (
            Sequence(self.tokenizer, self.tokenizer.matcher(grammar) if grammar else None, shape is not None),
            self.model.adjustments,
        )
        return (partial(CallDecoder, follows_result=follows_result) if is_agents else Decoder)(
            prompt=Prompt(tokens),
            sequence=sequence,
            sampler=Sampler(request.sampling, RIVALS if figure_scorer else 1),
            max_tokens=min(request.sampling.max_tokens or self.model.max_tokens, self.model.window - len(tokens)),
            model=self.model.name,
            enum_scorer=EnumScorer(outline) if outline else None,
            figure_scorer=figure_scorer,
            hints=Hints(request.hints if outline else {}, request.hint_weights),
            follows_hints="follow_tagger" in adjustments,
            list_closer=ListCloser(sequence, shape, source)
            if shape and source and "close_lists" in adjustments
            else None,
            source=source or "".join(message.content for message in request.messages[-1:]),
            stop_tokens=[] if grammar else self.stop_tokens,
            pass_cost=self.engine.pass_cost,
            stream_interval=self.engine.stream_interval,
        )

    def _prompt(self, request: Request) -> list[int]:
        if not request.messages:
            raise UsageError("There are no messages to answer.")
        window = self.model.window
        characters = sum(len(message.content) for message in request.messages)
        if characters > window * _MAX_CHARACTERS_A_TOKEN:
            size = f"{characters:,} characters"
        elif len(tokens := self.tokenizer.encode_chat(request.messages, shown_tools(request))) < window:
            return tokens
        else:
            size = f"{len(tokens):,} tokens"
        raise TooLongError(
            f"The prompt has {size}, but {self.model.name} has room for {window:,} tokens. "
            "Shorten it, or raise context_window or cache_gb in models.yaml."
        )

    def _grammar(self, request: Request, source: str | None, keys: list[str] | None) -> Any:
        if request.tools:
            return tool_grammar(
                request.tools, source, self.tokenizer.special, self.tokenizer.tool_format, request.context
            )
        framed = bool(json_prefix_for(request))
        return request.shape and value_grammar(
            request.shape, source, request.keep, request.reject, framed, request.context, keys
        )


def _scored_outline(request: Request) -> Outline | None:
    """Whole values are compared only where the reply is a value, and is not sampled."""
    return request.shape.outline if request.shape and not request.tools and request.sampling.temperature == 0 else None
