import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import date, datetime
from pathlib import Path

import pytest

from tests.ask.library import FILES, MINILM, WordEmbedding, write
from workflows.agent import User
from workflows.ask import Index, build_index
from workflows.core.errors import InputError, ModelLoadError, UsageError
from workflows.runs import open_store

MANAGER = User(id="m", roles=["Manager"])


def documents(index, **who):
    return {clause.document for clause in index.clauses(**who)}


def test_search_gives_whole_clauses_with_their_place(index):
    best = index.search("试用期可以请年假吗？")[0]
    assert (best.document, best.number, best.headings) == ("hr/休假制度.md", "第一条", ["休假制度", "第一章 年假"])
    assert (best.version, best.effective, best.domain) == ("V2.0", date(2024, 1, 1), "hr")
    assert [one.label for one in index.search("reimbursing a hotel", top_k=1)] == ["Hotels"]


def test_only_what_changed_is_embedded_and_what_was_deleted_goes(make_index, index, tmp_path):
    (tmp_path / "docs/hr/薪酬.md").unlink()
    embedding = WordEmbedding()
    changes = make_index(
        {"finance/travel.md": FILES["finance/travel.md"].replace("60", "70")}, embedding=embedding
    ).changes
    assert (changes.changed, changes.removed, len(changes.unchanged)) == (["finance/travel.md"], ["hr/薪酬.md"], 2)
    assert embedding.seen == ["Mileage: Mileage is reimbursed at 70 cents a mile."]
    assert "70 cents" in index.search("mileage")[0].text  # An open index follows the rebuild.
    assert "麒麟".encode() not in (tmp_path / "index/index.sqlite").read_bytes()


def test_an_emptied_folder_empties_the_index(make_index, tmp_path):
    make_index({"a.md": "Ten days."})
    (tmp_path / "docs/a.md").unlink()
    assert make_index({}).search("days") == []


def test_a_kill_in_the_middle_leaves_the_old_index(index, make_index, tmp_path):
    before = index.clauses()
    write(tmp_path / "docs", {"a.md": "Bicycles are parked in the yard."})
    script = (
        "import os, sys; from tests.ask.library import WordEmbedding; from workflows.ask import build_index\n"
        "from workflows.ask.index import storage\n"
        "finish = storage.Storage.finish\n"
        "storage.Storage.finish = lambda *given: (finish(*given), os.kill(os.getpid(), 9))\n"
        "build_index(*sys.argv[1:], embedding=WordEmbedding())"
    )
    killed = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "docs", index.path], cwd=Path(__file__).parents[2]
    )
    assert killed.returncode == -9
    assert Index(index.path, embedding=WordEmbedding()).clauses() == before
    assert make_index({}).changes.added == ["a.md"]


def test_unreadable_files_are_queued_once_and_the_rest_is_indexed(make_index):
    broken = {
        "a.pdf": b"%PDF-junk",
        "b.doc": b"old",
        "c.md": "---\nroles: [hr\n---\nSecret.",
        "d.md": "---\nrolse: hr\n---\nSecret.",
    }
    for _ in range(2):
        index = make_index({**broken, "e.txt": "Ten days."})
    assert (set(index.changes.problems), documents(index)) == (set(broken), {"e.txt"})
    assert sorted(Path(item.payload["path"]).name for item in open_store().review.items()) == list(broken)


def test_the_version_in_force_wins(index):
    assert "十天" in index.search("每年有几天带薪假期")[0].text
    assert "五天" in index.search("每年有几天带薪假期", on=date(2023, 12, 31))[0].text
    assert "五天" in index.search("每年有几天带薪假期", on=datetime(2023, 12, 31, 18))[0].text
    assert "五天" in index.search("2022年的时候每年有几天带薪假期")[0].text
    assert documents(index, on=date(2019, 1, 1)) == {"finance/travel.md"}


