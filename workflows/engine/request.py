"""What a model is asked, and what it answers. Everything here but a Request's shape is plain data."""

import math
import re
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import AliasChoices, BaseModel, Field

from workflows.core.cursor import Cursor
from workflows.core.errors import ModelError
from workflows.core.records import Adjustment, Usage
from workflows.documents.document import Document
from workflows.shape.shape import Shape

Finish = Literal["stop", "length", "repetition", "dead_end"]


class ToolCall(BaseModel):
    """A call as the model asked for it. `arguments` may be invalid, or a string that is not even JSON."""

    id: str = ""
    name: str
    arguments: Any = {}


class Message(BaseModel):
    """One turn. An assistant's may carry `calls`; a tool's names the `call_id` that it answers."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str = ""
    calls: list[ToolCall] = []
    call_id: str | None = None


class ToolSpec(BaseModel):
    """A tool as the model sees it; `parameters` is a JSON Schema."""

    name: str
    description: str = ""
    parameters: dict[str, Any] = {"type": "object", "properties": {}}

    def as_openai(self) -> dict[str, Any]:
        return {"type": "function", "function": self.model_dump()}


AdjustmentName = Literal["drop_echoes", "correct_prior", "close_lists", "follow_tagger"]
"""The rules that can make a result differ from what the model chose. See docs/extract.md."""


class Sampling(BaseModel, frozen=True, extra="forbid"):
    """Temperature 0 is greedy. Without `max_tokens`, the model's own limit holds."""

    temperature: float = Field(default=0.0, ge=0)
    top_k: int = Field(default=50, ge=0)
    top_p: float = Field(default=0.95, gt=0, le=1)
    seed: int | None = None
    max_tokens: int | None = Field(default=None, gt=0)


@dataclass(frozen=True)
class Request:
    """What to generate. Constraints are hints that a backend follows as far as it can; validation enforces them."""

    messages: list[Message]
    shape: Shape[Any] | None = None
    source: str | None = None
    """The text that verbatim fields, and tools' verbatim arguments, are spans of."""
    context: dict[str, Any] = field(default_factory=dict, kw_only=True)
    """The "locale" and the date "on" by which the source's numbers and dates are read."""
    document: Document | None = field(default=None, kw_only=True)
    """The document whose whole text `source` is. A learnt tagger looks at where its words stand."""
    tools: list[ToolSpec] = field(default_factory=list)
    keep: dict[str, Any] = field(default_factory=dict)
    """JSON Pointer → the value that must stand there."""
    reject: dict[str, list[Any]] = field(default_factory=dict)
    """JSON Pointer → the values that must not."""
    sampling: Sampling = field(default_factory=Sampling)
    hints: dict[str, Any] = field(default_factory=dict)
    """JSON Pointer → a value that is likely to stand there."""
    hint_weights: dict[str, float] = field(default_factory=dict)
    """JSON Pointer → by how much, in log-probability, its hint may overrule the model."""
    baseline: list[Message] | None = None
    """The same prompt with no input in it. What the model prefers there is bias, and is discounted."""


class Delta(BaseModel):
    """The next piece of a reply's text, in whole characters."""

    text: str


class Reply(BaseModel):
    """A whole reply. One that did not finish with "stop" is cut off, and must not be used."""

    text: str
    calls: list[ToolCall] = []
    """Calls that a server returned apart from the text. Any in the text are still to be parsed."""
    finish: Finish = "stop"
    logprobs: list[tuple[int, int, float]] | None = None
    """(start, end, log-probability) over `text`, before any mask. Structure may be left out.

    The local engine scores a quoted number or date against the text's other ones only.
    """
    adjustments: list[Adjustment] = []
    """Where the engine wrote something other than the model's own choice."""
    usage: Usage = Usage()
    model: str = ""

    def __str__(self) -> str:
        return self.text


def why_cut(reply: Reply) -> str:
    if reply.finish == "dead_end":
        cursor = Cursor()
        cursor.feed(reply.text)
        field = cursor.pointer.rstrip("/") if cursor.state in ("value", "string", "word") else ""
        return f"the text holds nothing that {field or 'the next field'} allows; allow null, or loosen its rules"
    if reply.finish == "repetition":
        return "the reply repeated itself without end"
    return "the reply was cut off at the token limit"


_WIDE = re.compile(r"[^\x00-\x7f]")
_PIECE = re.compile(r" ?[A-Z]?[a-z]{1,6}| ?[A-Z]{1,2}| +|[\x00-\x7f]")


class ModelInfo(BaseModel, frozen=True):
    """What prompts are fitted to. It is plain data so that a replay can fit them the same way with no model."""

    name: str
    window: int
    max_tokens: int
    sampling: Sampling = Sampling()
    """The model's configured sampling for a first attempt."""
    constrained: bool = False
    """Whether replies follow a grammar, `keep` and `reject`."""
    wide_cost: float = 1.5
    """Tokens for a Chinese character."""
    learnt_folder: str | None = Field(default=None, validation_alias=AliasChoices("learnt_folder", "adapter"))
    """The folder of a learnt model. Older runs hold this field and the next under their second names."""
    learnt_digest: str | None = Field(default=None, validation_alias=AliasChoices("learnt_digest", "adapter_digest"))
    min_confidence: tuple[tuple[str, float], ...] = ()
    """A learnt model's default thresholds, as the items of a mapping by field name."""
    adjustments: tuple[AdjustmentName, ...] = ()
    tool_format: str = "hermes"
    """The name of the form in which replies hold tool calls. See parse/tool_formats."""

    def count(self, text: str) -> int:
        """A slightly high estimate of the tokens in `text`."""
        return math.ceil(len(_WIDE.findall(text)) * self.wide_cost) + len(_PIECE.findall(text))


async def reply_of(stream: AsyncGenerator[Delta | Reply, None], on_delta: Callable[[str], None] | None = None) -> Reply:
    """Read a stream to its end, and close it."""
    reply = None
    async with aclosing(stream):
        async for item in stream:
            if isinstance(item, Reply):
                reply = item
            elif on_delta is not None:
                on_delta(item.text)
    if reply is None:
        raise ModelError("The model's stream ended without a reply.")
    return reply
