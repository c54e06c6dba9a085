import random

from workflows.runs import open_store
from workflows.runs.store.tables import review_items


def test_a_row_that_sqlite_has_moved_leaves_no_copy_behind(tmp_path):
    chance = random.Random(0)
    store = open_store(tmp_path / "tenon.db")
    ids = [f"item{number}" for number in range(1500)]
    gone = chance.sample(ids, 750)
    row = {"kind": "needs_review", "status": "open", "roles": [], "created_at": 0}
    with store.database.writing() as connection:
        for id in ids:
            payload = {"text": f"<{id}>" + "x" * chance.randint(50, 900)}
            connection.execute(review_items.insert(), row | {"id": id, "payload": payload})
        for id in chance.choices(ids, k=1500):
            connection.execute(review_items.update().filter_by(id=id).values(reason="x" * chance.randint(50, 900)))
        for id in gone:
            connection.execute(review_items.delete().filter_by(id=id))
    store.database.release_space()
    content = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert {id for id in ids if f"<{id}>".encode() not in content} == set(gone)
