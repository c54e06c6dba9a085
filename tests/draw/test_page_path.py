import pytest

from workflows.core.errors import UsageError
from workflows.draw import draw
from workflows.extract import StructuredOutputWorkflow


def test_a_page_replaces_only_a_page_that_tenon_wrote(tmp_path):
    for _ in range(2):
        draw(StructuredOutputWorkflow, tmp_path / "flow.html")
    report = tmp_path / "report.html"
    report.write_text("<title>Notes · Tenon</title>", encoding="utf-8")
    with pytest.raises(UsageError, match="Tenon did not write it"):
        draw(StructuredOutputWorkflow, report)
    assert "Notes" in report.read_text(encoding="utf-8")
