"""Backend: the one interface between workflows and models, and the types that pass through it."""

from collections.abc import AsyncGenerator, Callable
from typing import Protocol, runtime_checkable

from workflows.engine.request import (
    Delta,
    Finish,
    Message,
    ModelInfo,
    Reply,
    Request,
    Sampling,
    ToolCall,
    ToolSpec,
    reply_of,
    why_cut,
)

__all__ = [
    "Backend",
    "Delta",
    "Finish",
    "Message",
    "ModelInfo",
    "Reply",
    "Request",
    "Sampling",
    "ToolCall",
    "ToolSpec",
    "complete",
    "why_cut",
]


@runtime_checkable
class Backend(Protocol):
    """A model. Making one is cheap: weights load, off the event loop, at the first call of either method."""

    async def info(self) -> ModelInfo: ...

    def stream(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        """Deltas, then one Reply. Closing the stream stops the generation."""
        ...


async def complete(backend: Backend, request: Request, on_delta: Callable[[str], None] | None = None) -> Reply:
    """Read a backend's stream to its Reply."""
    return await reply_of(backend.stream(request), on_delta)
