"""A second reading: the model scores its own answer again, with the schema's fields and choices in reverse order.

A model can be sure of a value only because of where its field or its choice stands in the prompt. The answer is given,
so the reading takes one pass and decodes nothing.
"""

import copy
import json
from functools import lru_cache
from typing import Any

from workflows.core.errors import FieldError
from workflows.core.pointer import to_json
from workflows.core.prompts import language_of
from workflows.extract.evidence.confidence import leaf_probabilities
from workflows.extract.evidence.doubts import Thresholds
from workflows.extract.job import ExtractionJob
from workflows.extract.prompting.prompt import FewShotPrompt
from workflows.extract.result import Extraction
from workflows.extract.state import Part, Progress
from workflows.llm.backend import Message, Request, complete
from workflows.llm.registry import backend_for
from workflows.shape.description import describe
from workflows.shape.outline import subschemas
from workflows.shape.shape import Shape

LEAST_PROBABILITY = 0.2
"""A value that is less likely than this at the second reading goes to review."""
_SURE = 0.9  # A second reading hardly ever contradicts an answer whose every value is this likely.
_LONGEST_TEXT = 1000  # In tokens. The time of a longer text goes into reading it, so that time would double.
_EXAMPLE_TOKENS = 700


async def second_thoughts(job: ExtractionJob, progress: Progress, result: Extraction[Any]) -> list[FieldError]:
    """The values that a second reading finds unlikely. The model is asked only if the result would otherwise pass."""
    if progress.is_learnt:  # It knows only one order.
        return []
    thresholds = Thresholds(job.min_confidence, progress.learnt_thresholds)
    judged = {at: sure for at, sure in result.confidence.items() if sure is not None and thresholds.is_default(at)}
    if result.needs_review or progress.whole is None or min(judged.values(), default=1.0) >= _SURE:
        return []
    if len(progress.adjustments()) > len(progress.whole.adjustments):  # The text's sums have overruled the model.
        return []
    request = await _request(job, result.text, progress.whole.data)
    if request is None:
        return []
    reply = await complete(backend_for(job.llm), request)
    progress.usage += reply.usage
    return [
        FieldError(place, f"a second reading gives it a confidence of only {probability:.2f}")
        for place, _, probability in leaf_probabilities(reply, request.shape, result.text)
        if place in judged and probability is not None and probability < LEAST_PROBABILITY
    ]


async def _request(job: ExtractionJob, text: str, data: Any) -> Request | None:
    """None where there is no second reading to be had: a server cannot score a given answer, for example."""
    model = await backend_for(job.llm).info()
    shape = _reversed_shape(job.shape)
    if shape is None or not model.constrained or model.count(text) > _LONGEST_TEXT:
        return None
    prompt = await job.prompt(language_of(text), model)
    assert isinstance(prompt, FewShotPrompt)
    system = job.prompts.render(
        "extract", prompt.language, schema=describe(shape), instructions=job.instructions, on=job.on
    )
    *_, question = prompt.messages(text, prompt.tagger.guess(text), Part(start=0, end=len(text)))
    messages = [Message(role="system", content=system.strip()), *_reversed_examples(prompt), question]
    return Request(messages, shape=shape, source=text, context=job.context, keep={"": _reversed(data)})


@lru_cache(maxsize=32)
def _reversed_shape(shape: Shape[Any]) -> Shape[Any] | None:
    """None if it would be the same."""
    schema = copy.deepcopy(shape.json_schema)
    for node in subschemas(schema):
        if "enum" in node:
            node["enum"] = node["enum"][::-1]
    if "properties" in schema:
        schema["properties"] = _reversed(schema["properties"])
    is_same = json.dumps(schema, default=str) == json.dumps(shape.json_schema, default=str)
    return None if is_same else Shape(schema)


def _reversed_examples(prompt: FewShotPrompt) -> list[Message]:
    """The first few of those that every text shares, so that the engine computes them once."""
    turns: list[Message] = []
    tokens = 0
    for question, answer in zip(prompt.prefix[1::2], prompt.prefix[2::2], strict=True):
        tokens += prompt.model.count(question.content) + prompt.model.count(answer.content)
        if turns and tokens > _EXAMPLE_TOKENS:
            break
        turns += [question, Message(role="assistant", content=to_json(_reversed(json.loads(answer.content))))]
    return turns


def _reversed(data: Any) -> Any:
    return dict(reversed(data.items())) if isinstance(data, dict) else data
