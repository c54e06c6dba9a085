"""TaggerBackend: a learnt tagger that answers as a language model would, with JSON and its probabilities."""

import asyncio
import math
import time
from collections.abc import AsyncGenerator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import Protocol

from workflows.core import pointer
from workflows.core.cursor import Cursor
from workflows.core.errors import ModelError
from workflows.core.records import Usage
from workflows.engine.config import ModelConfig
from workflows.engine.learnt import LearntModel
from workflows.engine.threads import release_workers
from workflows.llm.backend import Delta, ModelInfo, Reply, Request
from workflows.llm.taggers.decoding import decode, plain, probabilities
from workflows.llm.taggers.fields import Fields
from workflows.llm.taggers.heads import Prediction
from workflows.llm.taggers.model import TaggerModel
from workflows.llm.taggers.sample import Sample
from workflows.shape.kinds import shape_of
from workflows.shape.quoted import ValueSource

_WINDOW = 200_000  # A tagger has no window. The workflow splits a text by this, which bounds the memory.
_BATCH_CHARACTERS = 50_000
_POLL_SECONDS = 0.005


class Predictor(Protocol):
    fields: Fields

    def predict(self, samples: Sequence[Sample]) -> list[Prediction]: ...


class TaggerBackend:
    """With a `tagger`, that answers in place of the one in the folder, as cross-validation needs."""

    def __init__(self, learnt: LearntModel, config: ModelConfig, tagger: Predictor | None = None) -> None:
        self._tagger = tagger or TaggerModel.load(learnt, config)
        self._outline = shape_of(learnt.manifest.json_schema).outline
        self.model = ModelInfo(
            name=config.source,
            window=_WINDOW,
            max_tokens=config.max_tokens,
            constrained=True,
            learnt_folder=str(learnt.folder),
            learnt_digest=learnt.digest,
            min_confidence=tuple(learnt.manifest.min_confidence.items()),
        )
        self._waiting: SimpleQueue[tuple[Request, Future[Reply]]] = SimpleQueue()
        self._worker = ThreadPoolExecutor(1, "tenon-tagger")
        self._last_count = 0
        self._patient_until = 0.0

    async def info(self) -> ModelInfo:
        return self.model

    async def stream(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        if request.tools:
            raise ModelError(f"{self.model.name} only extracts its own schema. Tools need a language model.")
        future: Future[Reply] = Future()
        self._waiting.put((request, future))
        self._worker.submit(self._answer_waiting)
        reply = await asyncio.wrap_future(future)
        yield Delta(text=reply.text)
        yield reply

    def _answer_waiting(self) -> None:
        """The texts that have come meanwhile go through the encoder together."""
        if self._waiting.empty():  # An earlier call has taken this one's text.
            return
        self._await_company()
        began = time.monotonic()
        batch = []
        size = 0
        while size < _BATCH_CHARACTERS and not self._waiting.empty():
            request, future = self._waiting.get()
            if future.set_running_or_notify_cancel():
                batch.append((request, future))
                size += len(_text_of(request))
        try:
            samples = [self._sample(request) for request, _ in batch]
            for (request, future), sample, found in zip(batch, samples, self._tagger.predict(samples), strict=True):
                future.set_result(self._reply(request, sample, found))
        except Exception as error:
            for _, future in batch:
                if not future.done():
                    future.set_exception(error)
        if self._waiting.empty():
            release_workers()
        ended = time.monotonic()
        self._last_count = len(batch)
        self._patient_until = ended + (ended - began)

    def _await_company(self) -> None:
        """A pass costs much even for one text. After a large batch, its callers will soon send as many again."""
        if 2 * self._waiting.qsize() < self._last_count:
            while self._waiting.qsize() < self._last_count and time.monotonic() < self._patient_until:
                time.sleep(_POLL_SECONDS)

    def _sample(self, request: Request) -> Sample:
        return Sample.of(ValueSource(_text_of(request), request.context), self._tagger.fields, request.document)

    def _reply(self, request: Request, sample: Sample, prediction: Prediction) -> Reply:
        decoded = decode(sample.words, prediction, self._tagger.fields, request.reject)
        text, known = pointer.to_json(self._outline.as_written(plain(decoded))), probabilities(decoded)
        text, cursor = text.encode(errors="backslashreplace").decode(), Cursor()  # For half of a surrogate pair.
        unlearnt = self._tagger.fields.unlearnt
        logprobs = []
        for place, start, end in cursor.feed(text) + cursor.close():
            if text[start] not in "[{" or end == start + 2:
                # A key that the schema's default filled in was left out for want of a value.
                probability = 0.0 if pointer.within_any(pointer.field_of(place), unlearnt) else known.get(place, 1.0)
                logprobs.append((start, end, math.log(max(probability, 1e-9))))
        usage = Usage(prompt_tokens=len(sample.words), completion_tokens=self.model.count(text))
        return Reply(text=text, logprobs=logprobs, usage=usage, model=self.model.name)


def _text_of(request: Request) -> str:
    return request.messages[-1].content if request.source is None else request.source
