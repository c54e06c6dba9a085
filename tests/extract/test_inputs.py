"""What `extract` and `extract_many` take besides a string."""

import asyncio
import gc
from pathlib import Path

import pandas as pd
import pytest
from llama_index.core.schema import Document, NodeWithScore, TextNode

from tests.documents.samples import text_page, write_pdf
from workflows.documents import read_document
from workflows.extract import InputError, UsageError, aextract, extract, extract_many
from workflows.llm import ScriptedLLM

JOB = {"schema": "city:verbatim", "llm": ScriptedLLM(lambda messages: '{"city": "Oslo"}')}


@pytest.fixture
def pdf(tmp_path):
    write_pdf(file := tmp_path / "order.pdf", text_page("A cover"), text_page("Send it to Oslo"))
    return file


def test_every_kind_of_document_keeps_its_pages(pdf):
    node = TextNode(text="Send it to Oslo", metadata={"page_label": "7"})
    inputs = [pdf, read_document(pdf), node, NodeWithScore(node=node), Document(text="Send it to Oslo")]
    alone, batch = [extract(one, **JOB) for one in inputs], extract_many(inputs, **JOB)
    for results in (alone, batch):
        assert [result.sources["/city"].page for result in results] == [2, 2, 7, 7, None]
        assert results[0].sources["/city"].rectangles == results[1].sources["/city"].rectangles != ()
        assert results[2].text == "Send it to Oslo"
    assert [row.id for row in batch] == [str(pdf), 1, 2, 3, 4]


def test_a_folder_and_a_series_of_paths(pdf):
    assert [row.id for row in extract_many(pdf.parent, **JOB)] == [str(pdf)]
    found, missing = extract_many(pd.Series({"a": pdf, "b": Path("gone.pdf")}), **JOB)
    assert (found.id, found.value, missing.value) == ("a", {"city": "Oslo"}, None)
    assert "gone.pdf" in missing.error


def test_what_cannot_be_read_is_named(pdf):
    with pytest.raises(InputError, match=r"gone\.pdf"):
        extract(Path("gone.pdf"), **JOB)
    for one in (pdf, Document(text="Oslo")):
        with pytest.raises(UsageError, match="takes a list"):
            extract_many(one, **JOB)


def test_a_string_that_names_a_file_stays_a_text_and_gets_a_warning(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("Oslo").write_text("Lima")
    with pytest.warns(UserWarning, match=r"Path\('Oslo'\)") as warned:
        assert extract("Oslo", **JOB).text == "Oslo"
        extract_many(["Oslo", "Oslo"], **JOB)
    assert len(warned) == 2
    assert warned[0].filename == __file__


async def test_cancelling_logs_no_traceback():
    logged, began = [], asyncio.Event()
    asyncio.get_running_loop().set_exception_handler(lambda loop, context: logged.append(context))

    async def hang(messages):
        began.set()
        await asyncio.Event().wait()

    task = asyncio.create_task(aextract("Oslo", "city", llm=ScriptedLLM(hang)))
    await began.wait()
    task.cancel()
    await asyncio.wait([task])
    del task
    await asyncio.sleep(0.1)
    gc.collect()
    assert logged == []
