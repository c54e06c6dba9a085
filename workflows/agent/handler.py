"""A run's handler that knows whether anybody can see a request for approval."""

from collections.abc import AsyncGenerator, Generator
from typing import Any

from workflows.agent.turn import Turn
from workflows.events import Event
from workflows.handler import WorkflowHandler
from workflows.runs.awaitable import AwaitableOf


class TurnHandler(AwaitableOf[Turn], WorkflowHandler):
    is_watched = False
    """Whether the caller has looked at the events, or has other ways to know what waits."""
    _is_awaited = False

    @property
    def is_attended(self) -> bool:
        """False once the caller waits for the result without having looked at the events."""
        return self.is_watched or not self._is_awaited

    def __await__(self) -> Generator[Any, Any, Turn]:
        self._is_awaited = True
        return WorkflowHandler.__await__(self)

    def stream_events(self, expose_internal: bool = False) -> AsyncGenerator[Event, None]:
        self.is_watched = True
        return super().stream_events(expose_internal)
