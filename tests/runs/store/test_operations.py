from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from workflows.core.errors import InputError
from workflows.runs import RunRecord
from workflows.runs.errors import ApprovalError, NewerStoreError, NotFoundError
from workflows.runs.store import review

AWKWARD = {"z": "退款 \x00 \ud800 '; DROP TABLE runs; --", "a": [1.5, None]}


def race(action):
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(action, range(8)))


def ask(store, **changes):
    call = {"tool": "refund", "arguments": AWKWARD, "user": "ada", "approvers": ["supervisor"]}
    return store.approvals.create(**call | changes)


def test_an_approval_is_decided_once_by_the_right_role_and_used_once(store):
    approval = ask(store, id="call-1")
    assert ask(store, id="call-1", arguments={}) == approval
    assert list(approval.arguments.items()) == list(AWKWARD.items())
    assert store.approvals.consume("call-1") is None
    assert store.approvals.pending("ada", ["agent"]) == []
    assert store.approvals.pending("bo", ["supervisor"]) == [approval]
    with pytest.raises(ApprovalError, match="Only supervisor"):
        store.approvals.decide("call-1", approved=True, by="ada", roles=["agent"])

    def decide(number):
        with suppress(ApprovalError):
            return store.approvals.decide("call-1", approved=True, by="bo", roles=["supervisor"], edited={"n": number})

    [decided] = filter(None, race(decide))
    [used] = filter(None, race(lambda _: store.approvals.consume("call-1")))
    assert (used.status, used.edited) == ("used", decided.edited)


def test_refused_and_expired_approvals_cannot_be_used(store, monkeypatch):
    refused, late, stale = ask(store, approvers=[]), ask(store, expires_in=0), ask(store)
    with pytest.raises(ApprovalError, match="the user who asked"):
        store.approvals.decide(refused.id, approved=True, by="bo", roles=["supervisor"])
    store.approvals.decide(refused.id, approved=False, by="ada")
    assert store.approvals.consume(refused.id) is None
    with pytest.raises(ApprovalError, match="expired"):
        store.approvals.decide(late.id, approved=True, by="bo", roles=["supervisor"])
    store.approvals.decide(stale.id, approved=True, by="bo", roles=["supervisor"])
    monkeypatch.setattr("time.time", lambda: stale.expires_at + 1)
    assert store.approvals.consume(stale.id) is None


def test_one_caller_gets_to_act_on_an_intent(store):
    earlier = race(lambda _: store.effects.begin("key", tool="refund", arguments=AWKWARD, user="ada"))
    assert earlier.count(None) == 1
    assert [effect.key for effect in store.effects.unfinished("ada")] == ["key"]
    assert store.effects.unfinished("bo") == []
    assert store.effects.finish("key", {"ok": True})
    assert not store.effects.finish("key", {"ok": False})
    assert store.effects.begin("key", tool="refund", arguments={}).outcome == {"ok": True}
    assert store.effects.unfinished() == []


def test_saved_state_is_one_users_and_a_newer_payload_is_kept(store):
    store.conversations.save("c", AWKWARD, user="ada")
    store.conversations.save("c", {"turns": 2}, user="bo", version=2)
    assert store.conversations.load("c", user="ada") == AWKWARD
    assert store.conversations.load("c", user=None) is store.paused.load("c", user="ada") is None
    with pytest.raises(NewerStoreError):
        store.conversations.load("c", user="bo")
    with pytest.raises(NewerStoreError):
        store.conversations.save("c", {}, user="bo")
    assert store.conversations.load("c", user="bo", version=2) == {"turns": 2}
    assert race(lambda _: store.conversations.delete("c", user="ada")).count(True) == 1
    assert (store.conversations.ids(user="ada"), store.conversations.ids(user="bo")) == ([], ["c"])


@pytest.mark.parametrize("written", [False, True])
def test_the_cache_is_one_users_and_expires(store, written):
    store.cache.put("k", AWKWARD, user="ada")
    store.cache.put("k", "hers", user="bo")
    store.cache.put("old", 1, user="ada", expires_in=0)
    if written:
        store.flush()
    assert [store.cache.get("k", user=user) for user in ("ada", "bo", None)] == [AWKWARD, "hers", None]
    assert store.cache.get("old", user="ada", default="gone") == "gone"
    store.cache.clear(user="ada")
    store.flush()
    store.cache._cleared.clear()  # As in another process.
    assert [store.cache.get("k", user=user) for user in ("ada", "bo")] == [None, "hers"]


def test_review_items_wait_for_their_roles_and_are_settled_once(store, monkeypatch):
    monkeypatch.setattr(review, "_PER_QUERY", 2)
    options = {"examples": ["例" * 3000]}
    ids = [store.review.add("tool", AWKWARD, user="ada", roles=["finance"], options=options) for _ in range(5)]
    assert store.review.add("other", {}, id=ids[0]) == ids[0]
    assert [item.id for item in store.review.items(roles=["finance"])] == ids
    assert list(store.review.items(roles=["reviewer"])) == list(store.review.items(user="bo")) == []
    with pytest.raises(NotFoundError):
        store.review.settle(ids[0], "accepted", roles=["reviewer"])
    item = store.review.get(ids[0])
    assert (item.kind, item.payload, item.options) == ("tool", AWKWARD, options)

    def settle(number):
        with suppress(InputError):
            return store.review.settle(ids[0], "corrected", number, by="bo")

    [settled] = filter(None, race(settle))
    assert store.review.get(ids[0]).resolution == settled.resolution
    assert len(list(store.review.items())) == 4


def test_a_run_that_was_begun_again_is_not_overwritten_by_its_first_try(store):
    for started_at, status in [(1, "running"), (2, "done"), (1, "cancelled")]:
        store.runs.save_later(RunRecord(id="r", workflow="W", started_at=started_at, status=status))
        store.flush()
    assert store.runs.load("r").status == "done"


def test_changes_to_one_snapshot_at_once_are_all_kept(store):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: store.conversations.change("c", lambda old: [*(old or []), n], user="a"), range(24)))
    assert sorted(store.conversations.load("c", user="a")) == list(range(24))
