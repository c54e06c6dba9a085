"""Orders in a SQLite file, which is only ever read."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

from workflows.core.errors import UsageError
from workflows.core.settings import home

MAX_ORDERS = 20
_NEEDED = ("order_id", "customer_id")


class Orders:
    """A table or view `orders` with order_id and customer_id. The model sees every other column too."""

    def __init__(self, file: str | os.PathLike[str] | None = None) -> None:
        self._file = None if file is None else Path(file).expanduser()
        if self._file is not None:
            self._check(self._file)

    def of(self, customer_id: str, order_id: str | None = None) -> list[dict[str, Any]]:
        """The customer's order of that id, or their orders with the highest ids."""
        query = "SELECT * FROM orders WHERE customer_id = :customer"
        if order_id is not None:
            query += " AND order_id IN (:order, upper(:order), lower(:order))"
        with closing(_open(self._file or _sample())) as database:
            found = database.execute(f"{query} ORDER BY order_id DESC", {"customer": customer_id, "order": order_id})
            names = [column[0].lower() for column in found.description]
            rows = (dict(zip(names, row, strict=True)) for row in found)
            # To SQLite, "007" is the customer 7 in a column of integers.
            own = (row for row in rows if str(row.pop("customer_id")) == customer_id)
            return [row for row, _ in zip(own, range(MAX_ORDERS), strict=False)]

    @staticmethod
    def _check(file: Path) -> None:
        if not file.is_file():
            raise UsageError(f"There is no orders file {file}.")
        try:
            with closing(_open(file)) as database:
                columns = [name.lower() for (name,) in database.execute("SELECT name FROM pragma_table_info('orders')")]
        except sqlite3.Error as error:
            raise UsageError(f"Cannot read {file} as a SQLite database: {error}.") from None
        if not set(_NEEDED) <= set(columns):
            found = f"it has the columns {', '.join(columns)}" if columns else "it has none"
            raise UsageError(f"{file} needs a table or view `orders` with order_id and customer_id; {found}.")


def _open(file: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True)


def _sample() -> Path:
    file = home() / "sample_orders.db"
    if not file.exists():
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=file.parent) as folder:
            with closing(sqlite3.connect(draft := Path(folder) / file.name)) as database:
                database.executescript(Path(__file__).with_name("sample_orders.sql").read_text(encoding="utf-8"))
            draft.replace(file)
    return file
