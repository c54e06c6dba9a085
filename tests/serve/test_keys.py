import json
import os
import pty
import re
import subprocess
import sys

from playwright.sync_api import expect

from tests.serve.servers import ROOT, unique, until
from workflows.cli.serve import main


def test_only_the_owner_gets_in_until_keys_are_added(start, tmp_path, capsys, monkeypatch):
    server = start().ready()
    store = ["--store", str(tmp_path / "tenon.db")]
    owner = server.owner()
    refusal = server.client().get("/v1/review")
    assert refusal.status_code == 401 and "keys owner" in refusal.text
    me = owner.read("/v1/me")
    assert (me["user"], me["roles"]) == ("guest", ["reviewer", "supervisor", "trainer"])
    assert owner.post("/v1/ask", json={"question": "Why?"}).status_code == 404
    assert owner.get("/v1/me", headers={"X-Forwarded-For": "192.0.2.1"}).status_code == 403
    assert owner.get("/v1/me", headers={"Host": "192.0.2.1"}).status_code == 421
    assert owner.key not in server.log and "keys owner --link" in server.log
    monkeypatch.setenv("TENON_HOME", str(tmp_path / "home"))
    assert (main(["keys", "owner"]), capsys.readouterr().out) == (0, f"{owner.key}\n")

    assert main(["keys", "add", "ana", "--role", "agent", *store]) == 0
    key = capsys.readouterr().out.strip()
    until(lambda: server.client(key).get("/v1/me").is_success)
    assert server.client(key).read("/v1/me")["roles"] == ["agent"]
    assert owner.get("/v1/me").is_success
    assert owner.get("/v1/me", headers={"Host": "192.0.2.1"}).status_code == 403
    assert not any(key[-32:].encode() in file.read_bytes() for file in tmp_path.glob("tenon.db*"))
    assert {file.stat().st_mode & 0o077 for file in [*tmp_path.glob("tenon.db*"), *tmp_path.glob("home/*")]} == {0}

    main(["keys", "list", "--json", *store])
    assert main(["keys", "revoke", json.loads(capsys.readouterr().out)["id"], *store]) == 0
    until(lambda: server.client(key).get("/v1/me").status_code == 401)
    assert main(["keys", "revoke", "none", *store]) == 1


def test_an_owners_key_that_others_can_read_is_refused(tenon_home, capsys):
    assert main(["keys", "owner", "--link"]) == 0
    assert capsys.readouterr().out.startswith("http://127.0.0.1:8000/#key=tenon_owner_")
    (tenon_home / "owner.key").chmod(0o644)
    assert main(["keys", "owner"]) == 2
    assert "not private" in capsys.readouterr().err


def test_the_link_on_the_terminal_signs_in_and_leaves_the_address_bar(browser, tmp_path):
    settings = json.dumps({"store": str(tmp_path / "tenon.db")})
    command = [sys.executable, "-m", "tests.serve.scripted_server", str(tmp_path), settings]
    screen, terminal = pty.openpty()
    with subprocess.Popen(command, cwd=ROOT, stderr=terminal) as server, os.fdopen(screen) as lines:
        os.close(terminal)
        try:
            link = next(found[0] for line in lines if (found := re.search(r"http://\S+#key=\S+", line)))
            url, _, key = link.partition("#key=")
            requested = []
            # In a new tab, and in one that already shows the form.
            for first in ("about:blank", url):
                page = browser.new_page()
                page.on("request", lambda request: requested.append(request.url))
                page.goto(first)
                page.goto(link)
                expect(page.locator("#who")).to_contain_text("guest", timeout=30_000)
                expect(page.locator(".sign-in")).to_have_count(0)
                assert page.url == url
                page.close()
            assert not any(key in address for address in requested)
        finally:
            server.kill()


def test_a_call_whose_key_has_been_revoked_does_not_run(server, boss):
    (ana,) = server.people(None)
    _, spare = server.store.keys.add(ana.name)
    until(lambda: server.client(spare).get("/v1/me").is_success)
    revoked, kept, late = unique(), unique(), unique()
    approvals = [ana.chat(f"!refund {revoked}", "c")[-2], server.client(spare).chat(f"!refund {kept}")[-2]]
    with ana.streaming("/v1/chat/stream", {"message": f"!pack {late} hold:{late}"}) as events:
        server.wait_for(f"held {late}")
        server.store.keys.revoke(ana.key.split("_")[1])
        server.release(late)
        assert [call["status"] for call in list(events)[-1]["result"]["calls"]] == ["blocked"]
    refusal, success = (boss.post(f"/v1/approvals/{one['id']}", json={"approved": True}) for one in approvals)
    assert (refusal.status_code, success.json()["status"]) == (409, "done") and "revoked" in refusal.text
    until(lambda: server.client(spare).read("/v1/conversations/c")[0]["calls"][0]["status"] != "waiting")
    assert {f"refund {revoked}", f"refund {kept}", f"pack {late}"} & set(server.ledger()) == {f"refund {kept}"}


def test_only_a_role_that_reads_everyones_texts_reads_the_operators_examples(start):
    server = start(examples=[{"text": "Patient ZEBRA71 lives in Lima", "expected": {"city": "Lima"}}]).ready()
    plain, reviewer = server.people(None, "reviewer")

    def shown_to(client, **options):
        run = f"/v1/runs/{client.extract('I live in Oslo', **options).json()['run_id']}"
        return client.get(run).raise_for_status().text + client.get(f"{run}/diagram").raise_for_status().text

    assert ["ZEBRA71" in shown_to(client) for client in (plain, reviewer)] == [False, True]
    assert "Only a reviewer" not in shown_to(plain, schema="city"), "that schema has no examples"
