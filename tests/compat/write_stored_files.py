"""Write a release's archive for the tests of stored files. Run it with that release's code on the path:

PYTHONPATH=RELEASE python tests/compat/write_stored_files.py tests/compat/stored-49ce040.tar.xz

The archive of 0693283 was written by this file as it stood in 49ce040, without what that release could not do.
"""

import asyncio
import contextlib
import json
import os
import sqlite3
import sys
import tarfile
import tempfile
from pathlib import Path

import openpyxl
import scenario
from transformers import BertConfig, BertModel

from tests.engine.tiny import make_model, make_tokenizer
from workflows.ask import build_index
from workflows.extract import extract, extract_many
from workflows.learn import learn
from workflows.llm import ScriptedLLM
from workflows.runs import open_store, recording

VERBS = ["writes to", "lives in", "likes", "left", "sees", "knows", "visits", "draws"]
EXAMPLES = [
    {"text": f"Ada {verb} {city}", "expected": {"city": city}} for verb in VERBS for city in ("Oslo", "Rome", "York")
]


async def write_turns():
    await scenario.agent_saying(["Hello, Ana."], []).run(message="I am Ana.", user=scenario.CLERK, conversation="chat")
    call = '<tool_call>{"name": "refund", "arguments": {"order_id": "A1001"}}</tool_call>'
    return await scenario.agent_saying([call], []).run(message="Refund order A1001.", user=scenario.CLERK)


def write_store():
    with recording():
        replies = ['{"city": "Paris"}', '```json\n{"city": "Oslo"}\n```']
        run = extract(scenario.TEXTS[0], "city:verbatim", llm=ScriptedLLM(replies))
        extract(scenario.TEXTS[0], "TicketInfo", llm=ScriptedLLM([json.dumps(scenario.TICKET)]), min_confidence=0.8)
        paused = asyncio.run(write_turns())
    open_store().flush()
    with scenario.serving() as client:
        ids = write_workbench(client)
        body = {"texts": scenario.TEXTS, "schema": "city:verbatim"}
        job = client.post("/v1/jobs", json=body).raise_for_status().json()["id"]
        scenario.until(lambda: client.get(f"/v1/jobs/{job}").json()["succeeded"] == 3)
    ids |= {"run": run.run_id, "turn": paused.id, "job": job, "key": open_store().keys.add("cy", ["reviewer"])[1]}
    Path("ids.json").write_text(json.dumps(ids))


def write_workbench(client):
    """A saved schema, a reviewed job, an extractor that was learnt from it, and an unfinished job of files."""

    def post(path, **request):
        return client.post(path, **request).raise_for_status().json()

    client.put("/v1/schemas/cities", json={"schema": "city:verbatim"}).raise_for_status()
    texts = [one["text"] for one in EXAMPLES if "Rome" not in one["text"]]
    reviewed = post("/v1/jobs", json={"texts": texts, "schema": "cities"})["id"]
    scenario.until(lambda: client.get(f"/v1/jobs/{reviewed}").json()["status"] == "done")
    *accepted, corrected = post(f"/v1/jobs/{reviewed}/review", json={"rows": list(range(len(texts)))})["items"]
    for item in accepted:
        post(f"/v1/review/{item}", json={"action": "accept"})
    post(f"/v1/review/{corrected}", json={"action": "correct", "value": {"city": "Ada"}})
    post("/v1/extractors", json={"schema": "cities", "name": "cities-1", "method": "crf"})
    scenario.until(lambda: client.get("/v1/extractors/cities-1").json()["status"] == "ready")
    files = [("file", (f"{number}.txt", text.encode())) for number, text in enumerate(scenario.TEXTS)]
    uploaded = post("/v1/jobs", files=files, data={"schema": "cities"})["id"]
    scenario.until(lambda: client.get(f"/v1/jobs/{uploaded}").json()["succeeded"] == 3)
    return {"reviewed": reviewed, "uploaded": uploaded}


def write_workbook():
    """Corrected in a field's cell, in a list's cell and on the list's own sheet."""
    reply = json.dumps({"city": "Oslo", "lines": [{"item": "lamps", "count": 2}]})
    texts = ["Send 3 lamps to Oslo.", "Send 2 lamps to York.", "Send 2 desks to Oslo."]
    extract_many(texts, scenario.ORDER, llm=ScriptedLLM([reply] * 3)).save("corrected.xlsx")
    book = openpyxl.load_workbook("corrected.xlsx")

    def correct(sheet, line, column, value):
        header = [cell.value for cell in book[sheet][1]]
        book[sheet].cell(line, header.index(column) + 1, value)

    correct("lines", 2, "count", 3)
    correct("Results", 3, "city", "York")
    correct("Results", 4, "lines", json.dumps([{"item": "desks", "count": 2}]))
    book.save("corrected.xlsx")


def write_batches():
    texts = scenario.TEXTS
    Path("texts.csv").write_text("id,text\n" + "".join(f"T{n},{text}\n" for n, text in enumerate(texts)), "utf-8")
    Path("texts.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    Path("examples.jsonl").write_text(json.dumps({"text": "My lamps are late.", "expected": scenario.TICKET}) + "\n")
    book = openpyxl.Workbook()
    for row in [("region", "text"), *zip(["North", None, "South", None], texts, strict=True)]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.active.merge_cells("A4:A5")
    book.save("merged.xlsx")
    for out in scenario.BATCHES:
        file, lines = Path(out), 2 + out.endswith(".csv")
        with scenario.running("extract", *scenario.batch_arguments(out)):
            scenario.until(lambda: file.exists() and file.read_bytes().count(b"\n") == lines)  # noqa: B023
    extract_many(texts[:2], "city:verbatim", llm="mock", checkpoint="python.checkpoint")


def write_index():
    Path("handbook").mkdir()
    heading = "# 休假制度\n版本：V2.0\n生效日期：2024年1月1日\n"
    rules = "第一条 员工在试用期内不得请年假。\n第二条 请病假应当提交诊断证明。\n"
    Path("handbook/leave.md").write_text(heading + rules, "utf-8")
    build_index("handbook", out="./index", embedding=scenario.CharacterEmbedding())


def write_learnt_models():
    tokenizer = make_tokenizer()
    make_model("qwen2", tokenizer, hidden_size=16, intermediate_size=16, num_hidden_layers=1).save_pretrained("base")
    tokenizer.save_pretrained("base")
    learn(EXAMPLES, "city:verbatim", llm="./base", method="lora", out="adapter", epochs=10)
    sizes = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 1, "intermediate_size": 8}
    BertModel(BertConfig(vocab_size=len(tokenizer), max_position_embeddings=130, **sizes)).save_pretrained("bert")
    tokenizer.save_pretrained("bert")
    learn(EXAMPLES, "city:verbatim", llm="./bert", method="encoder", out="encoder")
    learn(EXAMPLES, "city:verbatim", method="crf", out="crf")


def anonymous(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry


if __name__ == "__main__":
    archive = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory(prefix="tenon-") as folder, contextlib.chdir(folder):
        os.environ["TENON_HOME"] = folder
        with scenario.mock_model(Path(folder), hangs_at="Lima"):
            write_store()
            write_batches()
        write_index()
        write_workbook()
        write_learnt_models()
        for log in Path().rglob("*-wal"):
            with contextlib.closing(sqlite3.connect(str(log).removesuffix("-wal"))) as database:
                database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        with tarfile.open(archive, "w:xz") as tar:
            for file in sorted(Path().iterdir()):
                if not file.name.endswith(("-shm", "-wal")):
                    tar.add(file, filter=anonymous)
