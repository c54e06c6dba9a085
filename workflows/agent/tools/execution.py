"""Running a tool: its timeout, its tries, and what is known afterwards."""

import asyncio
import inspect
import json
import logging
import random
import time
from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel

from workflows.agent.tools.errors import BadResultError, ReportedError, ToolError
from workflows.agent.tools.tool import Tool
from workflows.agent.user import User
from workflows.core.errors import one_line
from workflows.core.pointer import to_json
from workflows.core.privacy import hide_addresses
from workflows.core.sync import in_daemon_thread

MAX_RESULT_CHARACTERS = 100_000

logger = logging.getLogger(__name__)


class ToolOutcome(BaseModel):
    """How a call ended. "unknown" means that a side effect may or may not have happened."""

    status: Literal["done", "failed", "unknown"]
    cause: Literal["declined", "unavailable", "timeout", "crash", "bad_result", "interrupted"] | None = None
    detail: str = ""
    result: Any = None
    cut_from: int | None = None
    tries: int = 1
    cached: bool = False
    seconds: float = 0.0

    def as_changes(self) -> dict[str, Any]:
        """The fields of an Action that this outcome sets."""
        return self.model_dump(exclude={"detail"}) | {"reason": self.detail}


class Tries:
    """How far a call has got. Its caller can still read this after the call has been cancelled."""

    def __init__(self) -> None:
        self.count = 0
        self._started = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started


async def run_tool(
    tool: Tool, arguments: dict[str, Any], user: User, key: str, tries: Tries | None = None
) -> ToolOutcome:
    tries = tries or Tries()
    in_doubt = False
    while True:
        tries.count += 1
        outcome = await _attempt(tool, tool.signature.keywords(arguments, user, key))
        in_doubt = in_doubt or outcome.status == "unknown"
        if in_doubt and outcome.status == "failed":
            outcome.status = "unknown"  # This try changed nothing, but an earlier one may have.
        if tries.count >= tool.tries or not _should_retry(tool, outcome):
            return outcome.model_copy(update={"tries": tries.count, "seconds": tries.seconds})
        await asyncio.sleep(tool.backoff * 2 ** (tries.count - 1) * random.uniform(1, 1.25))


def _should_retry(tool: Tool, outcome: ToolOutcome) -> bool:
    if tool.risk == "read":
        return outcome.cause in ("unavailable", "timeout", "crash")
    # An effect that timed out may still be under way, so it goes to a person whatever the tool says of itself.
    return tool.idempotent and outcome.cause in ("unavailable", "crash")


async def _attempt(tool: Tool, keywords: dict[str, Any]) -> ToolOutcome:
    broken: Literal["failed", "unknown"] = "failed" if tool.risk == "read" else "unknown"
    task = asyncio.ensure_future(_call(tool, keywords))
    task.add_done_callback(lambda task: task.cancelled() or task.exception())
    try:
        # Not wait_for, which would wait for a tool that ignores its cancellation.
        finished, _ = await asyncio.wait([task], timeout=tool.timeout)
    finally:
        task.cancel()
    if not finished:
        return ToolOutcome(status=broken, cause="timeout", detail=f"{tool.timeout:g} s")
    try:
        return _done(tool.signature.plain_result(task.result()))
    except ToolError as error:
        if error.retry:
            return ToolOutcome(status="failed", cause="unavailable", detail=hide_addresses(str(error)[:2000]))
        return ToolOutcome(status="failed", cause="declined", detail=str(error)[:2000])
    except ReportedError as error:
        if tool.risk == "read":
            return ToolOutcome(status="failed", cause="declined", detail=str(error)[:2000])
        return ToolOutcome(status="unknown", cause="crash", detail=hide_addresses(str(error)[:2000]))
    except BadResultError as error:
        return ToolOutcome(status=broken, cause="bad_result", detail=one_line(error))
    except (Exception, asyncio.CancelledError) as error:
        logger.warning("The tool %s raised %s: %s", tool.name, type(error).__name__, one_line(error))
        logger.debug("Its traceback:", exc_info=error)
        detail = f"{type(error).__name__}: {hide_addresses(one_line(error))}"  # The model may pass it on to the user.
        return ToolOutcome(status=broken, cause="crash", detail=detail)


def _done(result: Any) -> ToolOutcome:
    result = json.loads(to_json(result).encode(errors="replace"))  # Half a surrogate pair could not be stored.
    text = result if isinstance(result, str) else to_json(result)
    if len(text) > MAX_RESULT_CHARACTERS:
        return ToolOutcome(status="done", result=text[:MAX_RESULT_CHARACTERS], cut_from=len(text))
    return ToolOutcome(status="done", result=result)


async def _call(tool: Tool, keywords: dict[str, Any]) -> Any:
    try:
        return await call_detached(lambda: tool.function(**keywords), inspect.iscoroutinefunction(tool.function))
    except SystemExit as error:
        raise RuntimeError(f"the tool called exit({error.code!r})") from None


async def call_detached(function: Callable[[], Any], is_async: bool) -> Any:
    """Call a function that may never return. A blocking one gets a thread that holds up no pool and no exit."""
    if is_async:
        return await function()
    result = await asyncio.wrap_future(in_daemon_thread(partial(copy_context().run, function), "tenon-tool"))
    return await result if inspect.isawaitable(result) else result
