"""The screens Fields, Files, Review and Learn, driven by real keys and clicks."""

import csv

import pytest
from playwright.sync_api import expect

from tests.documents.samples import text_page, write_pdf
from tests.serve.browsing import LONG, MARKUP, aim_at, button, click, poll, queue, type_into
from tests.serve.servers import unique
from workflows.batch.row import failed_row
from workflows.review import Reviewer
from workflows.runs.store.tables import job_rows
from workflows.serve.tasks.extraction import job_record
from workflows.shape.field_list import field_list_schema

CITIES = ["Oslo", "Rome", "Lima", "Bern", "Kyiv", "Riga", "Doha", "Baku", "Graz", "Nice", "Cork", "Bonn"]


@pytest.fixture(scope="module")
def reviewers(server):
    """Each has a role of their own, and so a queue of their own."""
    roles = [unique() for _ in range(6)]
    return list(zip(server.people(*roles), roles, strict=True))


def drop(page, *files):
    """As the browser is told of files that are dragged in from the desktop."""
    box, session = page.locator(".drop:visible").bounding_box(), page.context.new_cdp_session(page)
    drag = {"x": box["x"] + 20, "y": box["y"] + 20}
    drag["data"] = {"items": [], "files": list(map(str, files)), "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, **drag})


def select_words(page, words):
    """Drags the mouse over the last place where the words stand in the text."""
    find = """(source, words) => {
        const texts = [...source.childNodes].map((node) => node.firstChild ?? node);
        const [node, range] = [texts.findLast((text) => text.data.includes(words)), new Range()];
        range.setStart(node, node.data.lastIndexOf(words));
        range.setEnd(node, range.startOffset + words.length);
        return range.getBoundingClientRect().toJSON();
    }"""
    box = page.locator(".editor .source").evaluate(find, words)
    page.mouse.move(box["left"] + 1, middle := box["top"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["right"] - 1, middle, steps=2)
    page.mouse.up()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_from_a_dropped_file_to_a_corrected_download_and_a_learnt_model(server, visit, reviewer, tmp_path):
    (clerk,) = server.people("reviewer trainer")
    page, name = visit(clerk, "#fields"), unique("trips ")
    type_into(page.get_by_label("Name", exact=True), "city")
    type_into(page.locator("#schema-name"), name)
    click(page, "Save")
    page.get_by_text("Use it on files").click()
    expect(page.locator("#job-schema")).to_have_value(f"schema={name}")

    # The scripted model takes the last word, and the city that is wanted is the one after "from".
    lines = [f"{number},We flew from {city} to {CITIES[number - 1]}" for number, city in enumerate(CITIES)]
    (file := tmp_path / "trips.csv").write_text("\n".join(["no,story", *lines]))
    drop(page, file)
    expect(page.locator("#column")).to_have_value("story")
    type_into(page.locator("#job-threshold"), "90")
    click(page, "Start")
    expect(page.locator("#view-files")).to_contain_text("12 of 12")
    page.get_by_text("Review the waiting rows (12)").click()
    expect(page.locator("#view-review .card h2")).to_contain_text("trips.csv · row")
    city = page.locator(".editor .source").inner_text().split()[3]
    select_words(page, city)
    expect(page.get_by_label("city")).to_have_value(city)
    click(page, "Save the correction")
    expect(page.locator("#view-review .head").first).to_contain_text("Corrected in review")
    page.get_by_text("Open the table").click()
    with page.expect_download() as download:
        click(page, "CSV")
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert download.value.suggested_filename == "trips-results.csv"
    assert [row["city"] for row in rows if row["tenon_review"] == "False"] == [city]

    for item in clerk.read(f"/v1/review?job={page.url.rpartition('/')[2]}"):
        correction = {"action": "correct", "value": {"city": item["preview"].split()[3]}}
        clerk.post(f"/v1/review/{item['id']}", json=correction).raise_for_status()
    page.get_by_role("link", name="Learn", exact=True).click()
    page.select_option("#learn-schema", name)
    page.select_option("#method", "crf")
    click(page, "Start learning")
    expect(page.locator("#view-learn .card .chip")).to_have_text("Learning")
    assert clerk.extract("in Oslo").status_code == 200
    assert clerk.post("/v1/extractors", json={"schema": name}).status_code == 409
    expect(page.locator("#view-learn .card .chip")).not_to_have_text("Learning", timeout=300_000)
    assert clerk.read(f"/v1/extractors/{name}-1")["error"] is None
    scores = clerk.read(f"/v1/extractors/{name}-1")["report"]["f1"]
    assert scores["before"] < 0.5 < scores["after"]
    expect(page.locator(".scores tfoot td").last).to_have_text(f"{scores['after']:.2f}")

    click(page, "Use it for the next job")
    (file := tmp_path / "next.txt").write_text("We flew from Lyon to Oslo")
    page.locator("#files").set_input_files(file)
    expect(page.locator("#job-schema")).to_have_value(f"extractor={name}-1")
    click(page, "Start")
    expect(page.locator(".results tbody td").nth(2)).to_have_text("Lyon", timeout=300_000)
    assert clerk.extract("We flew from Lyon", extractor=f"{name}-1").json()["model"] == f"{name}-1"
    assert reviewer.read(f"/v1/extractors/{name}-1")["report"]["mistakes"] is None
    assert clerk.delete(f"/v1/extractors/{name}-1").status_code == 204
    assert list((server.folder / "home/extractors").iterdir()) == []
    assert clerk.extract("in Oslo", extractor=f"{name}-1").status_code == 404


def test_a_dropped_folder_gives_a_row_for_each_of_its_documents(visit, ana, tmp_path):
    # A browser lists a folder a hundred entries at a time.
    names = [f"信件/{number}.txt" for number in range(1, 106)] + ["信件/old/1.txt"]
    for number, name in enumerate([*names, "信件/.DS_Store", "信件/~$1.docx", "信件/.git/HEAD.txt"]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"We flew to town{number}")
    page = visit(ana, "#files")
    drop(page, tmp_path / "信件")
    click(page, "Start")
    expect(page.locator("#view-files")).to_contain_text("106 of 106", timeout=120_000)
    rows = ana.read(f"/v1/jobs/{page.url.rpartition('/')[2]}/results?limit=200")
    assert [(row["id"], row["value"]["city"]) for row in rows] == [(name, f"town{at}") for at, name in enumerate(names)]


def test_learning_needs_its_role_and_enough_examples(reviewer, trainer):
    assert reviewer.post("/v1/extractors", json={"schema": "Invoice"}).status_code == 403
    assert "needs at least 10" in trainer.post("/v1/extractors", json={"schema": "Invoice"}).json()["error"]


def test_fields_are_built_in_a_form_that_survives_a_reload(server, visit, ana):
    page = visit(ana, "#fields")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_text("Start from a field list").click()
    type_into(page.locator("#field-list"), "city=verbatim")
    expect(page.locator("#view-fields .reason")).to_contain_text("Did you mean “city:verbatim”?")
    click(page, "Use that")
    click(page, "Fill the form")
    type_into(page.locator("#trial-text"), "to Lima")
    click(page, "Try it")
    expect(page.locator("#trial-result mark")).to_have_text("Lima")

    click(page, "Add a field")
    press(page, *"lines", "Tab", "End")
    page.locator(".builder .builder").get_by_label("Name", exact=True).click()
    press(page, *"size", "Tab", "O")
    type_into(page.get_by_label("Choices"), "S\nL")
    page.reload()
    expect(page.locator("#trial-text")).to_have_value("to Lima")
    type_into(page.locator("#schema-name"), name := unique())
    press(page, "Enter")
    expect(page.locator("#view-fields .chip")).to_have_text("Saved")
    properties = ana.read(f"/v1/schemas/{name}")["schema"]["properties"]
    assert properties["city"] == field_list_schema("city:verbatim")["properties"]["city"]
    assert properties["lines"]["items"] == field_list_schema("size:S|L")


def test_a_number_in_the_form_can_be_told_what_it_must_equal(server, visit, ana):
    page = visit(ana, "#fields")
    page.get_by_text("Start from a field list").click()
    type_into(page.locator("#field-list"), "net:decimal, tax:decimal, total:decimal")
    click(page, "Fill the form")
    type_into(page.get_by_label("Must equal").last, "net + vat")
    type_into(page.locator("#schema-name"), name := unique())
    press(page, "Enter")
    expect(page.locator("#view-fields")).to_contain_text('there is no field "vat"')
    page.get_by_label("Must equal").last.clear()
    type_into(page.get_by_label("Must equal").last, "net + tax\nnet")
    click(page, "Save")
    expect(page.locator("#view-fields .chip")).to_have_text("Saved")
    assert ana.read(f"/v1/schemas/{name}")["schema"]["properties"]["total"]["x-equals"] == ["net + tax", "net"]
    page.locator("#saved-schema").select_option("")
    page.locator("#saved-schema").select_option(name)
    expect(page.get_by_label("Must equal").last).to_have_value("net + tax\nnet")


def test_ten_thousand_rows_are_sorted_searched_and_walked_with_few_drawn(server, visit, ana):
    record = job_record(failed_row(0, ""), None) | {"error": None, "needs_review": False}
    server.store.jobs.create(id := unique(), ana.name, {}, [{"id": 0, "text": MARKUP}])
    rows = [
        {
            "number": at,
            "item": {"id": at, "text": "a"},
            "record": record | {"value": {"city": f"Town {at * 7 % 10_000}"}},
        }
        for at in range(1, 10_000)
    ]
    with server.store.database.writing() as connection:
        connection.execute(job_rows.insert().values(job=id, status="succeeded"), rows)
    page = visit(ana, f"#files/{id}")
    expect(page.locator("#row-count")).to_have_text("Rows: 9,999")
    server.store.jobs.finish(id, 0, job_record(failed_row(0, MARKUP), None))
    expect(page.locator("#row-count")).to_have_text("Rows: 10,000")
    click(page, "city")
    page.get_by_role("grid").focus()
    press(page, "End", "ArrowUp")
    expect(page.locator("[aria-selected=true]")).to_contain_text("Town 9999")
    expect(page.locator("[aria-selected=true]")).to_be_in_viewport()
    assert page.locator(".results tr").count() < 60
    press(page, "Enter")
    expect(page.locator("dialog .fields")).to_contain_text("Town 9999")
    press(page, "Escape")
    type_into(page.locator("#search"), "TOWN 999")
    assert (
        page.locator("#row-count").inner_text()
        == f"Rows: {sum('999' in f'{at} {at * 7 % 10_000}' for at in range(10_000))}"
    )
    type_into(page.locator("#search"), " ")
    page.select_option("#state", "failed")
    expect(page.locator("td.error")).to_have_text(MARKUP)


def test_a_pdfs_words_are_lit_and_selected_on_its_own_page(server, visit, ana, reviewer, tmp_path):
    file = write_pdf(tmp_path / "letter.pdf", text_page("Sent from New York"), text_page("to Oslo"))
    path = ana.finished(ana.upload("/v1/jobs", (file.name, file.read_bytes()), min_confidence="0.9"))
    row = ana.read(f"{path}/rows/0")
    assert row["sources"]["/city"]["page"] == 2
    assert ana.get(f"/v1/review/{row['review_item']}/pages/1").status_code == 404
    page = visit(reviewer, f"#review/{row['review_item']}")
    expect(page.locator(".beside")).to_contain_text("Page 2 of 2")
    expect(page.locator(".sheet mark")).to_have_count(1)
    click(page, "Previous page")
    expect(page.locator(".sheet mark")).to_have_count(0)
    page.wait_for_function("() => document.querySelector('.sheet img')?.complete")
    sheet, words = (
        page.locator(".sheet").bounding_box(),
        reviewer.read(f"/v1/review/{row['review_item']}/pages/1")["words"],
    )
    for (_, _, left, top, *_), action in zip(words[2:], (page.mouse.down, page.mouse.up), strict=True):
        page.mouse.move(sheet["x"] + left * sheet["width"] + 3, sheet["y"] + top * sheet["height"] + 3)
        action()
    expect(page.get_by_label("city")).to_have_value("New York")
    expect(page.locator(".sheet mark.lit")).to_have_count(1)


def test_a_whole_correction_by_keyboard_with_its_undo(server, visit, reviewers):
    (person, role), line = reviewers.pop(), field_list_schema("item:verbatim")
    schema = field_list_schema("total:quoted[decimal], state:open|paid")
    schema["properties"]["lines"] = {"type": "array", "items": line}
    value = {"total": None, "state": "open", "lines": [{"item": "😀"}, {"item": "lamp"}]}
    id = queue(server, role, value, "😀 lamp, desk: 7.3万", schema)
    page = visit(person, "#review")
    expect(page.locator("#view-review .card")).to_be_focused()
    page.get_by_label("total").focus()
    press(page, "F2", "End", *["Shift+ArrowLeft"] * 4, "Enter")
    expect(page.get_by_label("total")).to_have_value("73000")
    press(page, "Tab", "p", "Tab", "Tab", "Enter", "Enter", *"chair", "Control+Enter")
    expect(page.locator(".note.bad")).to_contain_text("not in the text")
    press(page, "ControlOrMeta+a", *"desk", "Control+Enter")
    expect(button(page, "Next item")).to_be_focused()
    expect(page.locator(".editor mark")).to_have_text(["lamp", "desk", "7.3万"])
    wanted = {"total": "73000", "state": "paid", "lines": [{"item": "lamp"}, {"item": "desk"}]}
    assert server.store.review.get(id).resolution["value"] == wanted

    press(page, "Enter")
    page.select_option("#order", "settled")
    click(page, "Undo")
    expect(button(page, "Save the correction")).to_be_visible()
    expect(page.get_by_label("total")).to_have_value("73000")
    assert server.store.review.get(id).status == "open"


def test_an_edit_outlives_another_item_a_reload_and_someone_elses_decision(server, visit, reviewers):
    (person, role), dialogs = reviewers.pop(), []
    ids = [queue(server, role, {"city": city}, f"From Bern to {city}") for city in ("Oslo", "Rome")]
    page = visit(person, "#review")
    page.on(
        "dialog",
        lambda dialog: dialogs.append(dialog.type) or (dialog.accept if len(dialogs) < 2 else dialog.dismiss)(),
    )
    type_into(page.get_by_label("city"), "Bern")
    page.locator(".list button", has_text="Rome").click()
    page.reload()
    page.locator(".list button", has_text="Not saved").click()
    expect(page.get_by_label("city")).to_have_value("Bern")
    click(page, "Dismiss")
    click(page, "Sign out")
    assert dialogs == ["beforeunload", "confirm", "confirm"]
    server.store.review.settle(ids[0], "accepted", {"value": {"city": "Oslo"}})
    poll(page)
    expect(page.locator("#view-review .card")).to_contain_text("settled without your changes")
    click(page, "Undo")
    click(page, "Save the correction")
    expect(page.locator("#view-review .chip")).to_have_text("Corrected in review")
    assert server.store.review.get(ids[0]).resolution == {"value": {"city": "Bern"}}


def test_a_text_that_was_corrected_shows_the_correction(server, visit, ana):
    run_id = ana.extract(text := f"{MARKUP} from Bergen to Oslo", min_confidence=0.9).json()["run_id"]
    Reviewer(store=server.store).correct(run_id, {"city": "Bergen"})
    page = visit(ana)
    page.fill("#text", text)
    click(page, "Extract")
    expect(page.locator("#result mark")).to_have_text("Bergen")
    expect(page.locator("#view-extract .facts")).to_contain_text("Corrected in review")


def test_a_review_item_stays_until_the_next_is_asked_for(server, visit, reviewers):
    person, role = reviewers.pop()
    ids = [queue(server, role, {"city": city}, f"To {city}") for city in ("Oslo", "Rome", "Lima")]
    page = visit(person, "#review")
    pointer = aim_at(button(page, "Accept"))
    page.mouse.dblclick(*pointer)
    expect(page.locator("#view-review .list button")).to_have_count(2)
    page.mouse.click(*pointer)
    expect(page.locator("#view-review .card > .head")).to_contain_text("Accepted in review")
    button(page, "Next item").press("Enter")
    expect(page.locator("#view-review mark")).to_have_text("Rome")

    pointer = aim_at(button(page, "Accept"))
    server.store.review.settle(ids[1], "dismissed")
    poll(page)
    expect(page.locator("#view-review .card > .head")).to_contain_text("No longer waiting")
    page.mouse.click(*pointer)
    click(page, "Next item")
    expect(page.locator("#view-review mark")).to_have_text("Lima")
    assert [server.store.review.get(id).status for id in ids] == ["accepted", "dismissed", "open"]


def test_long_numbers_and_fields_named_by_numbers_are_shown_and_saved_as_they_are(server, visit, reviewers):
    person, role = reviewers.pop()
    id = queue(server, role, {"2023": {"7": 1}, "2024": [5], "id": LONG}, "Some figures")
    page = visit(person, "#review")
    expect(page.get_by_label("2023 › 7")).to_have_value("1")
    expect(page.get_by_label("2024 › 1")).to_have_value("5")
    page.get_by_label("id", exact=True).click()
    press(page, "End", "1")
    click(page, "Save the correction")
    expect(page.locator("#view-review .card > .head")).to_contain_text("Corrected in review")
    assert server.store.review.get(id).resolution["value"] == {"2023": {"7": 1}, "2024": [5], "id": LONG * 10 + 1}


def test_adjustments_and_values_without_a_source_are_explained(server, visit, reviewers):
    person, role = reviewers.pop()
    adjustments = [
        {"pointer": "/people/0/city", "rule": "drop_echoes", "old": MARKUP},
        {"pointer": "/people", "rule": "close_lists", "old": None},
    ]
    value = {"people": [{"city": None, "age": 36}]}
    queue(server, role, value, "Ada, and more", adjustments=adjustments, unsourced=["/people/0/age"], read=[[0, 3]])
    page = visit(person, "#review")
    expect(page.locator(".adjustment")).to_have_text(
        [
            "people › 1 › city · Tenon removed a value, because another field has the same words. "
            f"The model wrote: {MARKUP}",
            "people · Tenon ended this list, because the model began to repeat itself.",
        ]
    )
    expect(page.locator(".value").last).to_contain_text("(not found in the text)")
    expect(page.locator(".editor")).to_contain_text("read only the likely passages")
