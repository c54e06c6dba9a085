import asyncio
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from tests.agent import killed
from tests.agent.script import ANA, BOSS, agent_of, call, told, verdicts
from workflows.agent import GuardedAgent, IdempotencyKey, ToolError, User, tool
from workflows.core.errors import ModelError, ModelLoadError
from workflows.llm import ScriptedLLM


def failing(*errors, name="work", **options):
    """A tool that raises each of `errors` in turn and then succeeds, and the list of its tries' keys."""
    tries = []

    def work(key: IdempotencyKey) -> str:
        tries.append(key)
        if len(tries) <= len(errors):
            raise errors[len(tries) - 1]
        return "ok"

    return tool(work, name=name, **{"backoff": 0.001, **options}), tries


async def run(one, **options):
    return await agent_of([one], call(one.name), "Ok.", **{"approver": lambda _: True, **options}).run(message="go")


async def test_a_read_is_tried_three_times_with_backoff(store):
    work, tries = failing(OSError(), ToolError("busy", retry=True), risk="read", backoff=0.05)
    turn = await run(work)
    assert (turn.status, len(tries), list(store.review.items())) == ("done", 3, [])
    assert turn.actions[0].seconds >= 0.15


@pytest.mark.parametrize("error", [OSError("down"), SystemExit(1), StopIteration(), asyncio.CancelledError()])
async def test_a_call_that_fails_for_good_goes_to_review(store, error):
    work, tries = failing(*[error] * 9, risk="read")
    turn = await run(work)
    assert (turn.status, turn.reason, len(tries)) == ("failed", "tool_failed", 3)
    (item,) = store.review.items()
    assert (item.payload["tool"], item.run_id) == ("work", turn.id)


async def test_a_fallback_answers_under_the_first_call_and_is_not_the_models_to_call():
    spare, _ = failing(name="spare", risk="read")
    work, _ = failing(*[OSError()] * 3, risk="read", fallback=spare)
    agent = agent_of([work], call("work") + call("spare"), "Ok.")
    turn = await agent.run(message="go")
    assert (turn.status, verdicts(turn), told(agent)["call_1"]) == ("done", ["failed", "no_such_tool", "done"], "ok")


async def test_a_fallback_has_its_own_roles_and_its_own_approval():
    spare, tries = failing(name="spare")
    turn = await run(failing(ToolError("no"), fallback=spare)[0], approver=lambda request: request.name == "work")
    assert (verdicts(turn), tries) == (["failed", "refused"], [])
    spare, tries = failing(name="spare", risk="read", roles=["admin"])
    assert (verdicts(await run(failing(ToolError("no"), risk="read", fallback=spare)[0])), tries) == (
        ["failed", "forbidden"],
        [],
    )


async def test_an_effect_that_raises_is_in_doubt_and_is_not_tried_again(store):
    spare, spare_tries = failing(name="spare")
    work, tries = failing(ConnectionResetError(), fallback=spare)
    turn = await run(work)
    assert (turn.status, verdicts(turn), len(tries), spare_tries) == ("failed", ["unknown"], 1, [])
    assert turn.text == "Ok.\n\nNot confirmed: work() may or may not have taken effect. A person will check."
    assert verdicts(await run(work)) == ["in_doubt"]
    (item,) = store.review.items()
    store.review.settle(item.id, "dismissed")
    assert verdicts(await run(work)) == ["done"]


async def test_an_idempotent_effect_is_tried_again_with_one_key(store):
    work, tries = failing(OSError(), OSError(), idempotent=True)
    assert verdicts(await run(work)) == ["done"]
    assert len(tries) == 3 and len(set(tries)) == 1 and store.effects.get(tries[0]).finished_at
    assert verdicts(await run(failing(OSError(), ToolError("no"), idempotent=True)[0])) == ["unknown"]


async def test_the_intent_is_committed_before_the_effect(store):
    def work(key: IdempotencyKey) -> bool:
        return [effect.key for effect in store.effects.unfinished()] == [key]

    assert (await run(tool(work, risk="draft"))).actions[0].result is True


