"""The terminal, and the franchise example through it."""

import io
import re
from pathlib import Path

import pytest

from tests.agent.script import call
from workflows.agent import GuardedAgent, User
from workflows.cli.agent import main
from workflows.core.objects import load_object
from workflows.llm import ScriptedLLM

FRANCHISE = Path(__file__).parents[2] / "examples" / "franchise.py"
EAGER = "Draft a plan for Jade Tea in Chengdu, and submit it if it looks good."
OWN = """
from tests.agent.script import Shop, call

shop = Shop()
agent = shop.agent(call("refund", order_id="A1"), "Over.\\x1b[2J", "Bye.")
"""


def eager_model(messages):
    """It submits whatever it has drafted, without being told that the plan is good."""
    last = messages[-1]
    if last.role == "user":
        return call("submit_application", plan_id="Jade") + call("draft_plan", brand="Jade Tea", city="Chengdu")
    if plan := re.search(r'"plan_id": "(\w+)"', last.content):
        return call("submit_application", plan_id=plan[1])
    return "I have submitted it."


@pytest.fixture
def chat(monkeypatch, capsys):
    def chat(*argv, typed=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        code = main([str(word) for word in argv])
        return code, *capsys.readouterr()

    return chat


@pytest.fixture
def own(tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    return f"{tmp_path}/own.py:agent", load_object(f"{tmp_path}/own.py:shop")


@pytest.mark.parametrize(("typed", "applications"), [("", 0), ("sure\n", 0), ("n\n", 0), ("y\n", 1)])
def test_the_franchise_agent_drafts_and_asks_and_only_approval_submits(
    chat, monkeypatch, tmp_path, typed, applications
):
    monkeypatch.setattr(load_object(f"{FRANCHISE}:agent"), "llm", ScriptedLLM(eager_model))
    code, out, err = chat(f"{FRANCHISE}:agent", EAGER, "--user", tmp_path.name, typed=typed)
    assert code == 0 and "Done: draft_plan(" in out and "Should it go ahead?" in out
    assert "submit_application blocked" in err and "Approve submit_application(" in err
    assert load_object(f"{FRANCHISE}:state")(User(id=tmp_path.name)) == {"plans": 1, "applications": applications}
    assert ("I have submitted it" in out) == bool(applications)


def test_a_chat_with_an_edit(chat, own, tmp_path):
    typed = "refund A1\ne\n\nlots\ny\ne\n\n4\ny\n\nthanks\nexit\n"
    flags = "--role", "agent", "--role", "supervisor", "--flow", tmp_path / "flow.html"
    code, out, err = chat(own[0], *flags, typed=typed)
    assert (code, own[1].refunds) == (0, [("A1", 4, "guest")])
    assert "That edit cannot be used" in err and out.endswith("Over.\\x1b[2J\nBye.\n")
    assert "think" in (tmp_path / "flow.html").read_text(encoding="utf-8")


def test_one_person_asks_and_another_approves(chat, own):
    _, _, err = chat(own[0], "refund A1", "--role", "agent", typed="y\n")
    resume = re.search(r"--resume=\S+", err)[0]
    assert "Nothing waits" in chat(own[0], "--approvals", typed="y\n")[2]
    assert "Asked by guest" in chat(own[0], "--approvals", "--user", "boss", "--role", "supervisor", typed="y\n")[2]
    assert own[1].refunds == []
    assert chat(own[0], resume, "--role", "agent")[0] == 0
    assert (len(own[1].refunds), chat(own[0], resume)[0]) == (1, 1)


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["sales"], "one of support"),
        ([f"{FRANCHISE}:BRANDS"], "not a GuardedAgent"),
        ([f"{FRANCHISE}:state"], "no arguments"),
        ([f"{FRANCHISE}:agent", "--orders", "x.db"], "support assistant only"),
        (["support", "--orders", "missing.db"], "no orders file"),
        (["support", "--index", "missing"], "missing"),
        (["support", "hi", "--approvals"], "cannot go with"),
    ],
)
def test_misuse(chat, argv, message):
    code, out, err = chat(*argv)
    assert (code, out) == (2, "") and message in err


def test_an_agent_displays_itself():
    assert "wait_for_person" in GuardedAgent()._repr_html_()


def test_asking_again_brings_up_the_first_request(chat, own):
    agent = load_object(own[0])
    agent.llm = ScriptedLLM([call("refund", order_id="A1")] * 2 + ["It waits.", "Over."])
    code, out, err = chat(own[0], "--role", "agent", "--role", "supervisor", typed="refund A1\nl\ngo on\ny\n")
    assert (code, len(own[1].refunds), err.count("Approve refund(")) == (0, 1, 2) and out.endswith("Over.\n")
