"""Results kept for an hour, under everything that could change them."""

import asyncio
import hashlib
import sys
import time
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

from workflows.agent.turn import digest
from workflows.agent.user import User
from workflows.core.prompts import Prompts
from workflows.runs.store import Store
from workflows.serve.metrics import Metrics
from workflows.serve.model import ServedModel
from workflows.serve.settings import CACHE_SECONDS
from workflows.serve.tasks.task import FORMAT_VERSION, TaskOutcome

_FRESH_SECONDS = 1.0


class ResultCache:
    """A key always holds the user, their roles, the date, the model and the prompts. `parts` are the rest."""

    def __init__(self, store: Store, model: ServedModel, prompts: list[Prompts], metrics: Metrics) -> None:
        self._cache, self._model, self._prompts, self._metrics = store.cache, model, prompts, metrics
        self._prompts_digest, self._read_at = "", float("-inf")

    async def key(self, user: User, *parts: Any) -> str:
        if time.monotonic() - self._read_at > _FRESH_SECONDS:  # A prompt's file can be edited while the server runs.
            self._prompts_digest = await asyncio.to_thread(lambda: digest([one.sources() for one in self._prompts]))
            self._read_at = time.monotonic()
        today = date.today().isoformat()
        return digest(FORMAT_VERSION, sorted(user.roles), today, self._model.stamp, self._prompts_digest, parts)

    async def get(self, key: str, user: User) -> TaskOutcome | None:
        found = await asyncio.to_thread(self._cache.get, key, user=user.id)
        self._metrics.cache.labels("miss" if found is None else "hit").inc()
        return None if found is None else TaskOutcome(body=found, cached=True)

    def put(self, key: str, user: User, body: dict[str, Any]) -> None:
        self._cache.put(key, body, user=user.id, expires_in=CACHE_SECONDS, run_id=body["run_id"])


def source_digest(*things: Any) -> str:
    """A digest of the files that define these classes or functions: a validator or a rule changes results too."""
    hasher = hashlib.sha256()
    for thing in things:
        module = sys.modules.get(getattr(getattr(thing, "func", thing), "__module__", ""))
        with suppress(OSError):
            hasher.update(Path(getattr(module, "__file__", None) or "").read_bytes())
    return hasher.hexdigest()
