"""ask and aask: one question, one call."""

import os
from datetime import date
from typing import Any

from workflows.agent.user import User
from workflows.ask.answer import Answer
from workflows.ask.events import QuestionEvent
from workflows.ask.index.index import Index
from workflows.ask.question import checked_asker, checked_question
from workflows.ask.workflow import AskWorkflow
from workflows.core.sync import run_sync
from workflows.extract.api import outcome_of


def ask(
    question: str,
    *,
    index: Index | str | os.PathLike[str] | None = None,
    user: User | None = None,
    on: date | None = None,
    **options: Any,
) -> Answer:
    """Answer a question with quotes from an index, or decline it.

    Only documents that `user` may read, and that are in force `on` that day, are used. `options` are AskWorkflow's.
    """
    return run_sync(aask(question, index=index, user=user, on=on, **options))


async def aask(
    question: str,
    *,
    index: Index | str | os.PathLike[str] | None = None,
    user: User | None = None,
    on: date | None = None,
    **options: Any,
) -> Answer:
    """The async form of `ask`. Cancelling it stops the run."""
    return await run_question(AskWorkflow(index, **options), question, user, on)


async def run_question(workflow: AskWorkflow, question: str, user: User | None, on: date | None = None) -> Answer:
    """One run, which ends if its caller is cancelled."""
    asker = checked_asker(user, on)
    asked = QuestionEvent(question=checked_question(question), user=asker.user, on=asker.on)
    answer: Answer = await outcome_of(workflow.run(start_event=asked))
    return answer
