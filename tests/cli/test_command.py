import logging
import re
import signal
import subprocess
import sys

import pytest

from workflows.cli.shared import progress
from workflows.cli.shared.command import Parser, command, print_json
from workflows.cli.shared.flags import add_extraction_flags, add_schema_flags, extraction_options, schema_from
from workflows.cli.shared.schema import load_schema
from workflows.core.errors import InputError, SchemaError, UsageError
from workflows.core.objects import load_object
from workflows.schemas import TicketInfo


def raising(error):
    @command
    def main(argv):
        raise error

    return main


@pytest.mark.parametrize(
    ("error", "code", "line"),
    [
        (InputError("Empty."), 1, "error: Empty."),
        (SchemaError("Two\nlines."), 2, "error: Two lines."),
        (MemoryError(), 1, "error: Out of memory."),
        (RuntimeError("CUDA out of memory. Tried to allocate\n2 GiB"), 1, "error: Out of memory."),
        (OSError(28, "No space left on device", "a.csv"), 1, "error: a.csv: No space left on device."),
        (KeyboardInterrupt(), 130, "Interrupted."),
    ],
)
def test_one_line_and_an_exit_code(capsys, error, code, line):
    assert raising(error)([]) == code
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert err.startswith(line)


def test_a_bug_keeps_its_traceback():
    with pytest.raises(ZeroDivisionError):
        raising(ZeroDivisionError())([])


def test_the_log_is_plain_lines_on_stderr(capsys):
    @command
    def main(argv):
        logging.getLogger("workflows.llm").info("Loading.")
        logging.getLogger("workflows.llm").warning("Weak.")
        return 0

    assert main([]) == main([]) == 0
    assert capsys.readouterr() == ("", "Loading.\nwarning: Weak.\n" * 2)


def test_progress_in_a_log_is_whole_lines_that_printing_does_not_repeat(capsys, monkeypatch):
    with progress.progress_bar(3, unit="row") as bar:
        bar.update()
        print_json(1)
    assert capsys.readouterr() == ("1\n", "")
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LOG_LINES", 1e-9)
    with progress.progress_bar(3, unit="row") as bar:
        bar.update()
        print_json(1)
    assert re.fullmatch(r"1 of 3 rows after \S+, \S+ to go\n", capsys.readouterr().err)


def spawn(body):
    source = (
        "import signal, threading, time\nfrom workflows.cli.shared.command import *\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"  # A shell's background job ignores Ctrl-C.
        "@command\ndef main(argv):\n"
    )
    arguments = [sys.executable, "-c", f"{source}    {body}\nrun(main)"]
    return subprocess.Popen(
        arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env={"PYTHONIOENCODING": "ascii"}
    )


def test_ctrl_c_does_not_wait_for_a_busy_thread():
    with spawn("threading.Thread(target=time.sleep, args=[600]).start(); print_json('成都'); time.sleep(600)") as child:
        assert child.stdout.readline().decode() == '"成都"\n'
        child.send_signal(signal.SIGINT)
        assert (child.wait(30), child.stderr.read()) == (130, b"Interrupted.\n")


def test_a_closed_pipe_ends_quietly():
    with spawn("while True: print_json(1)") as child:
        child.stdout.readline()
        child.stdout.close()
        assert (child.wait(30), child.stderr.read()) == (141, b"")


def parse(*argv):
    parser = Parser("extract")
    add_schema_flags(parser)
    add_extraction_flags(parser)
    return parser.parse_args(argv)


def test_flags_become_keywords():
    args = parse("--fields", "age:int", "--min-confidence", "0", "--on", "2025-03-31")
    assert list(schema_from(args)["properties"]) == ["age"]
    assert {name: str(value) for name, value in extraction_options(args).items()} == {
        "min_confidence": "0.0",
        "on": "2025-03-31",
    }


@pytest.mark.parametrize(
    "flag", ["--max-attempts=0", "--min-confidence=80", "--min-confidence=nan", "--on=1/2/25", "--max=2"]
)
def test_a_bad_flag_is_misuse(flag):
    with pytest.raises(UsageError, match=flag.partition("=")[0]):
        parse(flag)


def test_schemas_by_name_json_and_python(tmp_path):
    (tmp_path / "s.json").write_text('{"type": "object", "title": "订单"}', encoding="utf-16")
    (tmp_path / "json.py").write_text(
        "from __future__ import annotations\nimport json\nfrom pydantic import BaseModel\n"
        "class Line(BaseModel):\n    n: int = json.loads('1')\nclass Order(BaseModel):\n    lines: list[Line]\n"
    )
    assert load_schema("ticketinfo") is TicketInfo
    assert load_schema(f"{tmp_path}/s.json")["title"] == "订单"
    assert load_schema(f"{tmp_path}/json.py:Order")(lines=[{}]).lines[0].n == 1
    with pytest.raises(UsageError, match=r'has no "Oder" \(it has: .*Line, Order\)'):
        load_schema(f"{tmp_path}/json.py:Oder")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("Ticket", None, "There is no schema.*TicketInfo.*--fields"),
        ("gone.json", None, "Cannot read the schema"),
        ("gone.py:A", None, "There is no file"),
        ("a.json", "{", "is not JSON"),
        ("a.json", '{"type": "strin"}', "a.json: "),
        ("a.py:A", "\n1 / 0", "line 2: ZeroDivisionError"),
    ],
)
def test_a_bad_schema_says_why(tmp_path, monkeypatch, name, content, message):
    monkeypatch.chdir(tmp_path)
    if content:
        (tmp_path / name.partition(":")[0]).write_text(content)
    with pytest.raises(UsageError, match=message):
        load_schema(name)


def test_objects_by_name():
    assert load_object("log", {"log": "logging:Logger"}) is logging.Logger
    with pytest.raises(UsageError, match=r'no workflow "lag"\. Give one of log, or FILE\.py:name'):
        load_object("lag", {"log": "logging:Logger"}, what="workflow")


def test_a_logged_exception_keeps_its_cause(capsys):
    @command
    def main(argv):
        logging.getLogger("workflows.serve").error("A request failed.", exc_info=KeyError("the cause"))
        return 0

    assert main() == 0
    assert "KeyError: 'the cause'" in capsys.readouterr().err
