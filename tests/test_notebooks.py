from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).resolve().parents[1]
each_notebook = pytest.mark.parametrize("file", sorted(ROOT.glob("examples/*.ipynb")), ids=lambda f: f.stem)


@each_notebook
def test_a_notebook_is_stored_without_outputs(file):
    assert not any(cell.get("outputs") for cell in nbformat.read(file, as_version=4).cells)


@pytest.mark.model
@each_notebook
def test_a_notebook_runs(file, tmp_path, monkeypatch):
    monkeypatch.setenv("TENON_MODEL", "smollm2-135m")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    notebook = nbformat.read(file, as_version=4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    # A display that fails does not stop its cell: it only leaves an error among the outputs.
    assert [output.evalue for output in outputs if output.output_type == "error"] == []
    assert any("text/html" in output.get("data", {}) for output in outputs)
