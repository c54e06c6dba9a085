"""/mcp: MCP's streamable HTTP, with no sessions, so that any replica can answer any request."""

import asyncio
from dataclasses import dataclass
from importlib import import_module

from starlette.types import Receive, Scope, Send

from workflows.agent.user import User
from workflows.core.errors import MissingExtraError
from workflows.serve.http.errors import ApiError
from workflows.serve.service import Service
from workflows.serve.settings import MAX_BODY_BYTES
from workflows.serve.tasks.task import Task, TaskOutcome


@dataclass
class MCPEndpoint:
    """The middleware has checked the host, the origin, the key and the rate."""

    service: Service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await asyncio.to_thread(import_module, "mcp.server")  # The first time, it would hold up other requests.
        except ImportError:
            raise ApiError(501, str(MissingExtraError("Serving MCP", "mcp"))) from None
        from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

        from workflows.serve.mcp.tools import mcp_server

        server = mcp_server(self.service, _HttpCaller(self.service, scope["user"]))
        manager = StreamableHTTPSessionManager(server, stateless=True, max_request_body_size=MAX_BODY_BYTES)
        async with manager.run():
            await manager.handle_request(scope, receive, send)


@dataclass
class _HttpCaller:
    service: Service
    identified: User

    async def user(self) -> User:
        self.service.admission.require_ready()
        return self.identified

    async def outcome_of(self, task: Task) -> TaskOutcome:
        return await self.service.admission.run(task, None)
