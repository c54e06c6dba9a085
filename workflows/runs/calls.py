"""Model calls as records: those through a Backend, and those that a step makes on a LlamaIndex LLM itself."""

import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from contextvars import ContextVar
from functools import cache
from typing import Any

from llama_index_instrumentation import get_dispatcher
from llama_index_instrumentation.base import BaseEvent
from llama_index_instrumentation.event_handlers import BaseEventHandler

from workflows.core.records import Usage
from workflows.core.trace import MessageRecord, ModelCall
from workflows.llm.backend import Backend, Delta, Message, ModelInfo, Reply, Request
from workflows.runs.plain import error_record, plain
from workflows.runs.scope import ActiveStep, active_steps, notify_listeners, reuse, setting


def call_for(request: Request) -> ModelCall:
    return ModelCall(
        messages=[_message_record(message) for message in request.messages],
        tools=[tool.name for tool in request.tools],
        keep=plain(request.keep),
        reject=plain(request.reject),
        sampling=request.sampling.model_dump(),
    )


def recorded_reply(call: ModelCall) -> Reply:
    fields = call.model_dump(include=set(Reply.model_fields))
    return Reply.model_validate({"text": call.reply, "calls": call.tool_calls, **fields})


def _message_record(message: Message) -> MessageRecord:
    calls = [call.model_dump() for call in message.calls]
    return MessageRecord(role=message.role, content=message.content, calls=calls, call_id=message.call_id)


class _OpenCall:
    """One call in progress, as it stands in each enclosing step."""

    def __init__(self, where: Sequence[ActiveStep], call: ModelCall) -> None:
        self.call, self.is_open = call, True
        self._bare = ModelCall(started_at=time.time(), direct=call.direct, sampling=call.sampling, model=call.model)
        call.started_at = self._bare.started_at
        self._shown = (call if all(active.run.has_text for active in where) else self._bare) if where else None
        for active in where:
            active.step.calls.append(call if active.run.has_text else self._bare)

    def end(self, reply: Reply) -> None:
        self.call.reply, self.call.logprobs, self.call.adjustments = reply.text, reply.logprobs, reply.adjustments
        self.call.tool_calls = [plain(call) for call in reply.calls]
        for call in self._close():
            call.finish, call.usage, call.model = reply.finish, reply.usage, reply.model or call.model
        self._notify()

    def fail(self, error: BaseException, so_far: str = "") -> None:
        if self.is_open:
            self._close()
            self.call.reply = so_far
            if isinstance(error, Exception):
                self.call.error, self._bare.error = error_record(error), error_record(error, text=False)
            self._notify()

    def _notify(self) -> None:
        if self._shown is not None:
            notify_listeners(self._shown)

    def _close(self) -> tuple[ModelCall, ModelCall]:
        self.is_open = False
        self.call.seconds = self._bare.seconds = time.time() - self.call.started_at
        return self.call, self._bare


class RecordingBackend:
    """It asks at each call which step it is in, so a backend that is kept between runs never mixes them."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    async def info(self) -> ModelInfo:
        info = await self._backend.info()
        data = info.model_dump(mode="json")
        for active in active_steps.get():
            if data not in active.run.models:
                active.run.models.append(data)
        return info

    async def stream(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        asked = call_for(request)
        earlier, where = reuse(lambda reusable: reusable.take_call(asked))
        if earlier is not None:
            for active in where:
                if active.run.has_text:
                    active.step.calls.append(earlier.model_copy())
            yield Delta(text=earlier.reply)
            yield recorded_reply(earlier)
            return
        open_call = _OpenCall(where, asked)
        pieces = []
        try:
            async with aclosing(self._backend.stream(request)) as items:
                while True:
                    with setting(active_steps, ()):  # A LlamaIndex LLM below would report the same call again.
                        item = await anext(items, None)
                    if item is None:
                        return
                    if isinstance(item, Reply):
                        open_call.end(item)
                    else:
                        pieces.append(item.text)
                    yield item
        except BaseException as error:
            open_call.fail(error, "".join(pieces))
            raise


_direct: ContextVar[tuple[tuple[str | None, _OpenCall], ...]] = ContextVar("direct_calls", default=())


class DirectCalls(BaseEventHandler):
    """Events are told by name, since importing llama_index.core takes seconds."""

    def handle(self, event: BaseEvent, **kwargs: Any) -> None:
        if not active_steps.get():
            return
        name, fields = event.class_name(), vars(event)
        if name in ("LLMChatStartEvent", "LLMCompletionStartEvent"):
            _start(event.span_id, fields)
        for open_call in (
            open_call for span, open_call in _direct.get() if span == event.span_id and open_call.is_open
        ):
            if name in ("LLMChatEndEvent", "LLMCompletionEndEvent"):
                open_call.end(_reply_of(fields["response"]))
            elif name in ("ExceptionEvent", "SpanDropEvent"):
                open_call.fail(fields.get("exception") or RuntimeError(fields.get("err_str")))


def _start(span: str | None, fields: dict[str, Any]) -> None:
    turns = [(message.role.value, message.content or "") for message in fields.get("messages", [])]
    turns = turns or [("user", fields.get("prompt", ""))]
    still_open = tuple(entry for entry in _direct.get() if entry[1].is_open)
    # Many LLMs answer a chat by open_call their own `complete`, or the other way round.
    if not any(open_call.call.messages[-1].content in turns[-1][1] for _, open_call in still_open):
        model = fields.get("model_dict", {})
        call = ModelCall(
            messages=[MessageRecord(role=role, content=content) for role, content in turns],
            model=str(model.get("model") or model.get("model_name") or model.get("class_name") or ""),
            direct=True,
        )
        _direct.set((*still_open, (span, _OpenCall(active_steps.get(), call))))


def _reply_of(response: Any) -> Reply:
    raw = getattr(response, "raw", None)
    if isinstance(raw, Reply):
        return raw
    text = response.message.content if hasattr(response, "message") else getattr(response, "text", "")
    counts = getattr(response, "additional_kwargs", {})
    usage = Usage(**{name: counts[name] for name in Usage.model_fields if isinstance(counts.get(name), int)})
    return Reply(text=text or "", usage=usage)


@cache
def watch_direct_calls() -> None:
    get_dispatcher().add_event_handler(DirectCalls())
