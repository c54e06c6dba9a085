from tests.ask.library import FILES, WordEmbedding, write
from tests.serve.servers import unique, until
from workflows.ask import build_index

REPLY = "很抱歉。\ndata: <b>稍等</b>\u2028。"


def kinds(events):
    return list(dict.fromkeys(event["type"] for event in events))


def test_a_turn_streams_and_its_ticket_is_stored_as_confirmed(server, ana, bo):
    events = ana.chat("!query_order A1002 is late")
    assert kinds(events) == ["start", "tool_call", "tool_result", "token", "approval", "done"]
    approval, turn = events[-2], events[-1]["result"]
    assert "".join(event["content"] for event in events if event["type"] == "token") == turn["text"]
    assert turn["text"].startswith(REPLY) and (turn["reason"], turn["value"]["urgency"]) == ("waiting", 3)
    assert approval["parameters"]["properties"]["urgency"]["maximum"] == 5 and ana.read("/v1/tickets") == []

    path = f"/v1/approvals/{approval['id']}"
    assert bo.post(path, json={"approved": True}).status_code == 404
    assert ana.post(path, json={"approved": True, "edits": {"urgency": 9}}).status_code == 422
    decision = ana.post(path, json={"approved": True, "edits": {"urgency": 5}}).json()
    assert (decision["status"], decision["turn"]["status"]) == ("done", "done")
    assert ana.post(path, json={"approved": True}).status_code == 409
    (ticket,) = ana.read("/v1/tickets")
    assert (ticket["urgency"], ticket["customer_id"], bo.read("/v1/tickets")) == (5, ana.name, [])
    assert ticket in server.people("support")[0].read("/v1/tickets")


def test_a_conversation_is_its_users_alone(ana, bo):
    name = ana.chat("first words")[0]["conversation"]
    ana.chat("second words", name)
    assert bo.get(f"/v1/conversations/{name}").status_code == 404
    run = bo.chat("other words", name)[0]["run_id"]
    assert "first words" not in bo.get(f"/v1/runs/{run}").text
    assert [turn["message"] for turn in ana.read(f"/v1/conversations/{name}")] == ["first words", "second words"]
    assert ana.read("/v1/conversations") == [name]


def test_approvers_decide_each_call_and_do_not_see_the_conversation(server, ana, boss):
    yes, no = unique(), unique()
    events = ana.chat(f"!refund {yes} !refund {no}")
    first, second = (f"/v1/approvals/{event['id']}" for event in events if event["type"] == "approval")
    assert (ana.read("/v1/approvals"), ana.post(first, json={"approved": True}).status_code) == ([], 404)
    waiting = [one["arguments"]["order_id"] for one in boss.read("/v1/approvals") if one["user"] == ana.name]
    assert waiting == [yes, no]
    decisions = [boss.post(path, json={"approved": path == first}).json() for path in (first, second)]
    assert [(one["status"], one["turn"]) for one in decisions] == [("done", None), ("refused", None)]
    assert [line for line in server.ledger() if yes in line or no in line] == [f"refund {yes}"]
    (turn,) = ana.read(f"/v1/conversations/{events[0]['conversation']}")
    assert [call["status"] for call in turn["calls"]] == ["done", "refused"]


def test_a_decision_made_outside_the_server_is_taken_up(server, ana):
    approval = ana.chat(f"!refund {(order := unique())}")[-2]
    server.store.approvals.decide(approval["id"], approved=True, by="cli", roles=["supervisor"])
    server.wait_for(f"refund {order}")


def test_hanging_up_stops_the_reply(server, ana):
    with ana.streaming("/v1/chat/stream", {"message": f"hold:{(gate := unique())}"}):
        server.wait_for(f"held {gate}")
    server.wait_for(f"stopped {gate}")


def test_hanging_up_lets_a_side_effect_end_and_be_remembered(server, ana):
    order = unique("slow")
    with ana.streaming("/v1/chat/stream", {"message": f"!pack {order}", "conversation": "c"}):
        server.wait_for(f"pack {order}")
    ana.read("/v1/me")
    server.release(order)
    until(lambda: ana.get("/v1/conversations/c").is_success)
    assert [call["status"] for call in ana.read("/v1/conversations/c")[0]["calls"]] == ["done"]


