"""Generating JSON: one constrained call, for users' own steps, and the loop that retries until a reply is valid."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

from pydantic import ValidationError

from workflows.core.errors import InputError, ReplyError, UsageError, one_line
from workflows.core.prompts import Prompts, language_of
from workflows.llm.backend import Backend, Message, Reply, Request, Sampling, complete, why_cut
from workflows.llm.registry import LLMLike, backend_for
from workflows.shape.deadline import run_cancellable
from workflows.shape.description import describe
from workflows.shape.kinds import shape_of

T = TypeVar("T")


class RejectedReply(NamedTuple):
    text: str
    error: ReplyError


async def generate(
    prompt: str | Sequence[Mapping[str, str]],
    schema: Any = None,
    *,
    llm: LLMLike = None,
    source: str | None = None,
    context: dict[str, Any] | None = None,
    on_delta: Callable[[str], None] | None = None,
    **sampling: Any,
) -> Reply:
    """Ask once for JSON that fits `schema`. Pass the reply to `parse_extraction`, which validates it.

    `prompt` is a text or a list of {"role", "content"}. Verbatim fields are spans of `source`, by default of the
    user's messages. `context` may hold the "locale" and the date "on" by which its numbers and dates are read.
    `sampling` may hold temperature, top_k, top_p, seed and max_tokens. A cut reply raises ReplyError.
    """
    shape, backend = shape_of(schema), backend_for(llm)
    try:
        turns = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        messages = [Message.model_validate(turn) for turn in turns]
        Sampling(**sampling)
    except ValidationError as error:
        raise UsageError(f"generate() cannot use its arguments: {one_line(error)}") from None
    said = "\n".join(message.content for message in messages if message.role == "user")
    if not said.strip():
        raise InputError("The prompt is empty.")
    own = [messages.pop(0).content] if messages[0].role == "system" else []
    system = Prompts().render("generate", language_of(said), schema=describe(shape))
    request = Request(
        [Message(role="system", content="\n\n".join([*own, system.strip()])), *messages],
        shape=shape,
        source=said if source is None else source,
        context=context or {},
        sampling=Sampling(**(await backend.info()).sampling.model_dump() | sampling),
    )
    return finished(await complete(backend, request, on_delta))


async def generate_with_retries(
    backend: Backend,
    request_for: Callable[[list[RejectedReply]], Request],
    parse: Callable[[Reply], T],
    max_attempts: int,
    on_reply: Callable[[Reply, ReplyError | None], None],
) -> T:
    """What `parse` makes of the first reply that it accepts. If it accepts none, its last ReplyError is raised.

    `request_for` gets the replies rejected so far. `on_reply` gets every reply, with its error if it was rejected.
    """
    rejected: list[RejectedReply] = []
    while True:
        reply = await complete(backend, request_for(rejected))
        try:
            value = await run_cancellable(partial(parse, finished(reply)), len(reply.text))
        except ReplyError as error:
            on_reply(reply, error)
            rejected.append(RejectedReply(reply.text, error))
            if len(rejected) >= max_attempts:
                raise
        else:
            on_reply(reply, None)
            return value


def finished(reply: Reply) -> Reply:
    """`reply`, or a ReplyError if it was cut off."""
    if reply.finish != "stop":
        raise ReplyError(why_cut(reply))
    return reply
