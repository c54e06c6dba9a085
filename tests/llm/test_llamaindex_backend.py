import threading

import pytest
from llama_index.core.llms import ChatMessage, ChatResponse, CompletionResponse, CustomLLM, LLMMetadata, MockLLM
from llama_index.core.llms.callbacks import llm_chat_callback

from workflows.core.errors import ModelError
from workflows.llm import ScriptedLLM
from workflows.llm.backend import Message, Reply, Request, ToolSpec, complete
from workflows.llm.llamaindex.backend import LlamaIndexBackend
from workflows.llm.registry import backend_for

HELLO = [Message(role="user", content="hello")]
ORDER = ToolSpec(name="order", description="Find one.", parameters={"type": "object", "properties": {"id": {}}})


def off_the_loop():
    assert threading.current_thread() is not threading.main_thread()


class Blocking(CustomLLM):
    raw: dict | None = None

    @property
    def metadata(self):
        return LLMMetadata(num_output=-1)

    def complete(self, prompt, formatted=False, **kwargs):
        off_the_loop()
        return CompletionResponse(text=prompt, raw=self.raw)

    def stream_complete(self, prompt, formatted=False, **kwargs):
        raise NotImplementedError


class Stubbed(Blocking):
    def stream_complete(self, prompt, formatted=False, **kwargs):
        pass


class FalselyAsync(Blocking):
    @llm_chat_callback()
    async def achat(self, messages, **kwargs):
        return self.chat(messages, **kwargs)


class Async(Blocking):
    @llm_chat_callback()
    async def achat(self, messages, **kwargs):
        return ChatResponse(message=ChatMessage(content=f"async {messages[0].content}"))


class Streaming(Blocking):
    deltas: bool = True

    def stream_complete(self, prompt, formatted=False, **kwargs):
        for text in ("a", "aa", "aab"):
            off_the_loop()
            yield CompletionResponse(text=text, delta=text[-1] if self.deltas else None)


class Broken(Blocking):
    def stream_complete(self, prompt, formatted=False, **kwargs):
        yield CompletionResponse(text="a", delta="a")
        raise ConnectionError("gone\naway")


@pytest.mark.parametrize("kind", [Blocking, Stubbed, FalselyAsync, MockLLM])
async def test_a_blocking_llm_runs_in_a_thread(kind):
    assert "user: hello" in (await complete(backend_for(kind()), Request(HELLO))).text


async def test_an_async_llm_is_awaited():
    assert (await complete(backend_for(Async()), Request(HELLO))).text == "async hello"


@pytest.mark.parametrize("deltas", [True, False])
async def test_streaming(deltas):
    pieces = []
    assert (await complete(backend_for(Streaming(deltas=deltas)), Request(HELLO), pieces.append)).text == "aab"
    assert pieces == ["a", "a", "b"]


async def test_a_failure_names_the_model():
    with pytest.raises(ModelError, match="The model Broken failed: ConnectionError: gone away"):
        await complete(backend_for(Broken()), Request(HELLO))


@pytest.mark.parametrize(
    "raw",
    [
        {"choices": [{"finish_reason": "length"}], "usage": {"prompt_tokens": 7, "completion_tokens": 2}},
        {"stop_reason": "max_tokens", "usage": {"input_tokens": 7, "output_tokens": 2}},
        {"done_reason": "length", "prompt_eval_count": 7, "eval_count": 2},
    ],
)
async def test_a_cut_and_the_usage_are_read_from_raw(raw):
    reply = await complete(backend_for(Blocking(raw=raw)), Request(HELLO))
    assert (reply.finish, reply.usage.prompt_tokens, reply.usage.completion_tokens) == ("length", 7, 2)


async def test_tools_go_into_the_prompt_of_an_llm_without_them():
    assert '"name": "order"' in (await complete(backend_for(Blocking()), Request(HELLO, tools=[ORDER]))).text


async def test_native_function_calling():
    llm = ScriptedLLM(
        ['<tool_call>{"name": "order", "arguments": {"id": 4}}</tool_call>', Reply(text="a", finish="length")]
    )
    backend = LlamaIndexBackend(llm)
    reply = await complete(backend, Request(HELLO, tools=[ORDER]))
    assert [(call.name, call.arguments) for call in reply.calls] == [("order", {"id": 4})]
    assert (llm.requests[0].tools, llm.requests[0].messages) == ([ORDER], HELLO)
    assert (await complete(backend, Request(HELLO))).finish == "length"