def test_a_turn_sent_again_with_its_key_acts_once(server, ana):
    first, second = (ana.chat(f"!pack {ana.name}", key="k") for _ in range(2))
    assert (second[0], second[-1]) == (first[0], first[-1])
    assert server.ledger().count(f"pack {ana.name}") == 1


def test_an_answer_comes_from_what_the_callers_roles_may_read(server, ana):
    (manager,) = server.people("manager")
    answers = [one.post("/v1/ask", json={"question": "高管奖金上限是多少？"}) for one in (manager, ana)]
    assert [(answer.json()["answered"], "八十万元" in answer.text) for answer in answers] == [
        (True, True),
        (False, False),
    ]


def test_a_cached_answer_follows_the_askers_facts_the_day_and_the_index(server, ana):
    def ask(**more):
        answer = ana.post("/v1/ask", json={"question": "How much are hotel stays reimbursed a night?", **more})
        return answer.headers["x-cache"], answer.json()["text"]

    assert [ask()[0], ask()[0], ask(on="2025-01-01")[0]] == ["miss", "hit", "miss"]
    (server.folder / f"balance of {ana.name}").write_text("7")
    assert ask()[1].endswith("You have 7 days.") and ask()[0] == "hit"
    write(server.folder / "policies", {"finance/travel.md": FILES["finance/travel.md"].replace("$180", "$200")})
    build_index(server.folder / "policies", server.folder / "index", embedding=WordEmbedding())
    assert "$200" in ask()[1]


def test_summaries_say_what_last_came_of_each_conversation_and_turns_keep_their_order(server, ana, bo, boss):
    approval = ana.chat("Too dear !waive closed", "fee")[-2]
    ana.chat("Any news?", "fee")
    ana.chat("unreachable", "other")

    def listed(person, search=""):
        found = person.read(f"/v1/conversation-summaries?search={search}")
        return [(one["id"], one["tool"], one["status"]) for one in found]

    assert listed(ana) == [("other", None, "failed"), ("fee", "waive", "waiting")] and listed(bo) == []
    boss.post(f"/v1/approvals/{approval['id']}", json={"approved": True}).raise_for_status()
    assert listed(ana, "ACCOUNT dear") == [("fee", "waive", "failed")]
    first, second = ana.read("/v1/conversations/fee")
    assert (first["reply"], first["reason"], second["message"]) == (REPLY, "tool_failed", "Any news?")
    assert "Not done: waive" in first["answer"]
    assert [run["status"] for run in ana.read("/v1/runs")] == ["failed", "failed", "done", "resumed"]
    assert [run["id"] for run in ana.read("/v1/runs?status=failed&search=dear")] == [first["run_id"]]
    assert bo.get(f"/v1/runs?before={first['id']}").json() == {"error": f"There is no run {first['id']}."}


def test_a_customer_is_told_no_address(server, ana, boss):
    events = ana.chat("unreachable", "c") + ana.chat("!waive lost", "c")
    boss.post(f"/v1/approvals/{events[-2]['id']}", json={"approved": True}).raise_for_status()
    runs = [f"/v1/runs/{run['id']}{end}" for run in ana.read("/v1/runs") for end in ("", "/diagram")]
    told = str(events) + "".join(ana.get(path).raise_for_status().text for path in ["/v1/conversations/c", *runs])
    assert "The server at [address]" in told and "No answer from [address]" in told and ".invalid" not in told
    assert "gpu7.invalid" in server.log and "fees.invalid" in server.log


def test_a_turn_with_a_key_can_be_stopped(server, ana, bo):
    with ana.streaming("/v1/chat/stream", {"message": f"hold:{(gate := unique())}", "conversation": "c"}, "k"):
        server.wait_for(f"held {gate}")
        assert bo.post("/v1/chat/stop", headers={"Idempotency-Key": "k"}).status_code == 204
        assert f"stopped {gate}" not in server.ledger()
        ana.post("/v1/chat/stop", headers={"Idempotency-Key": "k"}).raise_for_status()
        assert ana.read("/v1/conversations/c")[0]["reason"] == "hung_up"
    assert [run["status"] for run in ana.read("/v1/runs")] == ["cancelled"]
