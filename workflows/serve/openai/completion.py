"""One chat completion: ask the model, check its JSON or its calls, and ask again if nothing has been sent yet."""

import uuid
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import Any

from workflows.core.errors import ModelError, ReplyError
from workflows.core.pointer import to_json
from workflows.core.prompts import Prompts
from workflows.core.records import Usage
from workflows.engine.tool_prompt import conversation_language, with_system
from workflows.llm.backend import Backend, Message, ModelInfo, Reply, Request, Sampling
from workflows.llm.generation import finished
from workflows.llm.tool_choice import request_with_tools
from workflows.parse.preview import ReplyBuffer
from workflows.parse.reply import read_reply
from workflows.parse.tool_formats import HERMES, TOOL_FORMATS
from workflows.parse.tool_reply import check_call, read_calls
from workflows.serve.http.errors import ApiError
from workflows.serve.openai.bodies import CompletionBody, refusal
from workflows.serve.openai.logprobs import token_logprobs
from workflows.shape.deadline import run_cancellable
from workflows.shape.description import describe

MAX_ATTEMPTS = 3


class Completion:
    """`send` gets the pieces of a streamed reply's content, which together are the whole of it."""

    def __init__(
        self, body: CompletionBody, backend: Backend, model: ModelInfo, prompts: Prompts, send: Callable[[str], None]
    ) -> None:
        self._body, self._backend, self._model, self._prompts, self._send = body, backend, model, prompts, send
        self._turns, self._shape, self._tools = body.turns(), body.shape(), body.allowed_tools()
        self._source = "\n".join(turn.content for turn in self._turns if turn.role in ("user", "tool"))
        self._language = conversation_language(self._turns)
        self._format = HERMES if body.demands_a_call else TOOL_FORMATS[model.tool_format]
        self._sent = ""
        self.usage = Usage()

    async def choice(self) -> dict[str, Any]:
        """The answer's one choice, in OpenAI's form."""
        reply, content, calls = await self._valid_reply()
        if self._body.logprobs and reply.logprobs is None:
            raise refusal("logprobs", f"The model {self._model.name} gives no probabilities.")
        self._show(content)
        message = {"role": "assistant", "content": content or (None if calls else ""), "refusal": None}
        logprobs = token_logprobs(reply) if content and not calls else []
        return {
            "index": 0,
            "message": message | ({"tool_calls": calls} if calls else {}),
            "logprobs": {"content": logprobs, "refusal": None} if self._body.logprobs else None,
            "finish_reason": "tool_calls" if calls else "stop" if reply.finish == "stop" else "length",
        }

    async def _valid_reply(self) -> tuple[Reply, str, list[dict[str, Any]]]:
        correction: list[Message] = []
        for attempt in range(1, MAX_ATTEMPTS + 1):
            reply = await self._generate(await run_cancellable(partial(self._request, correction)))
            self.usage += reply.usage
            try:
                return reply, *await run_cancellable(partial(self._read, reply), len(reply.text))
            except ReplyError as error:
                if self._sent or attempt == MAX_ATTEMPTS:
                    raise ApiError(422, f"The model gave no valid reply: {error}.") from None
                asking = self._prompts.render("extract_correction", self._language, errors=error.errors)
                said = reply.text or self._format.write((call.name, call.arguments) for call in reply.calls)
                correction = [Message(role="assistant", content=said), Message(role="user", content=asking)]
        raise AssertionError

    def _request(self, correction: list[Message]) -> Request:
        body, turns = self._body, self._turns + correction
        given = body.model_dump(include={"temperature", "top_p", "top_k", "seed"}, exclude_none=True)
        if body.top_p == 0:  # Only the likeliest token is left.
            given |= {"temperature": 0, "top_p": 1}
        limit = min(body.max_completion_tokens or body.max_tokens or self._model.max_tokens, self._model.max_tokens)
        sampling = Sampling(**self._model.sampling.model_dump() | given | {"max_tokens": limit})
        if self._shape is not None and not body.demands_a_call:
            turns = with_system(turns, self._prompts.render("generate", self._language, schema=describe(self._shape)))
        choice = "required" if body.demands_a_call else "auto"
        request = request_with_tools(turns, self._tools, choice, source=self._source, sampling=sampling)
        return request if self._tools else replace(request, shape=self._shape)

    async def _generate(self, request: Request) -> Reply:
        buffer, stops = ReplyBuffer(), self._body.stops
        async with aclosing(self._backend.stream(request)) as stream:
            async for item in stream:
                if (text := item.text if isinstance(item, Reply) else buffer.add(item.text)) is None:
                    continue
                if ends := [at for stop in stops if (at := text.find(stop)) >= 0]:
                    # Leaving the stream stops the model, which then never says what it has spent.
                    prompt = sum(self._model.count(message.content) for message in request.messages)
                    usage = Usage(prompt_tokens=prompt, completion_tokens=self._model.count(text))
                    return Reply(text=text[: min(ends)], usage=item.usage if isinstance(item, Reply) else usage)
                if isinstance(item, Reply):
                    return item
                self._show(self._settled(text))
        raise ModelError("The model's stream ended without a reply.")

    def _settled(self, text: str) -> str:
        """The beginning of the content that nothing still to be written or checked can change."""
        if self._shape is not None:
            # A quote may still be converted, or spelt as the source spells it.
            is_final = self._model.constrained and not (self._tools or self._shape.has_verbatim)
            return text if is_final else ""
        if self._tools:
            return "" if self._body.demands_a_call else self._format.before_markup(text).strip()
        return text[: max(len(text) + 1 - max(map(len, self._body.stops), default=1), 0)]

    def _show(self, content: str) -> None:
        if self._body.stream and len(content) > len(self._sent) and content.startswith(self._sent):
            self._send(content[len(self._sent) :])
            self._sent = content

    def _read(self, reply: Reply) -> tuple[str, list[dict[str, Any]]]:
        """The content and the calls. Raises ReplyError. As with OpenAI, a reply cut at the limit is not checked."""
        text = reply.text
        if reply.finish == "length" or not (self._tools or self._shape):
            return self._settled(text) if self._tools else text, []
        finished(reply)
        if self._tools:
            text, calls = self._calls(reply)
            if calls or self._shape is None:
                return text, calls
            self._tools = []  # The model means to answer. If it has to try again, the schema's grammar applies.
        assert self._shape is not None
        valid, written, repaired = read_reply(text, self._shape, self._source, None)
        return text if valid.value == written and not repaired else to_json(valid.value), []

    def _calls(self, reply: Reply) -> tuple[str, list[dict[str, Any]]]:
        read = read_calls(reply.text, self._format)
        asked = reply.calls or read.calls
        if self._body.demands_a_call and not asked:
            raise ReplyError("The reply must call a tool")
        calls = [check_call(one.name, one.arguments, self._tools, source=self._source) for one in asked]
        return read.text, [
            {
                "id": f"call_{uuid.uuid4().hex[:24]}",
                "type": "function",
                "function": {"name": call.name, "arguments": to_json(call.arguments)},
            }
            for call in (calls[:1] if self._body.parallel_tool_calls is False else calls)
        ]
