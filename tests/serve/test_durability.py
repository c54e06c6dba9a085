"""Servers that are killed or frozen, on SQLite and as replicas on a real PostgreSQL."""

import signal
import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from tests.serve.servers import unique, until
from workflows.agent.turn import digest

LEASE = 3


def lines(server, word):
    return [line for line in server.ledger() if line.startswith(word)]


def all_done(client, jobs):
    found = {job["id"]: job["status"] for job in client.read("/v1/jobs?limit=1000")}
    return all(found[id] == "done" for id in jobs)


def tamper(server, change):
    with closing(sqlite3.connect(server.folder / "tenon.db-tasks", timeout=30)) as tasks, tasks:
        assert tasks.execute(f"UPDATE workflow_status SET {change}").rowcount == 1


def test_runs_approvals_and_jobs_survive_sigkill(start):
    first = start(lease=LEASE, max_runs=10).ready()
    ana, boss = first.people(None, "supervisor")
    approval = ana.chat("!refund A1")[-2]
    job = ana.post("/v1/jobs", json={"texts": [f"hold:go town{number}" for number in range(12)]}).json()["id"]
    with (
        ana.streaming("/v1/extract/stream", {"text": "hold:go Reykjavik"}, "extraction") as events,
        ana.streaming("/v1/chat/stream", {"message": "!pack A2 hold:go"}, "before the effect"),
    ):
        run_id = next(events)["run_id"]
        first.wait_for("held go", 7)
        with ana.streaming("/v1/chat/stream", {"message": "!pack slowPID"}, "in the effect"):
            until(lambda: lines(first, "pack slow"))
            first.kill()

    tamper(first, f"recovery_attempts = 100 WHERE workflow_uuid = '{job}.0'")  # As if it killed every server.
    first.release("go")
    second = start(lease=LEASE).ready()
    ana, boss = second.client(ana.key), second.client(boss.key)
    assert ana.extract("hold:go Reykjavik", "extraction").json()["run_id"] == run_id
    assert ana.chat("!pack A2 hold:go", key="before the effect")[-1]["result"]["status"] == "done"
    assert ana.chat("!pack slowPID", key="in the effect")[-1]["result"]["reason"] == "unknown"
    assert [item.kind for item in second.store.review.items()] == ["effect"]
    assert boss.post(f"/v1/approvals/{approval['id']}", json={"approved": True}).json()["status"] == "done"
    until(lambda: all_done(ana, [job]))
    deadly, *others = ana.read(f"/v1/jobs/{job}/results")
    assert "cut short too often" in deadly["error"]
    assert others[0]["run_id"] == digest(job, 1)[:20], "a side effect's key holds the id of its run"
    assert [one["value"]["city"] for one in others] == [f"town{number}" for number in range(1, 12)]
    assert lines(second, ("pack", "refund")) == [f"pack slow{first.process.pid}", "pack A2", "refund A1"]


def test_what_a_shutdown_cannot_finish_is_left_for_the_next_start_and_old_work_expires(start):
    first = start(drain=0.5, approval_timeout=1).ready()
    guest = first.owner()
    guest.chat("!refund A1", "c")
    with guest.streaming("/v1/extract/stream", {"text": "hold:go Reykjavik"}, "k") as events:
        first.wait_for("held go")
        first.process.send_signal(signal.SIGTERM)
        assert list(events)[-1]["status"] == 503
    assert first.process.wait(60) == 0

    first.release("go")
    guest = start(keep_tasks=2, lease=LEASE).ready().owner()
    first.wait_for("held go", 2)
    until(lambda: guest.read("/v1/conversations/c")[0]["calls"][0]["status"] == "expired")
    until(lambda: guest.extract("in Oslo", "k").status_code == 200)
    assert lines(first, "refund") == []


def test_a_turn_that_is_taken_away_and_handed_back_acts_once(server, ana):
    gate = unique()
    with ana.streaming("/v1/chat/stream", {"message": f"!pack {gate} hold:{gate}"}) as events:
        run_id = next(events)["run_id"]
        server.wait_for(f"held {gate}")
        tamper(server, f"executor_id = 'gone' WHERE workflow_uuid = '{run_id}'")
        server.release(gate)
        assert list(events)[-1]["result"]["status"] == "done"
    assert server.ledger().count(f"pack {gate}") == 1


