"""Which settled review item belongs to a row."""

import os

from workflows.batch.corrections import Corrections
from workflows.batch.row import BatchRow
from workflows.review import Reviewer
from workflows.runs import open_store
from workflows.runs.review_entries import queue_unreadable
from workflows.shape.kinds import shape_of


def test_a_typed_value_belongs_to_a_files_contents_and_not_to_its_name(tmp_path):
    store, shape, scan = open_store(), shape_of("payee:verbatim"), tmp_path / "scan.pdf"
    row = BatchRow(value=None, id=str(scan), error="It is damaged.", needs_review=True)
    scan.write_bytes(b"Monday")
    queue_unreadable(store, scan, "It is damaged.", {"schema": shape.json_schema})
    reviewer = Reviewer(store=store)
    reviewer.correct(next(reviewer.items()).id, {"payee": "Ada"}, text="Pay Ada")
    assert Corrections(store, shape).applied_to(row).value == {"payee": "Ada"}

    monday = scan.stat()
    scan.write_bytes(b"Friday")
    os.utime(scan, ns=(monday.st_atime_ns, monday.st_mtime_ns))
    queue_unreadable(store, scan, "It is damaged.", {"schema": shape.json_schema})
    assert Corrections(store, shape).applied_to(row) == row
    assert len(list(reviewer.items())) == 1
