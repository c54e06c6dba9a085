"""What a clerk points at, types and reads on the screens Review and Files, driven by real keys and clicks."""

import pytest
from playwright.sync_api import expect

from tests.documents.samples import text_page, write_pdf
from tests.serve.browsing import button, click, queue, type_into
from tests.serve.servers import unique
from tests.serve.test_workbench import press, select_words
from workflows.runs.store.tables import review_items
from workflows.shape.field_list import field_list_schema


@pytest.fixture(scope="module")
def clerks(server):
    """Each has a role of their own, and so a queue of their own."""
    roles = [unique() for _ in range(5)]
    return list(zip(server.people(*roles), roles, strict=True))


def states(person, job):
    return [row["state"] for row in person.read(f"{job}/table")["rows"]]


def test_a_click_on_a_pdf_takes_a_figure_with_its_sign_and_separators(server, visit, ana, reviewer, tmp_path):
    figures = {
        "-9,32": "-9.32",
        "-295.10": "-295.10",
        "(45.10)": "-45.10",
        "2'480.50": "2480.50",
        "1 234,56": "1234.56",
    }
    file = write_pdf(tmp_path / "bill.pdf", text_page(f"EUR {' and '.join(figures)} to Oslo"))
    job = ana.finished(ana.upload("/v1/jobs", (file.name, file.read_bytes()), min_confidence="0.9"))
    id = ana.read(f"{job}/rows/0")["review_item"]
    item = server.store.review.get(id)
    payload = item.payload | {"value": {"total": None}, "sources": {}, "review_reasons": []}
    options = {"schema": field_list_schema("total:quoted[decimal]")}
    server.store.review.renew(id, item.kind, payload, reason="", run_id=item.run_id, options=options)
    page = visit(reviewer, f"#review/{id}")
    page.wait_for_function("() => document.querySelector('.sheet img')?.complete")
    words = reviewer.read(f"/v1/review/{id}/pages/1")["words"]
    boxes = {item.payload["text"][start:end].replace("’", "'"): box for start, end, *box in words}
    for written, value in figures.items():
        sheet = page.locator(".sheet").bounding_box()
        _, top, right, bottom = boxes[written]
        page.mouse.click(sheet["x"] + right * sheet["width"] - 8, sheet["y"] + (top + bottom) / 2 * sheet["height"])
        expect(page.get_by_label("total")).to_have_value(value)
    click(page, "Save the correction")
    expect(button(page, "Next item")).to_be_visible()
    assert server.store.review.get(id).resolution["value"] == {"total": "1234.56"}


def test_the_keys_lead_through_the_doubtful_fields_and_nothing_unseen_changes(server, visit, clerks):
    person, role = clerks.pop()
    names = [f"field{number}" for number in range(30)]
    schema = field_list_schema(", ".join(f"{name}:quoted[decimal]" for name in names))
    doubts = [{"pointer": f"/{name}", "message": "confidence 0.10 is under 0.5"} for name in ("field25", "field3")]
    queue(server, role, {}, "the first item")
    id = queue(server, role, dict.fromkeys(names), "Rebate (45.10) today", schema, review_reasons=doubts)
    page = visit(person, "#review")
    page.locator(f'[data-id="{id}"]').click()
    early = page.get_by_label("field3", exact=True)
    late = page.get_by_label("field25")
    expect(early).to_be_focused()
    press(page, "F8")
    expect(late).to_be_focused()
    expect(late).to_be_in_viewport()
    page.evaluate("scrollTo(0, 0)")
    select_words(page, "45")
    expect(page.locator(".beside")).to_contain_text("“field25” was out of sight, and is unchanged")
    expect(late).to_have_value("")
    select_words(page, "45")
    expect(late).to_have_value("-45.10")
    press(page, "F8")
    expect(early).to_be_focused()
    press(page, "Control+Enter")
    expect(button(page, "Next item")).to_be_focused()
    assert server.store.review.get(id).resolution["value"]["field25"] == "-45.10"


def test_f2_and_ctrl_enter_work_as_soon_as_an_item_opens(server, visit, clerks):
    person, role = clerks.pop()
    ids = [queue(server, role, {"city": city}, f"to {city}", field_list_schema("city:verbatim")) for city in "AB"]
    page = visit(person, "#review")
    page.locator(f'[data-id="{ids[1]}"]').click()
    expect(page.get_by_label("city")).to_have_value("B")
    press(page, "F2")
    expect(page.locator(".editor .source")).to_be_focused()
    press(page, "Control+Enter")
    expect(button(page, "Next item")).to_be_focused()
    assert [server.store.review.get(id).status for id in ids] == ["open", "accepted"]


