import io
import json
import time
from datetime import datetime

import openpyxl
import pyarrow.parquet
import pytest

from tests.serve.servers import unique
from workflows.runs.store import open_store
from workflows.runs.store.deleting import retention
from workflows.runs.store.uploads import upload_digest
from workflows.serve.settings import MAX_UPLOAD_BYTES

CSV = ("订单.csv", "id,备注\nA1,from Bergen to Oslo\nA2,\nA3,寄到 成都市\nA4,nonsense\n".encode("gb18030"))


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return "book.xlsx", data.getvalue()


def test_a_table_becomes_a_job_whose_downloads_hold_the_corrections(ana, bo, reviewer):
    path = ana.finished(ana.upload("/v1/jobs", CSV, column="备注", min_confidence="0.9", encoding="gb18030"))
    assert (ana.read(path)["name"], ana.read(path)["failed"]) == ("订单.csv", 2)
    items = {one["row"]: one for one in reviewer.read(f"/v1/review?job={ana.read(path)['id']}")}
    assert sorted(items) == [2, 4, 5] and items[2]["file"] == "订单.csv"
    settle = f"/v1/review/{items[2]['id']}"
    reviewer.post(settle, json={"action": "correct", "value": {"city": "Bergen"}}).raise_for_status()

    def download(format):
        return io.BytesIO(ana.get(f"{path}/export", params={"format": format}).raise_for_status().content)

    assert download("csv").read().decode("utf-8-sig").splitlines()[:3] == [
        "id,备注,city,tenon_confidence,tenon_review,tenon_error",
        "A1,from Bergen to Oslo,Bergen,,False,",
        "A2,,,,True,The text is empty.",
    ]
    cell = openpyxl.load_workbook(download("xlsx"))["Results"]["C2"]
    assert (cell.value, cell.comment.text) == ("Bergen", '"Bergen"\nCorrected in review.')
    assert json.loads(download("jsonl").readline())["sources"] == {"/city": {"start": 5, "end": 11, "text": "Bergen"}}
    assert pyarrow.parquet.read_table(download("parquet"))["city"].to_pylist() == ["Bergen", None, "成都市", None]
    states = [row["state"] for row in ana.read(f"{path}/table")["rows"]]
    assert states == ["corrected", "failed", "needs_review", "failed"]

    reviewer.post(settle, json={"action": "reopen"}).raise_for_status()
    assert ana.read(f"{path}/results")[0]["value"] == {"city": "Oslo"}
    others = [bo.get(f"{path}/{part}") for part in ("export", "table", "rows/0")]
    others += [bo.delete(path), bo.post(f"{path}/review", json={"rows": [0]})]
    assert {answer.status_code for answer in others} == {404}


def test_a_workbooks_columns_are_offered_and_its_cells_keep_their_types(ana):
    book = workbook(notes=[["a"], ["b"]], orders=[["day", "body"], [datetime(2024, 3, 1), "to Lima"]])
    assert ana.upload("/v1/columns", book).json()["sheet"] == "notes"
    preview = ana.upload("/v1/columns", book, sheet="orders").json()
    assert (preview["columns"], preview["rows"], preview["total"]) == (["day", "body"], [["2024-03-01", "to Lima"]], 1)
    path = ana.finished(ana.upload("/v1/jobs", book, column="body"))
    rows = openpyxl.load_workbook(io.BytesIO(ana.get(f"{path}/export").content))["Results"].values
    assert list(rows)[1][:3] == (datetime(2024, 3, 1), "to Lima", "Lima")


def test_a_row_that_the_model_was_sure_of_can_be_sent_to_review_once(ana, reviewer):
    path = ana.finished(ana.post("/v1/jobs", json={"texts": ["from Bergen to Oslo", " "]}))
    first, again = (ana.post(f"{path}/review", json={"rows": [0, 1]}).json()["items"] for _ in range(2))
    assert first == again and first[1] is None
    assert ana.read(f"{path}/table")["rows"][0]["state"] == "needs_review"
    reviewer.post(f"/v1/review/{first[0]}", json={"action": "correct", "value": {"city": "Bergen"}}).raise_for_status()
    assert ana.read(f"{path}/rows/0")["value"] == {"city": "Bergen"}


