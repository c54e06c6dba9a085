"""A chat completion as one of the server's tasks, so that it has the same slots and limits as any other."""

import asyncio
import time

from workflows.core.errors import TooLongError
from workflows.core.prompts import Prompts
from workflows.llm.registry import backend_for
from workflows.serve.http.errors import ApiError
from workflows.serve.metrics import Metrics
from workflows.serve.openai.bodies import CompletionBody
from workflows.serve.openai.completion import Completion
from workflows.serve.settings import Settings
from workflows.serve.tasks.progress import TaskProgress
from workflows.serve.tasks.running import unless_stopped
from workflows.serve.tasks.task import TaskOutcome
from workflows.shape.patterns import pattern_budget


class CompletionWorker:
    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self._settings, self._metrics = settings, metrics
        self._prompts = Prompts(settings.extraction.get("prompts"))

    async def run(self, progress: TaskProgress) -> TaskOutcome:
        limit = self._settings.run_time
        try:
            with pattern_budget():
                working = asyncio.wait_for(self._complete(progress), limit)
                return await unless_stopped(working, progress.abandoned.wait(), "The client hung up.")
        except TimeoutError:
            raise ApiError(504, f"The reply took more than {limit:g} s.") from None

    async def _complete(self, progress: TaskProgress) -> TaskOutcome:
        body, backend = CompletionBody.model_validate(progress.task.body), backend_for(self._settings.llm)
        model = await backend.info()
        completion = await asyncio.to_thread(
            Completion, body, backend, model, self._prompts, lambda text: progress.emit("token", content=text)
        )
        try:
            choice = await completion.choice()
        except TooLongError as error:
            return TaskOutcome(status=400, body={"error": str(error), "code": "context_length_exceeded"})
        except ApiError as error:
            return TaskOutcome(status=error.status, body={"error": error.message, "param": error.param})
        finally:
            usage = completion.usage
            self._metrics.tokens.labels("prompt").inc(usage.prompt_tokens)
            self._metrics.tokens.labels("completion").inc(usage.completion_tokens)
        spent = usage.model_dump(exclude={"cached_tokens"}) | {
            "total_tokens": usage.prompt_tokens + usage.completion_tokens,
            "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
        }
        head = {"id": f"chatcmpl-{progress.task.run_id}", "created": int(time.time()), "model": model.name}
        return TaskOutcome(body={**head, "object": "chat.completion", "choices": [choice], "usage": spent})