def test_a_wrong_value_is_refused_in_a_clerks_words_and_the_text_can_be_overruled(server, visit, clerks):
    person, role = clerks.pop()
    schema = field_list_schema("total:quoted[decimal], tip:decimal")
    schema["properties"]["lines"] = {"type": "array", "items": field_list_schema("count:int")}
    doubts = [{"pointer": "/lines/0", "message": "it repeats the numbers of /lines/1 more often than the text does"}]
    value = {"total": "333.50", "tip": None, "lines": [{"count": 1}]}
    id = queue(server, role, value, "Total 333.50", schema, review_reasons=doubts)
    page = visit(person, "#review")
    expect(page.locator(".card > .note")).to_have_text("lines › 1 This row repeats another row's numbers.")
    for wrong in ("12O", "urgent"):
        type_into(page.get_by_label("tip"), wrong)
        press(page, "Control+Enter")
        expect(page.locator(".note.bad")).to_have_text("Enter a number, such as 1250.50.")
        expect(page.get_by_label("tip")).to_have_value(wrong)
        refused = person.post(f"/v1/review/{id}", json={"action": "correct", "value": value | {"tip": wrong}})
        assert refused.status_code == 422
    page.locator("#language").click()
    expect(page.locator(".note.bad")).to_have_text("请输入数字，例如 1250.50。")
    page.locator("#language").click()

    type_into(page.get_by_label("tip"), "2")
    type_into(page.get_by_label("total"), "388.50")
    expect(page.locator(".note.bad")).to_have_text('"388.50" is not in the text.')
    click(page, "The text is wrong: keep my value")
    press(page, "Control+Enter")
    expect(button(page, "Next item")).to_be_focused()
    expect(page.locator(".value-form")).to_contain_text("Typed by the reviewer")
    resolution = server.store.review.get(id).resolution
    assert resolution["value"]["total"] == "388.50"
    assert resolution["overruled"] == ["/total"]


def test_a_file_that_cannot_be_read_is_typed_in(server, visit):
    (clerk,) = server.people("reviewer")
    job = clerk.finished(clerk.upload("/v1/jobs", ("torn.pdf", b"%PDF-1.4 torn"), schema="city:verbatim"))
    page = visit(clerk, f"#files/{job.rpartition('/')[2]}")
    page.get_by_text("The file is damaged.").click()
    click(page, "Type it in")
    type_into(page.get_by_label("city"), "Oslo")
    press(page, "Control+Enter")
    expect(button(page, "Next item")).to_be_focused()
    (record,) = clerk.read(f"{job}/results")
    assert (record["value"], record["error"], record["overruled"]) == ({"city": "Oslo"}, None, ["/city"])


def test_a_sheet_that_is_run_again_keeps_its_corrections_and_queues_nothing_twice(server):
    (clerk,) = server.people("reviewer")
    sheet = ("trips.csv", b"text\nfrom Oslo to Rome\nto Lima\nto Bern\n")
    first = clerk.finished(clerk.upload("/v1/jobs", sheet, min_confidence="0.9"))
    items = [clerk.read(f"{first}/rows/{number}")["review_item"] for number in range(3)]
    clerk.post(f"/v1/review/{items[0]}", json={"action": "correct", "value": {"city": "Oslo"}}).raise_for_status()
    clerk.post(f"/v1/review/{items[1]}", json={"action": "dismiss"}).raise_for_status()
    second = clerk.finished(clerk.upload("/v1/jobs", sheet, min_confidence="0.9"))
    assert states(clerk, first) == states(clerk, second) == ["corrected", "dismissed", "needs_review"]
    assert [item.id for item in server.store.review.items(user=clerk.read("/v1/me")["user"])] == [items[2]]

    assert clerk.delete(first).status_code == 204
    assert clerk.read(f"{second}/rows/0")["value"] == {"city": "Oslo"}
    assert clerk.delete(second).status_code == 409
    assert clerk.delete(f"{second}?force=true").status_code == 204
    with server.store.database.reading() as connection:
        assert connection.execute(review_items.select().where(review_items.c.id.in_(items))).all() == []


def test_the_header_is_chosen_and_a_row_that_was_only_opened_stays_valid(server, visit, tmp_path):
    (clerk,) = server.people("reviewer")
    (file := tmp_path / "trips.csv").write_text("flew to Oslo,Ada\nflew to Rome,Bo\n")
    page = visit(clerk, "#files")
    page.locator("#files").set_input_files(file)
    expect(page.locator("#header")).to_have_value("1")
    page.select_option("#header", label="None: every row is data")
    expect(page.locator("#column")).to_have_value("column 1")
    page.select_option("#job-schema", "own")
    type_into(page.locator("#job-own-schema"), "city:verbatim")
    click(page, "Start")
    expect(page.locator("#view-files")).to_contain_text("2 of 2")
    job = f"/v1/jobs/{page.url.rpartition('/')[2]}"
    page.locator(".results td", has_text="flew to Oslo").click()
    click(page, "Check or correct")
    expect(page.get_by_label("city")).to_have_value("Oslo")
    assert states(clerk, job) == ["valid", "valid"]
    assert list(server.store.review.items(user=clerk.read("/v1/me")["user"])) == []
    press(page, "Control+Enter")
    expect(button(page, "Next item")).to_be_focused()
    assert states(clerk, job) == ["accepted", "valid"]
    page.get_by_role("link", name="Files", exact=True).click()
    expect(page.locator(".jobs a")).to_contain_text("city:verbatim")
