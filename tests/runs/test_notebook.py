"""The diagram of a running workflow, in a real kernel."""

import base64
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

CELL = """
import time
from pathlib import Path
from workflows import Workflow, step
from workflows.events import Event, StartEvent, StopEvent
from workflows.runs import record

class ReadEvent(Event):
    pass

class Hanging(Workflow):
    @step
    async def read(self, ev: StartEvent) -> ReadEvent:
        return ReadEvent()

    @step
    async def check(self, ev: ReadEvent) -> StopEvent:
        while not Path("seen").exists():
            time.sleep(0.05)  # It blocks the event loop.
        return StopEvent(result="done")

await record(Hanging(timeout=None), store=False).run()
"""


@pytest.mark.slow
def test_a_hanging_step_is_lit_while_it_hangs(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).resolve().parents[2]))
    shown = []

    class Watching(NotebookClient):
        def process_message(self, msg, cell, cell_index):
            if msg["msg_type"] == "update_display_data":
                shown.append(msg["content"]["data"]["text/html"])
                if "<code>check</code> has run for" in shown[-1]:
                    (tmp_path / "seen").touch()
            return super().process_message(msg, cell, cell_index)

    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)])
    Watching(notebook, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
    picture = base64.b64decode(re.search('base64,([^"]+)', shown[-2])[1]).decode()
    assert re.findall(r'running"[^>]*data-node="(\w+)"', picture) == ["check"]
    assert shown[-1] == ""
    assert notebook.cells[0].outputs[-1].data["text/plain"] == "'done'"