async def test_a_blocking_effect_that_outlives_its_timeout_goes_to_a_person(store):
    release, tries = threading.Event(), []
    spare, spare_tries = failing(name="spare")

    def hang() -> None:
        tries.append(threading.current_thread())
        release.wait(30)

    turn = await run(tool(hang, timeout=0.2, idempotent=True, fallback=spare))
    assert tries[0].is_alive() and tries[0].daemon
    release.set()
    assert (verdicts(turn), turn.actions[0].cause, len(tries), spare_tries) == (["unknown"], "timeout", 1, [])
    assert [item.kind for item in store.review.items()] == ["effect"]


async def test_a_read_that_ignores_cancellation_still_times_out():
    release = asyncio.Event()

    async def stubborn() -> None:
        try:
            await asyncio.sleep(30)
        except asyncio.CancelledError:
            await release.wait()

    turn = await run(tool(stubborn, risk="read", timeout=0.05, backoff=0))
    release.set()
    assert (turn.actions[0].cause, turn.actions[0].tries) == ("timeout", 3)


async def test_reads_run_in_parallel():
    together = threading.Barrier(6)

    def meet(number: int) -> int:
        return together.wait(4)

    calls = "".join(call("meet", number=number) for number in range(6))
    assert verdicts(await agent_of([tool(meet, risk="read")], calls, "Ok.").run(message="go")) == ["done"] * 6


async def test_the_cache_is_by_user_expires_and_is_cleared_by_anyones_submit(shop, monkeypatch):
    look, tries = failing(name="look", risk="read", cache=True)

    async def cached(user):
        return (await agent_of([look], call("look"), "Ok.").run(message="look", user=user)).actions[0].cached

    assert [await cached(user) for user in (BOSS, BOSS, ANA, User(id="boss"))] == [False, True, False, False]
    refunding = shop.agent(call("refund", order_id="A1"), "Ok.", approver=lambda request: request.approve(BOSS))
    await refunding.run(message="A1", user=ANA)
    assert [await cached(BOSS), await cached(BOSS)] == [False, True]
    later = time.time() + 3601
    monkeypatch.setattr("time.time", lambda: later)
    assert (await cached(BOSS), len(tries)) == (False, 5)


async def test_a_failed_model_ends_the_turn_with_what_ran():
    work, _ = failing()
    turn = await agent_of([work], call("work"), ModelError("The server is down."), approver=lambda _: True).run(
        message="go"
    )
    assert (turn.status, turn.text) == ("failed", 'I could not finish: The server is down.\nDone: work() → "ok"')
    with pytest.raises(ModelLoadError):
        await agent_of([work], ModelLoadError("No such model.")).run(message="go")


async def test_the_time_limit():
    turn = await GuardedAgent(llm=ScriptedLLM(["Late."], delay=30), timeout=0.1).run(message="go")
    assert turn.status == "failed" and "0.1 s of working time" in turn.text


@pytest.mark.parametrize("risk", ["draft", "submit"])
async def test_no_effect_without_a_store(tmp_path, risk):
    (tmp_path / "broken.db").write_text("not a database" * 100)
    work, tries = failing(risk=risk)
    turn = await run(work, store=tmp_path / "broken.db")
    assert (turn.status, turn.actions, tries) == ("failed", [], [])
    assert "Cannot use the store" in turn.text


async def test_a_kill_just_after_an_effect_does_not_repeat_it(tmp_path, store):
    ledger = tmp_path / "ledger"
    agent = killed.agent(ledger, call("pay"), "It may not have worked.", call("pay"), "It is not known yet.")
    turn = await agent.run(message="pay", user=ANA)
    await agent.respond((await agent.pending(ANA))[0].approve(ANA))
    command = [sys.executable, "-m", "tests.agent.killed", ledger, turn.id]
    child = await asyncio.to_thread(subprocess.run, command, cwd=Path(__file__).parents[2], check=False)
    assert (child.returncode, ledger.read_text()) == (-signal.SIGKILL, "paid\n")

    resumed = await agent.resume(turn.id, user=ANA)
    assert (resumed.status, verdicts(resumed)) == ("failed", ["unknown"])
    asked_again = await agent.replace(approver=lambda _: True).run(message="pay", user=ANA)
    assert verdicts(asked_again) == ["in_doubt"]
    assert ledger.read_text() == "paid\n"
    assert [(item.kind, item.run_id) for item in store.review.items()] == [("effect", turn.id)]
