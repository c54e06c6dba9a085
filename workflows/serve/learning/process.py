"""Learning, in a process of its own. It reads its job as one line of JSON, and writes one for each piece of news."""

import asyncio
import json
import os
import sys
import threading
from typing import Any, TextIO

from workflows.core.errors import TenonError
from workflows.extract.api import outcome_of
from workflows.learn import LearningWorkflow
from workflows.learn.events import LearningProgressEvent, ModelDownloadEvent

_NICENESS = 10


async def _learn(job: dict[str, Any], news: TextIO) -> None:
    def send(**message: Any) -> None:
        print(json.dumps(message), file=news, flush=True)

    try:
        handler = LearningWorkflow(job["schema"], **job["options"]).run(examples=job["examples"])
        async for event in handler.stream_events():
            if isinstance(event, LearningProgressEvent):
                send(progress={"stage": event.stage, "done": event.done, "total": event.total})
            elif isinstance(event, ModelDownloadEvent):
                send(progress={"stage": "downloading", "done": 0, "total": event.megabytes, "model": event.model})
        send(report=(await outcome_of(handler)).model_dump(mode="json", exclude={"folder"}))
    except TenonError as error:
        send(error=str(error))


def _leave_with_the_server() -> None:
    """The server never closes the pipe, so its end means that the server was killed."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main() -> None:
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    news, sys.stdout = sys.stdout, sys.stderr  # A library may print.
    job = json.loads(sys.stdin.buffer.readline())
    threading.Thread(target=_leave_with_the_server, daemon=True).start()
    asyncio.run(_learn(job, news))


if __name__ == "__main__":
    main()
