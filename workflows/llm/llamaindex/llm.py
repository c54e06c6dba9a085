"""BackendLLM: a Backend as a LlamaIndex LLM. A subclass supplies `backend` and `metadata`."""

from abc import abstractmethod
from collections.abc import AsyncGenerator, Generator, Sequence
from contextlib import aclosing
from typing import Any

from llama_index.core.base.llms.types import (
    ChatMessage,
    ChatResponse,
    ChatResponseAsyncGen,
    ChatResponseGen,
    CompletionResponse,
    CompletionResponseAsyncGen,
    CompletionResponseGen,
    LLMMetadata,
)
from llama_index.core.llms.callbacks import llm_chat_callback, llm_completion_callback
from llama_index.core.llms.function_calling import FunctionCallingLLM
from llama_index.core.llms.llm import ToolSelection
from llama_index.core.prompts import PromptTemplate
from llama_index.core.tools import BaseTool
from llama_index.core.types import Model

from workflows.core.sync import iterate_sync, run_sync
from workflows.llm.backend import Backend, ModelInfo
from workflows.llm.llamaindex import chat
from workflows.llm.llamaindex.messages import calls_in, spec_of


def metadata_of(model: ModelInfo) -> LLMMetadata:
    return LLMMetadata(
        model_name=model.name,
        context_window=model.window,
        num_output=model.max_tokens,
        is_chat_model=True,
        is_function_calling_model=True,
    )


class BackendLLM(FunctionCallingLLM):
    """Every method takes temperature, top_k, top_p, seed, max_tokens (or max_new_tokens) and do_sample.

    A response's `raw` is the backend's Reply, which says whether it was cut.
    """

    @property
    @abstractmethod
    def backend(self) -> Backend: ...

    @llm_chat_callback()
    def chat(self, messages: Sequence[ChatMessage], **kwargs: Any) -> ChatResponse:
        return run_sync(chat.get_response(self.backend, messages, kwargs))

    @llm_chat_callback()
    async def achat(self, messages: Sequence[ChatMessage], **kwargs: Any) -> ChatResponse:
        return await chat.get_response(self.backend, messages, kwargs)

    @llm_chat_callback()
    def stream_chat(self, messages: Sequence[ChatMessage], **kwargs: Any) -> ChatResponseGen:
        return _blocking(chat.stream_responses(self.backend, messages, kwargs))

    @llm_chat_callback()
    async def astream_chat(self, messages: Sequence[ChatMessage], **kwargs: Any) -> ChatResponseAsyncGen:
        return chat.stream_responses(self.backend, messages, kwargs)

    @llm_completion_callback()
    def complete(self, prompt: str, formatted: bool = False, **kwargs: Any) -> CompletionResponse:
        return _completion(run_sync(chat.get_response(self.backend, self._messages_for(prompt, formatted), kwargs)))

    @llm_completion_callback()
    async def acomplete(self, prompt: str, formatted: bool = False, **kwargs: Any) -> CompletionResponse:
        return _completion(await chat.get_response(self.backend, self._messages_for(prompt, formatted), kwargs))

    @llm_completion_callback()
    def stream_complete(self, prompt: str, formatted: bool = False, **kwargs: Any) -> CompletionResponseGen:
        return _blocking(
            _completions(chat.stream_responses(self.backend, self._messages_for(prompt, formatted), kwargs))
        )

    @llm_completion_callback()
    async def astream_complete(self, prompt: str, formatted: bool = False, **kwargs: Any) -> CompletionResponseAsyncGen:
        return _completions(chat.stream_responses(self.backend, self._messages_for(prompt, formatted), kwargs))

    def _messages_for(self, prompt: str, formatted: bool) -> list[ChatMessage]:
        """A prompt is always a user's turn. A formatted one already holds the system prompt."""
        messages = [ChatMessage(role="user", content=prompt)]
        return messages if formatted else self._extend_messages(messages)

    def _prepare_chat_with_tools(
        self,
        tools: Sequence[BaseTool],
        user_msg: str | ChatMessage | None = None,
        chat_history: list[ChatMessage] | None = None,
        verbose: bool = False,
        allow_parallel_tool_calls: bool = False,
        tool_required: bool = False,
        **kwargs: Any,
    ) -> dict[str, Any]:
        messages = list(chat_history or [])
        if user_msg is not None:
            messages.append(ChatMessage(role="user", content=user_msg) if isinstance(user_msg, str) else user_msg)
        return {
            "messages": messages,
            "tools": [spec_of(tool).as_openai() for tool in tools],
            "tool_choice": "required" if tool_required else "auto",
            "parallel_tool_calls": allow_parallel_tool_calls,
            **kwargs,
        }

    def get_tool_calls_from_response(
        self, response: ChatResponse, error_on_no_tool_call: bool = True, **kwargs: Any
    ) -> list[ToolSelection]:
        calls = calls_in(response.message)
        if not calls and error_on_no_tool_call:
            raise ValueError("Expected at least one tool call, but the model made none.")
        return [ToolSelection(tool_id=call.id, tool_name=call.name, tool_kwargs=call.arguments) for call in calls]

    def structured_predict(
        self, output_cls: type[Model], prompt: PromptTemplate, llm_kwargs: dict[str, Any] | None = None, **args: Any
    ) -> Model:
        return run_sync(self.astructured_predict(output_cls, prompt, llm_kwargs, **args))

    async def astructured_predict(
        self, output_cls: type[Model], prompt: PromptTemplate, llm_kwargs: dict[str, Any] | None = None, **args: Any
    ) -> Model:
        messages = self._get_messages(prompt, **args)
        found = chat.stream_objects(self.backend, messages, output_cls, llm_kwargs or {}, previews=False)
        value: Model = [one async for one in found][-1]
        return value

    def _structured_stream_call(
        self, output_cls: type[Model], prompt: PromptTemplate, llm_kwargs: dict[str, Any] | None = None, **args: Any
    ) -> Generator[Any, None, None]:
        messages = self._get_messages(prompt, **args)
        return _blocking(chat.stream_objects(self.backend, messages, output_cls, llm_kwargs or {}, previews=True))

    async def _structured_astream_call(
        self, output_cls: type[Model], prompt: PromptTemplate, llm_kwargs: dict[str, Any] | None = None, **args: Any
    ) -> AsyncGenerator[Any, None]:
        messages = self._get_messages(prompt, **args)
        return chat.stream_objects(self.backend, messages, output_cls, llm_kwargs or {}, previews=True)


def _blocking(items: AsyncGenerator[Any, None]) -> Generator[Any, None, None]:
    yield from iterate_sync(items)


def _completion(response: ChatResponse) -> CompletionResponse:
    return CompletionResponse(
        text=response.message.content or "",
        delta=response.delta,
        raw=response.raw,
        additional_kwargs=response.additional_kwargs,
    )


async def _completions(responses: ChatResponseAsyncGen) -> CompletionResponseAsyncGen:
    async with aclosing(responses):
        async for response in responses:
            yield _completion(response)