def test_an_expired_or_forbidden_version_does_not_bring_back_the_old_one(make_index):
    old = "---\neffective: 2020-01-01\n---\n# Pay\nOld."
    new = "---\neffective: 2022-01-01\nexpires: 2023-01-01\nroles: manager\n---\n# Pay\nNew."
    index = make_index({"archive/a.md": old, "b.md": new})
    assert documents(index, on=date(2022, 6, 1)) == documents(index, user=MANAGER) == set()
    assert documents(index, on=date(2023, 1, 1), user=MANAGER) == {"b.md"}


def test_files_that_only_share_a_letterhead_are_not_versions(make_index):
    head = "Acme Ltd\nEffective: {}-01-01\n\n1. {}."
    assert len(documents(make_index({"a.txt": head.format(2020, "Leave"), "b.txt": head.format(2021, "Pay")}))) == 2


def test_roles_and_departments(make_index):
    index = make_index({**FILES, "tenon.yaml": "documents:\n  Finance/:\n    Departments: 财务部，audit\n"})
    assert documents(index) == {"hr/休假制度.md"}
    assert documents(index, user=MANAGER) == {"hr/休假制度.md", "hr/薪酬.md"}
    assert "finance/travel.md" in documents(index, user=User(id="f", roles=["department:财务部"]))
    assert "finance/travel.md" not in documents(index, user=User(id="f", roles=["audit"]))


def test_a_forbidden_document_moves_no_score_and_lends_no_word(index, make_index, tmp_path):
    def search():
        return index._find("高管奖金和其麟计划，员工的假期", 5, (), date.today())

    before = search()
    assert "麒麟" in index._find("其麟计划", 5, ["manager"], date.today()).rewritten
    (tmp_path / "docs/hr/薪酬.md").unlink()
    make_index({})
    assert search() == before


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("tenon.yaml", "documents: {finanse: {roles: a}}", "matches no document"),
        ("tenon.yaml", "documents: {finance: {rolls: a}}", "rolls"),
        ("tenon.yaml", "documents: {finance: {roles: []}}", "roles"),
        ("tenon.yaml", "documents: {finance: {effective: 01/02/2024}}", "not a date"),
        ("tenon.yaml", "version: 2", "format version 2"),
        ("hr/tenon.yaml", "documents: {}", "would not be read"),
    ],
)
def test_a_slip_in_the_settings_stops_the_build(make_index, name, text, message):
    with pytest.raises(UsageError, match=message):
        make_index({**FILES, name: text})


@pytest.mark.parametrize(
    ("question", "term"), [("试用其能休息吗", "试用期"), ("milage rate", "mileage"), ("不舒服咋办", "病假")]
)
def test_rewrite(make_index, question, term):
    index = make_index({**FILES, "tenon.yaml": "glossary: {不舒服: 病假}"})
    found = index._find(question, 1, (), date.today())
    assert term in found.rewritten
    assert term in found.clauses[0].text.lower()


def test_the_index_records_its_format_and_embedding(index, make_index):
    with pytest.raises(UsageError, match="embedded with words"):
        Index(index.path).search("假期")
    assert len(make_index({}, embedding=WordEmbedding(model_name="other")).changes.added) == len(FILES)
    file = index.path / "index.sqlite"
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA user_version = 2")
    before = file.read_bytes()
    for use in (make_index, index.clauses):
        with pytest.raises(UsageError, match="format version 2"):
            use()
    assert file.read_bytes() == before


def test_mistakes(index, tmp_path):
    with pytest.raises(UsageError, match="no folder"):
        build_index(tmp_path / "missing")
    with pytest.raises(UsageError, match="no index"):
        Index("missing").search("假期")
    with pytest.raises(InputError, match="limit"):
        index.search("假" * 2001)
    with pytest.raises(UsageError, match="user"):
        index.search("假期", user="u1")
    with pytest.raises(ModelLoadError, match="embedding model"):
        build_index(tmp_path / "docs", tmp_path / "other", embedding=str(tmp_path / "docs"))
    (index.path / "index.sqlite").write_text("damaged" * 100)
    with pytest.raises(UsageError, match="delete it"):
        index.search("假期")


