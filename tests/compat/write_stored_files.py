"""Write the archive that test_stored_files.py opens. Run it with the release's code on the path:

PYTHONPATH=RELEASE python tests/compat/write_stored_files.py tests/compat/stored-0693283.tar.xz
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

from tests.llm.local.tiny import make_model, make_tokenizer
from workflows.ask import build_index
from workflows.extract import extract, extract_many
from workflows.learn import learn
from workflows.llm import ScriptedLLM
from workflows.runs import open_store, recording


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
        body = {"texts": scenario.TEXTS, "schema": "city:verbatim"}
        job = client.post("/v1/jobs", json=body).raise_for_status().json()["id"]
        scenario.until(lambda: client.get(f"/v1/jobs/{job}").json()["succeeded"] == 3)
    Path("ids.json").write_text(json.dumps({"run": run.run_id, "turn": paused.id, "job": job}))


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


def write_adapter():
    tokenizer = make_tokenizer()
    make_model("qwen2", tokenizer, hidden_size=16, intermediate_size=16, num_hidden_layers=1).save_pretrained("base")
    tokenizer.save_pretrained("base")
    verbs = ["writes to", "lives in", "likes", "left", "sees", "knows", "visits", "draws"]
    examples = [
        {"text": f"Ada {verb} {city}", "expected": {"city": city}}
        for verb in verbs
        for city in ("Oslo", "Lima", "York")
    ]
    learn(examples, "city:verbatim", llm="./base", out="adapter", epochs=10)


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
        write_adapter()
        for log in Path().rglob("*-wal"):
            with contextlib.closing(sqlite3.connect(str(log).removesuffix("-wal"))) as database:
                database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        with tarfile.open(archive, "w:xz") as tar:
            for file in sorted(Path().iterdir()):
                if not file.name.endswith(("-shm", "-wal")):
                    tar.add(file, filter=anonymous)
