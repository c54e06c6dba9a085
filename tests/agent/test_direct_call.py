"""call_tool, in a workflow of the user's own."""

import asyncio
import json
from datetime import date
from decimal import Decimal

import pytest

from tests.agent.script import ANA, BOSS, attend
from workflows import Context, Workflow, step
from workflows.agent import ApprovalRequiredEvent, ResponseRejectedEvent, ToolError, User, call_tool, tool
from workflows.core.errors import UsageError
from workflows.events import StartEvent, StopEvent
from workflows.retry_policy import retry_policy, stop_after_attempt, wait_fixed
from workflows.review import arerun
from workflows.runs import last_run, record
from workflows.runs.scope import dry_run, setting
from workflows.runs.store.deleting.by_id import delete_runs
from workflows.schemas import Quoted, Verbatim


class Booking(Workflow):
    def __init__(self, tool, user=ANA, crashes=0):
        super().__init__(timeout=None)
        self.tool, self.user, self.crashes = tool, user, crashes

    @step(retry_policy=retry_policy(wait=wait_fixed(0), stop=stop_after_attempt(2)))
    async def book(self, ctx: Context, ev: StartEvent) -> StopEvent:
        arguments = ev.get("arguments", {"number": "N1"})
        action = await call_tool(self.tool, arguments, ctx=ctx, user=self.user, key=ev.get("key", "Acme N1"))
        if self.crashes:
            self.crashes -= 1
            raise RuntimeError("A bug after the call.")
        return StopEvent(result=action)


class Ledger:
    def __init__(self):
        self.booked, self.errors = [], []

    def tool(self, **options):
        def book(number: Verbatim, amount: Quoted[Decimal] = Decimal(1), due: date | None = None) -> int:
            if self.errors:
                raise self.errors.pop(0)
            self.booked.append((number, amount, due))
            return len(self.booked)

        return tool(book, **{"risk": "draft", **options})


@pytest.fixture
def ledger():
    return Ledger()


async def test_a_key_is_booked_once_across_retries_and_runs(ledger, store):
    arguments = {"number": "N1", "amount": Decimal("12.50"), "due": date(2025, 3, 1)}
    runs = [Booking(ledger.tool(), crashes=1).run(arguments=arguments) for _ in range(4)]
    actions = await asyncio.gather(*runs)
    actions.append(await Booking(ledger.tool(), user=BOSS).run(arguments=arguments | {"amount": "12.5"}))
    assert ledger.booked == [("N1", Decimal("12.50"), date(2025, 3, 1))]
    assert {(action.status, action.result, action.cached) for action in actions} == {("done", 1, True)}
    assert (await Booking(ledger.tool(name="other")).run()).result == 2
    with store.database.reading() as connection:
        assert "Acme" not in str(connection.exec_driver_sql("SELECT * FROM effects").all())


async def test_with_no_key_a_call_happens_once_in_each_run(ledger):
    for _ in range(2):
        await Booking(ledger.tool(), crashes=1).run(key=None)
    assert len(ledger.booked) == 2


async def test_a_key_with_other_arguments_or_a_deleted_outcome_goes_to_review(ledger, store):
    workflow = record(Booking(ledger.tool()), store=store)
    await (handler := workflow.run())
    other = await workflow.run(arguments={"number": "N2"})
    store.flush()
    delete_runs(store.database, [handler.run_id])
    deleted = await workflow.run()
    assert [(one.status, one.cause) for one in (other, deleted)] == [
        ("blocked", "key_reused"),
        ("blocked", "outcome_deleted"),
    ]
    assert len(ledger.booked) == 1
    assert len(list(store.review.items(kind="tool"))) == 2


async def test_a_failure_frees_the_key_and_a_doubt_does_not(ledger, store):
    ledger.errors = [ToolError("Closed."), ConnectionError("No answer.")]
    actions = [await Booking(ledger.tool()).run() for _ in range(3)]
    assert [(one.status, one.cause) for one in actions] == [
        ("failed", "declined"),
        ("unknown", "crash"),
        ("blocked", "in_doubt"),
    ]
    assert (ledger.booked, len(list(store.review.items(kind="effect")))) == ([], 1)