@pytest.mark.model
def test_the_first_embedding_that_loads_is_used_and_finds_by_meaning(make_index, tenon_home):
    (tenon_home / "models.yaml").write_text(f"embeddings: ['{tenon_home}', {MINILM}]")
    index = Index(make_index(embedding=None).path)
    assert index._corpus().about.embedding == MINILM
    assert index.search("Do I need a doctor's note when I am ill?")[0].number == "第三条"


def test_an_index_from_older_readers_answers_until_its_files_are_read_again(make_index, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr("workflows.ask.ingest.build._READER_VERSION", 1)
        path = make_index({"a.md": "Ten days."}).path
    assert Index(path, embedding=WordEmbedding()).search("days")[0].text == "Ten days."
    assert make_index({}).changes.changed == ["a.md"]


def readers_of(index, name, *people, **options):
    return [roles for roles in people if name in documents(index, user=User(id="u", roles=roles.split()), **options)]


@pytest.mark.parametrize(
    ("front", "entries", "readers"),
    [
        ("roles: board", ["hr: {roles: staff}"], ["board staff"]),
        ("roles: board", ["'*.md': {roles: staff}"], ["board staff"]),
        ("roles: board", ["hr/pay.md: {roles: staff}"], ["staff", "board staff"]),
        ("title: Pay", ["hr/pay.md: {roles: board}", "hr: {roles: staff}"], ["board staff"]),
        ("title: Pay", ["hr: {roles: staff}", "hr/pay*: {roles: board}"], ["board", "board staff"]),
    ],
)
def test_a_wider_label_does_not_lift_a_narrower_one(make_index, front, entries, readers):
    files = {"hr/pay.md": f"---\n{front}\n---\n# Pay\nMuch.", "hr/leave.md": "# Leave\nTen days."}
    index = make_index({**files, "tenon.yaml": "documents:\n  " + "\n  ".join(entries)})
    assert readers_of(index, "hr/pay.md", "", "staff", "board", "board staff") == readers


@pytest.mark.parametrize(
    ("new", "readers"),
    [
        ("# Pay\nEffective date: 2022-01-01\n\nNew.", ["board"]),
        ("# Pay\nNew, with no date.", ["board"]),
        ("---\neffective: 2022-01-01\nroles: '*'\n---\n# Pay\nNew.", ["", "board"]),
    ],
)
def test_an_unlabelled_version_keeps_the_readers_of_the_one_before(make_index, new, readers):
    index = make_index({"a.md": "---\neffective: 2020-01-01\nroles: board\n---\n# Pay\nOld.", "b.md": new})
    assert readers_of(index, "b.md", "", "board") == readers


def test_the_label_of_an_archive_does_not_pass_to_the_current_version(make_index):
    files = {"archive/a.md": "# Pay\nOld.", "a.md": "# Pay\nNew.", "tenon.yaml": "documents: {archive: {roles: hr}}"}
    assert documents(make_index(files)) == {"a.md"}


@pytest.mark.parametrize(
    ("old", "head", "on", "found", "is_reported"),
    [
        ("archive/a.md", "", None, {"b.md"}, False),
        ("旧版/a.md", "", None, {"b.md"}, False),
        ("a_old.md", "", None, {"b.md"}, False),
        ("a.md", "", None, {"a.md", "b.md"}, True),
        ("a.md", "Effective date: 03/04/2024", None, {"b.md"}, False),
        ("a.md", "Effective date: 03/04/2024", date(2024, 3, 3), {"a.md"}, False),
        ("a.md", "Effective date: 03/04/2024", date(2024, 3, 20), {"a.md", "b.md"}, False),
        ("a.md", "Effective date: 02/04/2020", None, {"a.md", "b.md"}, True),
    ],
)
def test_a_version_with_no_clear_date_is_not_taken_for_the_old_one(make_index, old, head, on, found, is_reported):
    index = make_index({old: "# Pay\nEffective date: March 1, 2020\n\nOld.", "b.md": f"# Pay\n{head}\n\nNew."})
    assert documents(index, on=on) == found
    assert list(index.changes.problems) == (["b.md"] if is_reported else [])
