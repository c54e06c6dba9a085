import pytest
from llama_index.utils.workflow import draw_all_possible_flows

from tests.draw import samples
from tests.draw.runs import extraction_run
from workflows.cli.draw import NAMES, main
from workflows.core.errors import UsageError
from workflows.core.objects import load_object
from workflows.draw import draw
from workflows.render.graph import graph_of


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("name", NAMES)
def test_a_name_goes_to_stdout_and_nowhere_else(name, folder, capfd):
    assert main([name]) == 0
    page, messages = capfd.readouterr()
    assert page.startswith("<!doctype html>") and 'data-node="StopEvent"' in page
    assert (messages, list(folder.iterdir())) == ("", [])


@pytest.mark.parametrize("name", NAMES)
def test_the_stock_diagram_works_on_our_workflows(name, folder):
    workflow = load_object(name, NAMES)
    draw_all_possible_flows(workflow, filename="stock.html")
    page = (folder / "stock.html").read_text(encoding="utf-8")
    assert all(node.name in page for node in graph_of(workflow).nodes if node.kind == "step")


def test_a_class_in_a_file_and_a_run(folder, capsys):
    assert main([f"{samples.__file__}:Letter", "--out", "new/flow.html"]) == 0
    assert 'data-node="a person"' in (folder / "new/flow.html").read_text(encoding="utf-8")
    assert main([extraction_run().id, "--out", "new/flow.html"]) == 0
    assert "成都市" in (folder / "new/flow.html").read_text(encoding="utf-8")
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["extrcat"], "give one of extract, agent"),
        (["missing.py:Flow"], "There is no file missing.py"),
        ([f"{samples.__file__}:Draft"], "is not a LlamaIndex Workflow"),
        (["extract", "--out", "."], "is a folder"),
        (["extract", "--out", "orders.csv"], "is not an HTML page"),
    ],
)
def test_a_mistake_gets_one_line_and_costs_nothing(argv, message, folder, capsys):
    (folder / "orders.csv").write_text("id\n1\n")
    assert main(argv) == 2
    page, messages = capsys.readouterr()
    assert page == "" and message in messages and messages.count("\n") == 1
    assert (folder / "orders.csv").read_text() == "id\n1\n"


def test_draw_refuses_what_it_cannot_draw(folder):
    with pytest.raises(UsageError, match="Cannot draw a dict"):
        draw({}, "flow.html")
    assert list(folder.iterdir()) == []
