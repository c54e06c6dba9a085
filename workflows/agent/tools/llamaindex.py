"""LlamaIndex's tools as ours."""

import inspect
from collections.abc import Callable
from typing import Any

from llama_index.core.tools import AsyncBaseTool, BaseTool, FunctionTool, ToolOutput
from llama_index.core.tools.types import DefaultToolFnSchema

from workflows.agent.tools.errors import ReportedError
from workflows.agent.tools.signature import Signature, model_signature, returns_of
from workflows.core.errors import UsageError


def unwrap(source: BaseTool) -> tuple[Callable[..., Any], Signature, str, str]:
    """The function, signature, name and description of a LlamaIndex tool."""
    metadata = source.metadata
    name = metadata.name or type(source).__name__
    if getattr(source, "requires_context", False):
        raise UsageError(f"The tool {name} takes a workflow's Context, with which it could pass the guards.")
    inner = source.real_fn if isinstance(source, FunctionTool) else None
    checked = model_signature(metadata.fn_schema or DefaultToolFnSchema, name, inner and returns_of(inner, name))
    takes_one_input = metadata.fn_schema in (None, DefaultToolFnSchema)

    def result(output: ToolOutput) -> Any:
        if output.is_error:
            raise output.exception or ReportedError(output.content)
        if inner is None:
            return output.content
        if output.content != str(output.raw_output):  # A callback rewrote it, or it is documents or blocks.
            return output.content
        return checked.plain_result(output.raw_output)

    def start(method: Callable[..., Any], keywords: dict[str, Any]) -> Any:
        return method(keywords["input"]) if takes_one_input else method(**keywords)

    def blocking(**keywords: Any) -> Any:
        return result(start(source, keywords))

    async def awaited(**keywords: Any) -> Any:
        assert isinstance(source, AsyncBaseTool)
        return result(await start(source.acall, keywords))

    # The library runs a sync function in the loop's own pool, where one that hangs would keep the process alive.
    is_async = inspect.iscoroutinefunction(inner) if inner else isinstance(source, AsyncBaseTool)
    signature = Signature(checked.shape, checked.injected, None, checked.keyword_of)
    return awaited if is_async else blocking, signature, name, metadata.description
