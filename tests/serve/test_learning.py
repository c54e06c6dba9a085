"""Learning on the server from a folder with its table, and from texts that were reviewed under an earlier schema."""

import pytest
from playwright.sync_api import expect

from tests.learn.books import FIELDS, write_books
from tests.serve.browsing import click
from tests.serve.servers import unique
from workflows.extract import extract
from workflows.llm import ScriptedLLM
from workflows.review import Reviewer
from workflows.runs import recording
from workflows.shape.field_list import field_list_schema


@pytest.fixture
def schema_name(trainer):
    name = unique("books ")
    trainer.put(f"/v1/schemas/{name}", json={"schema": field_list_schema(FIELDS)}).raise_for_status()
    return name


def test_the_page_learns_from_a_folder_with_its_table(server, visit, trainer, schema_name, tmp_path):
    page = visit(trainer, "#learn")
    page.select_option("#learn-schema", schema_name)
    page.select_option("#method", "crf")
    page.locator("#learn-folder").set_input_files(write_books(tmp_path / "books"))
    click(page, "Start learning")
    view = page.locator("#view-learn")
    expect(view).to_contain_text("From 12 files")
    expect(view.locator(".card .chip")).not_to_have_text("Learning", timeout=300_000)
    page.get_by_text("Not found, and so not learnt: 1.").click()
    expect(view.locator(".unmatched td")).to_have_text(
        ["books/scans/3.pdf", "total", "999.99", "It is not in the text"]
    )
    expect(view).to_contain_text("Rows whose files are missing or cannot be read: 1")
    assert not list((server.folder / "home/extractors").glob("*/books"))
    assert trainer.delete(f"/v1/extractors/{schema_name}-1").status_code == 204


def test_a_text_that_was_reviewed_before_a_field_was_added_is_kept_with_that_field_unknown():
    with recording():
        result = extract("To Oslo, 2 nights", "city", llm=ScriptedLLM(['{"city": "Oslo"}']), min_confidence=0.5)
    Reviewer().accept(result.run_id)
    (line,) = Reviewer().examples("city, nights:int")
    assert line == {"text": "To Oslo, 2 nights", "expected": {"city": "Oslo", "nights": None}, "unknown": ["/nights"]}
    assert Reviewer().examples("name, nights:int") == []


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("name,seller\na.txt,A\n", 'a table with a column "file"'),
        ("file,supplier\na.txt,A\n", "Name its columns seller, total, issued"),
        ("file,seller\na.txt,A\n", "the table names 1 of the files"),
        ("file,seller\n{own},A\n", "not among the uploaded ones"),
    ],
)
def test_a_table_names_only_uploaded_files_and_a_refused_upload_is_not_kept(
    server, trainer, schema_name, tmp_path, table, words
):
    (own := tmp_path / "on-the-server.txt").write_text("From: A")
    files = [("file", ("a.txt", b"From: A")), ("file", ("booked.csv", table.format(own=own).encode()))]
    response = trainer.post("/v1/extractors", data={"schema": schema_name}, files=files)
    assert response.status_code == 422 and words in response.json()["error"]
    assert not list((server.folder / "home/extractors").glob("*/books"))
