import json
import subprocess
import sys

import pytest

from tests.ask.library import FILES, MINILM, reader, write
from workflows.cli.ask import main
from workflows.llm.registry import wrapping_backends


@pytest.mark.model
def test_index_then_ask(tmp_path, capsys, tenon_home):
    write(tmp_path / "docs", {**FILES, "broken.docx": b"junk"})
    (tmp_path / "hr.py").write_text("def facts(user): return {'id': user.id}\ndef rule(case): return case.facts['id']")
    assert main(["index", str(tmp_path / "docs"), "--index", "hr", "--embedding", MINILM]) == 1
    out, err = capsys.readouterr()
    assert out.strip() == str(tenon_home / "indexes/hr")
    assert "4 added" in err and "review item" in err and "2020版）.md is not in force" in err

    def asked(*words):
        with wrapping_backends(lambda _: reader("带薪", "奖金上限").backend):
            assert main([*words, "--index", "hr", "--quotes-only"]) == 0
        return capsys.readouterr().out

    assert "五天" in asked("每年有几天带薪假期", "--on", "2021-01-01")
    assert "麒麟" in asked("高管奖金上限", "--role", "manager")
    assert "人工复核" in asked("高管奖金上限")
    own = ["--user", "u7", "--lookup", f"{tmp_path}/hr.py:facts", "--rule", f"{tmp_path}/hr.py:rule"]
    assert json.loads(asked("每年有几天带薪假期", "--json", *own))["findings"] == ["u7"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "QUESTION"),
        (["年假？"], "ask index FOLDER"),
        (["index"], "FOLDER"),
        (["--index", "a", "index", "nowhere"], "no folder"),
    ],
)
def test_misuse(words, message, capsys):
    assert main(words) == 2
    assert message in capsys.readouterr().err


def test_help_loads_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "workflows.ask", "--help"], capture_output=True, text=True
    )
    assert "--quotes-only" in done.stdout
    assert not any(name in done.stderr for name in ("llama_index.core", "torch", "sqlalchemy", "rjieba"))