async def test_what_a_fallback_did_is_not_done_again_by_the_first_tool(ledger):
    ledger.errors = [ToolError("Closed.")]
    first = ledger.tool(fallback=ledger.tool(name="by_post"))
    actions = [await Booking(first).run() for _ in range(2)]
    assert [(one.name, one.status) for one in actions] == [("by_post", "done")] * 2
    assert len(ledger.booked) == 1


@pytest.mark.parametrize(
    ("options", "arguments", "cause"),
    [
        ({"roles": ["supervisor"]}, {"number": "N1"}, "forbidden"),
        ({}, {"number": "N1", "amount": "many"}, "invalid"),
        ({}, {"number": "N1", "user": "boss"}, "invalid"),
        ({"allowed": {"number": ["N2"]}}, {"number": "N1"}, "not_allowed"),
    ],
)
async def test_the_tools_guards_apply(ledger, options, arguments, cause):
    action = await Booking(ledger.tool(**options)).run(arguments=arguments)
    assert (action.status, action.cause, ledger.booked) == ("blocked", cause, [])


async def test_only_the_right_person_with_a_valid_edit_approves(ledger):
    senior = User(id="ana", roles=["supervisor"])
    answers = [(User(id="eve"), {}), (senior, {}), (BOSS, {"amount": "many"}), (BOSS, {"amount": 5})]
    workflow = Booking(ledger.tool(risk="submit", approvers=["supervisor"], self_approval=False))
    action, events = await attend(workflow.run(), lambda request: [request.edit(*answers.pop(0))])
    assert sum(isinstance(event, ResponseRejectedEvent) for event in events) == 3
    assert (action.status, action.answered_by, ledger.booked) == ("done", "boss", [("N1", 5, None)])
    again, events = await attend(workflow.run())
    assert again.cached and not any(isinstance(event, ApprovalRequiredEvent) for event in events)


async def test_a_refused_call_does_not_run(ledger):
    action, _ = await attend(Booking(ledger.tool(risk="submit")).run(), lambda request: [request.refuse(ANA, "No.")])
    assert (action.status, action.reason, ledger.booked) == ("refused", "No.", [])


async def test_a_wait_for_approval_goes_on_from_a_saved_context(ledger):
    handler = Booking(ledger.tool(risk="submit")).run()
    request = await anext(one async for one in handler.stream_events() if isinstance(one, ApprovalRequiredEvent))
    saved = json.dumps(handler.ctx.to_dict())
    await handler.cancel_run()
    workflow = Booking(ledger.tool(risk="submit"))
    handler = workflow.run(ctx=Context.from_dict(workflow, json.loads(saved)))
    async for event in handler.stream_events(expose_internal=True):
        if type(event).__name__ == "WorkflowIdleEvent":
            handler.ctx.send_event(request.approve(ANA))
    assert ((await handler).status, len(ledger.booked)) == ("done", 1)


async def test_no_side_effect_runs_in_a_dry_run(ledger):
    with setting(dry_run, True):
        tried = await Booking(ledger.tool()).run()
        read = await Booking(tool(lambda number: 7, name="look", risk="read")).run()
    assert (tried.cause, read.result, ledger.booked) == ("dry_run", 7, [])
    assert (await Booking(ledger.tool()).run()).status == "done"


@pytest.mark.parametrize("key", ["Acme N1", None])
async def test_a_rerun_tries_a_failed_call_again_and_never_repeats_one_that_worked(ledger, store, key):
    ledger.errors = [ToolError("Closed.")]
    workflow = record(Booking(ledger.tool()), store=store)
    assert (await workflow.run(key=key)).status == "failed"
    failed = last_run(workflow)
    for _ in range(2):
        await arerun(failed, Booking(ledger.tool()), from_step="book")
        assert len(ledger.booked) == 1


async def test_misuse_is_named(ledger):
    with pytest.raises(UsageError, match="inside a workflow's step"):
        await call_tool(ledger.tool(), {}, ctx=Context(Booking(None)))
    with pytest.raises(UsageError, match="key must be a text"):
        await Booking(ledger.tool()).run(key=" ")