def test_two_replicas_share_an_idempotency_key(start, postgres_url):
    # Only the first gives up quickly on a client that has left, so nothing here has to be done in time.
    one, two = (server.ready() for server in [start(store=postgres_url, linger=0.5), start(store=postgres_url)])
    here, there, _ = people_on(one, two)
    body = {"text": "hold:shared Reykjavik"}
    with ExitStack() as first_try:
        first_events = first_try.enter_context(here.streaming("/v1/extract/stream", body, "k"))
        run_id = next(first_events)["run_id"]
        with there.streaming("/v1/extract/stream", body, "k") as events:
            until(lambda: one.store.cache.get(f"wanted {digest(here.name, 'k')}.0", user=here.name))
            first_try.close()
            # This one was left later, so by its stop the first would have been stopped too.
            with here.streaming("/v1/extract/stream", {"text": "hold:left Reykjavik"}, "other"):
                one.wait_for("held left")
            one.wait_for("stopped left")
            one.release("shared")
            assert list(events)[-1]["result"]["run_id"] == run_id
    assert lines(one, ("held shared", "stopped shared")) == ["held shared"]

    with ThreadPoolExecutor(2) as pool:
        for key in "abc":
            turns = [pool.submit(client.chat, f"!pack {key}-PID", key=key) for client in (here, there)]
            assert turns[0].result()[-1] == turns[1].result()[-1] and len(lines(one, f"pack {key}-")) == 1
    there.post(f"/v1/approvals/{here.chat('it is late')[-2]['id']}", json={"approved": True})
    assert len(here.read("/v1/tickets")) == 1


def test_two_replicas_lose_none_of_200_jobs_and_do_nothing_twice(start, postgres_url):
    """One replica is frozen and woken, and in a second round killed."""
    settings = {"store": postgres_url, "lease": LEASE, "max_runs": 80}
    one, two = (server.ready() for server in [start(**settings) for _ in range(2)])
    with ThreadPoolExecutor(16) as pool:
        lose(one, two, pool, "frozen")
        lose(one, two, pool, "killed")


def people_on(one, two):
    here, boss = one.people(None, "supervisor")
    there, boss = two.client(here.key), two.client(boss.key)
    until(lambda: boss.get("/v1/me").is_success)
    return here, there, boss


def lose(one, two, pool, fate):
    here, there, boss = people_on(one, two)
    approvals = [here.chat(f"!refund {fate}{number}")[-2]["id"] for number in range(4)]
    # Each replica's model would name another order, so only a fence keeps a woken one from acting too.
    turns = {f"turn{number}": f"!pack {fate}{number}-PID hold:{fate}_turns" for number in range(8)}
    first_tries = [pool.submit(here.chat, message, key, key) for key, message in turns.items()]
    one.wait_for(f"held {fate}_turns", len(turns))
    bodies = [{"texts": [f"hold:{fate}_jobs town{number}"]} for number in range(200)]
    jobs = list(pool.map(lambda body: here.post("/v1/jobs", json=body).json()["id"], bodies))
    one.wait_for(f"held {fate}_jobs", 80)  # A replica takes 40, so both are at work.
    one.release(f"{fate}_jobs")
    until(lambda: one.store.jobs.backlog() < 190)
    one.process.send_signal(signal.SIGKILL if fate == "killed" else signal.SIGSTOP)

    decisions = pool.map(lambda id: boss.post(f"/v1/approvals/{id}", json={"approved": True}), approvals)
    two.wait_for(f"held {fate}_turns", 2 * len(turns))
    two.release(f"{fate}_turns")
    results = [there.chat(message, key, key)[-1]["result"] for key, message in turns.items()]
    until(lambda: all_done(there, jobs) and len(lines(two, f"refund {fate}")) >= 4)
    assert [decision.status_code for decision in decisions] == [200] * 4
    if fate == "frozen":
        one.process.send_signal(signal.SIGCONT)
        assert [future.result()[-1]["result"] for future in first_tries] == results
        until(lambda: "tenon_runs_in_progress 0.0" in here.get("/metrics").text)
        turns_as_kept = [here.read(f"/v1/conversations/{key}") for key in turns]
        assert [turn["calls"] for (turn,) in turns_as_kept] == [result["calls"] for result in results]

    assert [result["status"] for result in results] == ["done"] * len(turns)
    values = [[record["value"] for record in there.read(f"/v1/jobs/{id}/results")] for id in jobs]
    assert values == [[{"city": f"town{number}"}] for number in range(200)]
    effects = [f"refund {fate}{n}" for n in range(4)] + [f"pack {fate}{n}-{two.process.pid}" for n in range(8)]
    assert Counter(lines(two, (f"pack {fate}", f"refund {fate}"))) == Counter(effects)
