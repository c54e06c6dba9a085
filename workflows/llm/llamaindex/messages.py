"""Our messages and tools as LlamaIndex's, and back."""

from typing import Any

from llama_index.core.base.llms.types import ChatMessage, ContentBlock, TextBlock, ThinkingBlock, ToolCallBlock
from llama_index.core.tools import BaseTool

from workflows.core.errors import UsageError
from workflows.llm.backend import Message, ToolCall, ToolSpec

_ROLES = {"developer": "system", "chatbot": "assistant", "model": "assistant", "function": "tool"}
_NOT_TEXT = {"image", "audio", "video", "document"}


def to_chat_message(message: Message) -> ChatMessage:
    blocks: list[ContentBlock] = [TextBlock(text=message.content)] if message.content or not message.calls else []
    for call in message.calls:
        arguments = call.arguments if isinstance(call.arguments, dict | str) else str(call.arguments)
        blocks.append(ToolCallBlock(tool_call_id=call.id, tool_name=call.name, tool_kwargs=arguments))
    extras = {} if message.call_id is None else {"tool_call_id": message.call_id}
    return ChatMessage(role=message.role, blocks=blocks, additional_kwargs=extras)


def from_chat_message(message: ChatMessage) -> Message:
    texts = []
    for block in message.blocks:
        if block.block_type in _NOT_TEXT:
            raise UsageError(f"This model reads only text, but a message holds a block of type {block.block_type}.")
        if not isinstance(block, ThinkingBlock):
            texts += _texts(block)
    return Message.model_validate(
        {
            "role": _ROLES.get(message.role.value, message.role.value),
            "content": "\n".join(texts),
            "calls": calls_in(message),
            "call_id": message.additional_kwargs.get("tool_call_id"),
        }
    )


def _texts(block: Any) -> list[str]:
    if isinstance(block, TextBlock):
        return [block.text]
    return [text for inner in getattr(block, "content", ()) for text in _texts(inner)]


def calls_in(message: ChatMessage) -> list[ToolCall]:
    return [
        ToolCall(id=block.tool_call_id or "", name=block.tool_name, arguments=block.tool_kwargs)
        for block in message.blocks
        if isinstance(block, ToolCallBlock)
    ]


def spec_of(tool: BaseTool | ToolSpec | dict[str, Any]) -> ToolSpec:
    """A dict is in OpenAI's form."""
    if isinstance(tool, ToolSpec):
        return tool
    if isinstance(tool, dict):
        return ToolSpec.model_validate(tool.get("function", tool))
    metadata = tool.metadata
    return ToolSpec(
        name=metadata.get_name(), description=metadata.description, parameters=metadata.get_parameters_dict()
    )
