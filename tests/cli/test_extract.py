"""The command, against an OpenAI-compatible server on loopback that answers with the order code in the prompt."""

import csv
import io
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from openpyxl import load_workbook

from tests.documents.samples import SCAN, text_page, write_pdf
from workflows.batch import inputs
from workflows.batch.tables import output
from workflows.cli.extract import main
from workflows.documents import ocr
from workflows.documents.tables import read_rows
from workflows.review import Reviewer
from workflows.runs import load_run, open_store
from workflows.runs.errors import NotFoundError

ROOT = Path(__file__).resolve().parents[2]
JOB = ["--fields", "code:verbatim", "--model", "clerk"]


class Clerk(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        code = [None, *re.findall(r"X(?:\d+|bad)", json.dumps(request["messages"]))][-1]
        if code in self.server.held:
            self.server.released.wait(120)
            return
        self.server.asked.append(code)
        content = "no" if code == "Xbad" else json.dumps({"code": code})
        chunk = {"choices": [{"index": 0, "delta": {"content": content}, "finish_reason": "stop"}]}
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


@pytest.fixture(autouse=True)
def server(tenon_home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Server(("127.0.0.1", 0), Clerk) as server:
        server.asked, server.held, server.released = [], set(), threading.Event()
        entry = {"source": f"http://127.0.0.1:{server.server_port}/v1", "context_window": 8192, "retries": 0}
        (tenon_home / "models.yaml").write_text(json.dumps({"models": {"clerk": entry, "other": entry}}))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


@pytest.fixture
def tenon(capsys):
    """Runs the command; gives its exit code, the JSON of each line on stdout, and stderr."""

    def run(*argv):
        code = main(list(argv))
        out, err = capsys.readouterr()
        return code, [json.loads(line) for line in out.splitlines()], err

    return run


def table(count=3, name="in.csv"):
    Path(name).write_text("id,text\n" + "".join(f"r{number},订单 X{number}\n" for number in range(count)))
    return name


def test_a_text_prints_its_value_and_writes_nothing_here(tenon):
    assert tenon("see report.pdf, about X7", *JOB) == (0, [{"code": "X7"}], "")
    assert not list(Path().iterdir())


def test_doubts_about_one_text_go_to_stderr(tenon):
    Path("long.txt").write_text("Order X1 is late.\n\n" + "Nothing of note happened today.\n\n" * 1500 + "Order X2.")
    code, (value,), err = tenon("long.txt", *JOB, "--min-confidence", "0.5")
    assert (code, value["code"] in ("X1", "X2")) == (0, True)
    assert re.search(r'^conflict: /code is "X[12]", but the text also gives "X[12]"$', err, re.M)
    assert re.search(r"^review: .*no probabilities", err, re.M)


def test_a_row_that_is_run_again_waits_for_review_once(tenon):
    Path("in.csv").write_text("id,text\na,Xbad\nb,Xbad\n")
    queue = open_store().review
    tenon("in.csv", *JOB)
    runs = {record["run_id"] for record in tenon("in.csv", *JOB)[1]}
    assert {item.run_id for item in queue.items()} == runs and len(runs) == 2
    queue.settle(next(queue.items()).id, "dismissed")
    runs = {record["run_id"] for record in tenon("in.csv", *JOB)[1]}
    assert {item.run_id for item in queue.items()} == runs


def test_half_an_emoji_stops_nothing(tenon):
    Path("in.jsonl").write_text('{"id": "\\ud83d", "text": "X1"}\n')
    assert tenon("in.jsonl", *JOB)[1][0]["id"] == "\ud83d"


def test_a_table_prints_records_and_a_summary(tenon):
    Path("in.jsonl").write_text('{"id": "a", "body": "订单 X1"}\n{"body": ""}\n{oops\n{"body": "Xbad"}\n')
    code, records, err = tenon("in.jsonl", "--column", "body", *JOB)
    assert code == 1
    keys = "id value sources confidence attempts was_fixed needs_review error model run_id adjustments unsourced read"
    keys += " escalated_from"
    assert " ".join(records[0]) == keys
    assert records[0]["sources"] == {"/code": {"start": 3, "end": 5, "text": "X1"}}
    assert [(record["id"], bool(record["error"])) for record in records] == [
        ("a", False),
        (2, True),
        (3, True),
        (4, True),
    ]
    assert "4 rows: 1 ok, 0 for review, 3 failed" in err


def test_a_folder_with_pages_scans_and_a_report(tenon, monkeypatch):
    monkeypatch.setattr(ocr, "ocr_available", lambda: False)
    Path("in").mkdir()
    write_pdf(Path("in/1.pdf"), text_page("cover"), text_page("order X1"), SCAN)
    write_pdf(Path("in/2.pdf"), SCAN)
    Path("in/3.txt").write_text("订单 X3 还没发货", encoding="gbk")
    code, (partial, scan, text), _ = tenon("in", *JOB, "--flow", "report.html")
    assert (code, partial["id"], partial["sources"]["/code"]["page"], partial["needs_review"]) == (
        1,
        "in/1.pdf",
        2,
        True,
    )
    assert "is a scan" in scan["error"]
    assert text["value"] == {"code": "X3"}
    assert "in/2.pdf" in Path("report.html").read_text()
    assert {item.kind for item in open_store().review.items()} == {"unreadable", "needs_review"}


@pytest.mark.parametrize(
    ("data", "flags", "values"),
    [
        ("订单 X1 还没发货\n第二行".encode("gbk"), [], [{"code": "X1"}]),
        (b'{"text": "X1"}\n{"text": "X2"}\n', ["-"], [{"code": "X1"}, {"code": "X2"}]),
        (b'[{"text": "X1"},\n {"text": "X2"}]', [], [{"code": "X1"}, {"code": "X2"}]),
        (b'{"order": "X1"}', [], [{"code": "X1"}]),
        (b"body\nX1\n", ["-", "--column", "body"], [{"code": "X1"}]),
    ],
)
def test_stdin(tenon, monkeypatch, data, flags, values):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert [line.get("value", line) for line in tenon(*flags, *JOB)[1]] == values


@pytest.mark.parametrize(
    ("argv", "code", "message"),
    [
        (["report.pdf", *JOB], 2, "There is no file report.pdf"),
        (["./contracts", *JOB], 2, "There is no file"),
        (["", *JOB], 1, "empty"),
        (["Xbad", *JOB], 1, "No valid result after 5 attempts"),
        (["X1", "--schema", "Nope"], 2, "There is no schema"),
        (["X1", "--schema", "TicketInfo", *JOB], 2, "not allowed with"),
        (["X1", *JOB, "--examples", "gone.jsonl"], 2, "gone.jsonl"),
        (["in.csv", "--model", "clerk"], 2, "--schema or with --fields"),
        (["in.csv", "--column", "body", *JOB], 2, 'in.csv has no column "body" (it has: id, text). Name one with'),
        (["in.csv", *JOB, "--out", "out.txt"], 2, "must end in"),
        (["in.csv", *JOB, "--out", "out.csv", "--from-review"], 2, "must still have its checkpoint"),
        (["in.csv", *JOB, "--out", "no/out.csv"], 2, "there is no folder no"),
        (["in.csv", *JOB, "--out", "in.csv"], 2, "already exists"),
        (["in.csv", *JOB, "--out", "in.csv", "--overwrite"], 2, "both an input and an output"),
        (["in.csv", "--fields", "a", "--model", "./gone", "--out", "out.csv"], 2, "gone"),
    ],
)
def test_bad_input_gets_one_line(tenon, argv, code, message):
    table()
    got, out, err = tenon(*argv)
    assert (got, out, err.count("\n"), list(Path().iterdir())) == (code, [], 1, [Path("in.csv")])
    assert message in err


@pytest.mark.parametrize("text", ["X1", "Xbad"])
@pytest.mark.parametrize("flags", [[], ["--no-record"]])
def test_flow_draws_the_run_whatever_its_end(tenon, tenon_home, text, flags):
    tenon(text, *JOB, "--flow", "run.html", *flags)
    assert "validate_json" in Path("run.html").read_text()
    open_store().flush()
    assert (tenon_home / "tenon.db").exists() == (not flags)


def test_a_batch_that_is_not_recorded_keeps_no_runs(tenon):
    code, records, _ = tenon(table(), *JOB, "--no-record")
    assert (code, len(records)) == (0, 3)
    with pytest.raises(NotFoundError):
        load_run(records[0]["run_id"])


def test_tables_out_keep_the_inputs_columns_and_no_formula(tenon):
    Path("in.csv").write_text("code,text\n007,=X1+订单\n")
    assert tenon("in.csv", *JOB, "--out", "out.csv")[:2] == tenon("in.csv", *JOB, "--out", "out.xlsx")[:2] == (0, [])
    header = ["code", "text", "tenon_code", "tenon_confidence", "tenon_review", "tenon_error"]
    assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert list(csv.reader(Path("out.csv").read_text("utf-8-sig").splitlines())) == [
        header,
        ["007", "'=X1+订单", "X1", "", "False", ""],
    ]
    sheet = load_workbook("out.xlsx").active
    assert list(sheet.values) == [tuple(header), ("007", "=X1+订单", "X1", None, False, None)]
    assert sheet["B2"].data_type == "s"


@pytest.mark.parametrize("out", ["out.jsonl", "out.csv", "out.xlsx", "out.parquet"])
def test_a_finished_file_is_kept_until_overwrite(tenon, server, out):
    argv = [table(), *JOB, "--out", out]
    tenon(*argv)
    before = Path(out).read_bytes()
    assert tenon(*argv)[0] == 0
    for change, named in [(["--fields", "code"], "schema"), (["--model", "other"], "model")]:
        code, _, err = tenon(*argv, *change)
        assert (code, f"The {named} has changed" in err) == (2, True)
    table(4)
    assert "The input has changed" in tenon(*argv)[2]
    assert (len(server.asked), Path(out).read_bytes()) == (3, before)
    assert tenon(*argv, "--overwrite")[0] == tenon(*argv, "--overwrite")[0] == 0
    assert (len(server.asked), len(list(read_rows(out)))) == (11, 4)


def test_edits_to_the_output_are_never_lost(tenon, server):
    argv = [table(), *JOB, "--out", "out.csv"]
    tenon(*argv)
    original = Path("out.csv").read_bytes()
    for edited in (original.replace(b",X1,", b",mine,"), original[:-4], original + b"mine\r\n"):
        Path("out.csv").write_bytes(edited)
        torn = original.startswith(edited)
        assert (tenon(*argv)[0], Path("out.csv").read_bytes()) == ((0, original) if torn else (2, edited))
    Path("out.csv").unlink()
    assert (tenon(*argv)[0], Path("out.csv").read_bytes(), len(server.asked)) == (0, original, 3)


def test_a_line_break_in_a_cell_is_no_edit_even_where_a_kill_tore_it(tenon):
    Path("in.csv").write_text('id,text\na,"one\ntwo\nX1"\n')
    argv = ["in.csv", *JOB, "--out", "out.csv"]
    tenon(*argv)
    original = Path("out.csv").read_bytes()
    for end in range(0, len(original) + 1, 4):
        Path("out.csv").write_bytes(original[:end])
        assert (tenon(*argv)[0], Path("out.csv").read_bytes()) == (0, original)


def test_an_edit_to_a_line_of_json_is_never_lost(tenon):
    argv = [table(), *JOB, "--out", "out.jsonl"]
    tenon(*argv)
    original = Path("out.jsonl").read_text()
    for old, new in [('{"code": "X1"}', '{"code": "mine"}'), ('{"code": "X1"}', "{}"), ('"id"', '"mine": 1, "id"')]:
        Path("out.jsonl").write_text(edited := original.replace(old, new))
        assert (tenon(*argv)[0], Path("out.jsonl").read_text()) == (2, edited)


@pytest.mark.parametrize("out", ["out.jsonl", "out.csv", "out.xlsx"])
def test_a_new_reader_or_output_key_refuses_nothing(tenon, server, monkeypatch, out):
    """The new reader passes over the first row, and finds another column."""
    argv = [table(), *JOB, "--out", out]
    tenon(*argv)

    def new_reader(*args, **options):
        return (replace(row, cells=row.cells | {"new": 1}) for row in list(read_rows(*args, **options))[1:])

    monkeypatch.setattr(inputs, "read_rows", new_reader)
    monkeypatch.setattr(output, "_PRINTED", (*output._PRINTED, "usage"))
    assert tenon(*argv)[0] == tenon(*argv)[0] == 0
    assert [row.get("code") or row.get("value")["code"] for row in read_rows(out)] == ["X1", "X2"]
    assert len(server.asked) == 5


@pytest.mark.parametrize("out", ["out.csv", "out.xlsx"])
def test_the_table_is_written_again_with_the_review_queues_corrections(tenon, server, out):
    Path("in").mkdir()
    for name, text in [("1.txt", "X1, not X2"), ("2.txt", "X3"), ("3.txt", "X4 or Xbad"), ("4.pdf", "damaged")]:
        Path("in", name).write_text(text)
    argv = ["in", *JOB, "--min-confidence", "0.5", "--max-attempts", "1", "--concurrency", "1", "--out", out]

    def corrected(*flags):
        tenon(*argv, "--from-review", *flags)
        return [(row.get("code") or None, str(row.get("tenon_review"))) for row in read_rows(out)]

    tenon(*argv)
    reviewer = Reviewer()
    wrong, right, failed, unreadable = reviewer.items()
    reviewer.correct(wrong.id, {"code": "X1"})
    reviewer.correct(failed.id, {"code": "X4"})
    reviewer.correct(unreadable.id, {"code": "X5"}, text="X5")
    assert corrected() == [("X1", "False"), ("X3", "True"), ("X4", "False"), ("X5", "False")]
    reviewer.dismiss(wrong.id)
    reviewer.accept(right.id)
    with Path(out).open("ab") as file:
        file.write(b"mine\r\n")
    assert "may hold changes of yours" in tenon(*argv, "--from-review")[2]
    assert corrected("--overwrite") == [("X2", "True"), ("X3", "False"), ("X4", "False"), ("X5", "False")]
    assert len(server.asked) == 3


@pytest.mark.skipif(os.name != "posix", reason="limits the size of files")
def test_a_full_disk_gets_one_line_and_loses_no_row(tenon, server):
    import resource

    argv = [table(30), *JOB, "--out", "out.csv", "--no-record", "--concurrency", "2"]
    done = subprocess.run(
        [sys.executable, "-B", "-m", "workflows.extract", *argv],
        env={**os.environ, "PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000)),
    )
    assert done.returncode == 1
    assert re.fullmatch(r"error: out.csv.checkpoint: File too large. \d+ of 30 rows are saved; .*\n", done.stderr)
    assert (tenon(*argv)[0], len(list(read_rows("out.csv")))) == (0, 30)
    assert len(server.asked) <= 32


@pytest.mark.skipif(os.name != "posix", reason="limits the size of files")
def test_a_checkpoint_is_named_also_when_it_is_read_after_the_disk_filled(tmp_path):
    script = """
import contextlib, resource
from workflows.batch.checkpoint import Checkpoint
from workflows.batch.row import BatchRow
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
with Checkpoint("rows") as checkpoint:
    checkpoint.add(0, 0, BatchRow(value=None))
    with contextlib.suppress(OSError):
        checkpoint.add(1, 1, BatchRow(value="x" * 1000))
    checkpoint.read(0)
"""
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, "-B", "-c", script], cwd=tmp_path, env=environment, capture_output=True)
    assert done.stderr.endswith(b"File too large: 'rows'\n")


@pytest.mark.parametrize(
    ("out", "stop", "flags"),
    [("out.jsonl", signal.SIGKILL, []), ("out.xlsx", signal.SIGKILL, ["--overwrite"]), ("out.csv", signal.SIGINT, [])],
)
def test_the_same_command_goes_on_after_a_kill(tenon, server, out, stop, flags):
    argv, checkpoint = [table(40), *JOB, "--out", out, *flags], Path(f"{out}.checkpoint")
    server.held = {"X5", "X30"}
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    with subprocess.Popen(
        [sys.executable, "-m", "workflows.extract", *argv],
        env=environment,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A shell's background job ignores it.
    ) as child:
        try:
            while not (checkpoint.exists() and checkpoint.read_bytes().count(b"\n") == 38):
                assert child.poll() is None, child.stderr.read()
                time.sleep(0.05)
            assert "Another process" in tenon(*argv)[2]
        finally:
            child.send_signal(stop)
        if stop == signal.SIGINT:
            assert child.wait(30) == 130
            assert child.stderr.read() == b"Interrupted. 38 of 40 rows are saved; the same command goes on.\n"
    server.held = set()
    assert tenon(*argv)[0] == 0
    assert [row.get("id") for row in read_rows(out)] == [f"r{number}" for number in range(40)]
    assert sorted(server.asked) == sorted(f"X{number}" for number in range(40))


def test_help_loads_nothing_heavy():
    argv = [sys.executable, "-X", "importtime", "-m", "workflows.extract", "--help"]
    done = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True, check=True)
    assert "--min-confidence" in done.stdout
    assert not re.findall(r"\| +(torch|transformers|pandas|sqlalchemy|llama_index\.core|openpyxl)$", done.stderr, re.M)


