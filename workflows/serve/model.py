"""The server's model: whether it is ready, and what tells it from any other."""

import asyncio
import logging
from functools import partial
from pathlib import Path
from typing import Literal

from workflows.agent.tools.execution import call_detached
from workflows.agent.turn import digest
from workflows.core.errors import ModelError, ModelLoadError
from workflows.core.settings import default_model
from workflows.llm.backend import Message, Request, Sampling, complete
from workflows.llm.registry import LLMLike, backend_for
from workflows.llm.resolution import resolve

logger = logging.getLogger(__name__)
_SECONDS_BETWEEN_PROBES = 5.0


class ServedModel:
    def __init__(self, llm: LLMLike) -> None:
        self._llm = default_model() if llm is None else llm
        self.state: Literal["loading", "ready", "unavailable"] = "loading"
        self.name: str | None = None
        self.stamp = ""
        self.ready, self._lost = asyncio.Event(), asyncio.Event()

    async def load(self, *, wait: bool = True) -> None:
        """Weights that cannot be loaded raise. With `wait`, a model server is waited for, as it may be starting too."""
        config = None
        if isinstance(self._llm, str):  # Detached, so that Ctrl-C does not wait for a download.
            _, config = await call_detached(partial(resolve, self._llm), is_async=False)
        if wait and config is not None and config.is_remote:
            await self._wait()
        else:
            await self._probe()
        files = await asyncio.to_thread(_files_in, config.source) if config and not config.is_remote else None
        info = await backend_for(self._llm).info()
        self.name = info.name
        self.stamp = digest(info.name, info.sampling.model_dump(), config and config.model_dump(mode="json"), files)

    async def watch(self) -> None:
        while True:
            self.state = "ready"
            self.ready.set()
            await self._lost.wait()
            await self._wait()
            self._lost.clear()

    def mark_unavailable(self) -> None:
        """A run could not reach the model."""
        self.state = "unavailable"
        self.ready.clear()
        self._lost.set()

    async def _wait(self) -> None:
        logged = None
        while True:
            try:
                return await self._probe()
            except (ModelError, ModelLoadError) as error:
                if str(error) != logged:
                    logger.warning("%s Waiting for it.", logged := str(error))
            await asyncio.sleep(_SECONDS_BETWEEN_PROBES)

    async def _probe(self) -> None:
        hello = Request([Message(role="user", content="Hello")], sampling=Sampling(max_tokens=1))
        await complete(backend_for(self._llm), hello)


def _files_in(source: str) -> list[tuple[str, int, int]]:
    """A folder keeps its name when its model is trained again."""
    files = sorted(Path(source).expanduser().glob("*"))
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()]