def test_a_bad_document_fails_alone_and_the_files_go_with_the_job(server, ana):
    files = [("../a.txt", b"in Oslo"), ("b.pdf", b"%PDF-1.4 damaged"), ("c.html", b"<p>in <b>Rome</b>")]
    path = ana.finished(ana.upload("/v1/jobs", *files))
    records = ana.read(f"{path}/results")
    assert [(one["id"], one["value"]) for one in records] == [
        ("../a.txt", {"city": "Oslo"}),
        ("b.pdf", None),
        ("c.html", {"city": "Rome"}),
    ]
    assert records[1]["error"].startswith("b.pdf is not a PDF")
    other = ana.finished(ana.upload("/v1/jobs", files[0]))
    assert ana.delete(path).status_code == 204 and server.store.uploads.size(ana.name) == len(files[0][1])
    assert ana.read(f"{other}/rows/0")["text"] == "in Oslo"


def test_prune_removes_the_files_of_jobs_that_have_ended(tenon_home):
    store = open_store()
    for id, data in (("ended", b"1"), ("running", b"22")):
        store.jobs.create(id, "ana", {}, [{"id": 1, "upload": upload_digest(data)}], files=[data])
    store.jobs.cancel("ended", "ana")
    retention.prune(store.database, time.time() + 1)
    assert store.uploads.size("ana") == 2


def test_a_cancelled_jobs_download_keeps_the_rows_that_were_not_done(server, ana):
    server.store.jobs.create(id := unique(), ana.name, {}, [{"id": 1, "text": "in Oslo"}])
    ana.post(f"/v1/jobs/{id}/cancel")
    assert "1,in Oslo,,,True,The job was cancelled" in ana.get(f"/v1/jobs/{id}/export?format=csv").text


def test_extract_takes_a_document_or_a_table(ana):
    record = ana.upload("/v1/extract", ("a.txt", b"in Oslo"), schema='{"properties": {"city": {}}}').json()
    assert (record["id"], record["value"]) == ("a.txt", {"city": "Oslo"})
    records = ana.upload("/v1/extract", ("a.csv", b"text\nin Oslo\nin Rome\n")).json()
    assert [one["value"]["city"] for one in records] == ["Oslo", "Rome"]


@pytest.mark.parametrize(
    ("file", "fields", "why"),
    [
        (CSV, {"encoding": "gb18030"}, '订单.csv has no column "text" (it has: id, 备注)'),
        (("a.csv", b"text\n"), {}, "a.csv has no rows"),
        (("a.csv", b"text\n" + b"a b\n" * 10_001), {}, "10,000 rows"),
        (("a.xlsx", b"PK\x03\x04 cut"), {}, "a.xlsx"),
        (("a.txt", b"a"), {"encoding": "nothing"}, "encoding: "),
        (("a.txt", b"a"), {"min_confidence": "7"}, "min_confidence: "),
        (("a.txt", b"a"), {"llm": "some/model"}, "llm: Extra inputs"),
        (("a.txt", b"a"), {"schema": "a:flaot"}, "unknown type"),
    ],
    ids=range(8),
)
def test_an_upload_that_cannot_be_used_is_refused_and_leaves_nothing(server, trainer, file, fields, why):
    answer = trainer.upload("/v1/jobs", ("good.txt", b"in Oslo"), file, **fields)
    assert answer.status_code == 422 and why in answer.json()["error"] and "/tmp" not in answer.text
    assert server.store.uploads.size(trainer.name) == 0


def test_uploads_have_limits(server, ana):
    def chunks():
        yield b'--x\r\nContent-Disposition: form-data; name="file"; filename="a.txt"\r\n\r\n'
        yield from [b"a" * 2**20] * (MAX_UPLOAD_BYTES // 2**20)

    endless = ana.post("/v1/jobs", content=chunks(), headers={"Content-Type": "multipart/form-data; boundary=x"})
    assert endless.status_code == 413
    assert "Maximum number of files" in ana.upload("/v1/jobs", *[("a.txt", b"a")] * 1001).json()["error"]
    ana.finished(ana.upload("/v1/jobs", ("large.pdf", b"%PDF-" + bytes(2**20))))
    assert "Delete some of your jobs" in ana.upload("/v1/jobs", ("a.txt", b"in Oslo")).json()["error"]
