import pytest

from workflows.core.errors import InputError
from workflows.documents.tables import read_rows

TICKETS = "1001,The lamp is broken.,Oslo\n1002,Where is my order?,Rome\n1003,订单还没到，请尽快处理。,成都\n"
NAMES = ["no", "story", "city"]
UNNAMED = ["column 1", "column 2", "column 3"]


@pytest.mark.parametrize(
    ("content", "columns", "count"),
    [
        ("no,story,city\n" + TICKETS, NAMES, 3),
        (TICKETS, UNNAMED, 3),
        ("Tickets,March\n\nno,story,city\n" + TICKETS, NAMES, 3),
        ("Exported on,2025-03-01,\nno,story,city\n" + TICKETS, NAMES, 3),
        (",story,city\n" + TICKETS, ["column 1", "story", "city"], 3),
        ("Support,March\nno,story\n1,late\n2,broken\n", ["no", "story"], 2),
        ("story,city\nIt is late again.,Oslo\nThe lamp is broken.,Rome\n", ["story", "city"], 2),
        ("It is late again.,Oslo\nThe lamp is broken.,Rome\n", ["column 1", "column 2"], 2),
        ("story\nIt is late again.\nThe lamp is broken.\n", ["story"], 2),
        ("It is late again.\nThe lamp is broken.\n", ["column 1"], 2),
        ("branch,2023,2024\nOslo,5,6\nRome,7,8\n", ["branch", "2023", "2024"], 2),
    ],
)
def test_the_header_is_found_without_a_name_and_no_record_is_lost(tmp_path, content, columns, count):
    (file := tmp_path / "tickets.csv").write_text(content, encoding="utf-8")
    rows = list(read_rows(file))
    assert list(rows[0].cells) == columns
    assert len(rows) == count


def test_the_header_can_be_named_by_its_line(tmp_path):
    (file := tmp_path / "tickets.csv").write_text("a,b\nc,d\ne,f\n")
    assert [row.cells for row in read_rows(file, header=2)] == [{"c": "e", "d": "f"}]
    assert [row.cells["column 1"] for row in read_rows(file, header=0)] == ["a", "c", "e"]
    with pytest.raises(InputError, match="line 9, cannot be the header"):
        list(read_rows(file, header=9))
