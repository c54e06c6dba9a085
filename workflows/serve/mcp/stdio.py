"""The MCP server on stdio. It runs its own tasks at once, and never takes over those of the store's servers."""

import asyncio
import os
from importlib.util import find_spec

from workflows.agent.user import User
from workflows.core.errors import MissingExtraError, UsageError
from workflows.serve.http.errors import ApiError
from workflows.serve.service import Service
from workflows.serve.settings import Settings
from workflows.serve.tasks.progress import TaskProgress
from workflows.serve.tasks.task import Task, TaskOutcome

KEY_VARIABLE = "TENON_API_KEY"


def serve_stdio(settings: Settings) -> None:
    """Until the client closes stdin."""
    if find_spec("mcp") is None:
        raise MissingExtraError("Serving MCP", "mcp")
    service = Service(settings)
    if KEY_VARIABLE in os.environ:
        service.auth.admit_owner()
    try:
        asyncio.run(_serve(service))
    finally:
        service.store.flush()


async def _serve(service: Service) -> None:
    from mcp.server.stdio import stdio_server

    from workflows.serve.mcp.tools import mcp_server

    caller = _StdioCaller(service)
    try:
        await caller.identify()
    except ApiError as error:
        raise UsageError(error.message) from None
    server = mcp_server(service, caller)
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


class _StdioCaller:
    def __init__(self, service: Service) -> None:
        self._service, self._loading = service, asyncio.Lock()

    async def identify(self) -> User:
        """For every call, since the key may have been revoked."""
        auth = self._service.auth
        await auth.refresh()
        if not auth.has_keys:
            return auth.owner.user  # This process can read the store anyway.
        if not (key := os.environ.get(KEY_VARIABLE)):
            raise ApiError(401, f"This store has API keys. Put yours in the environment variable {KEY_VARIABLE}.")
        return auth.identify(f"Bearer {key}", is_local=True).user

    async def user(self) -> User:
        """The model loads at the first call, because clients start all their servers whether they use them or not."""
        user = await self.identify()
        async with self._loading:
            if self._service.model.name is None:
                await self._service.model.load(wait=False)
        return user

    async def outcome_of(self, task: Task) -> TaskOutcome:
        admission = self._service.admission
        await admission.slots.acquire()
        try:
            return await admission.workers[task.kind](TaskProgress(task.run_id, task))
        finally:
            admission.slots.release()