@pytest.mark.model
def test_a_real_model_quotes_each_row(tenon, small_model):
    texts = ["I live in Paris.", "We moved to Oslo last year."]
    code, records, _ = tenon(*texts, "--fields", "city:verbatim", "--model", small_model)
    assert (code, [record["id"] for record in records]) == (0, [1, 2])
    spans = [
        (text, record["sources"]["/city"]) for text, record in zip(texts, records, strict=True) if record["sources"]
    ]
    assert spans
    assert all(text[span["start"] : span["end"]] == span["text"] for text, span in spans)


def test_a_limit_reads_no_further(tenon, server):
    code, lines, _ = tenon(table(5), "missing.csv", *JOB, "--limit", "2")
    assert (code, [line["id"] for line in lines], sorted(server.asked)) == (0, ["r0", "r1"], ["X0", "X1"])


@pytest.mark.parametrize("out", ["out.csv", "out.xlsx"])
def test_a_job_goes_on_past_its_limit_and_never_loses_rows(tenon, server, out):
    def run(*flags):
        code, _, err = tenon(table(5), *JOB, "--out", out, *flags)
        assert code == 0, err
        return len(list(read_rows(Path(out)))), len(server.asked)

    assert run("--limit", "2") == (2, 2)
    assert run("--limit", "3") == (3, 3)
    assert run("--limit", "1") == (3, 3)
    assert run() == (5, 5)
    assert run("--limit", "1", "--overwrite") == (1, 6)


@pytest.mark.parametrize("out", ["out.csv", "out.xlsx"])
def test_a_cascade_names_who_answered_and_is_part_of_the_job(tenon, server, out):
    job = [table(2), *JOB, "--min-confidence", "0.5", "--out", out]
    for _ in range(2):  # The second run finds its own file unchanged.
        code, _, err = tenon(*job, "--escalate-to", "other")
        assert (code, len(server.asked)) == (0, 4)
        assert "2 (100%) went to the larger model" in err
    assert [row.get("tenon_model") for row in read_rows(Path(out))] == ["other", "other"]
    assert "has changed" in tenon(*job)[2]
