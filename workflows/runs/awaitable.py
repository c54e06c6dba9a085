"""The type that awaiting a workflow's handler gives."""

from collections.abc import Awaitable
from typing import TypeVar

T_co = TypeVar("T_co", covariant=True)


class AwaitableOf(Awaitable[T_co]):
    """Put it before WorkflowHandler among a handler's bases. pyright reads the first Awaitable, not `__await__`."""
