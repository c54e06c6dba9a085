"""The servers that share this store. Each counts its heartbeats, so nobody has to trust another's clock."""

from sqlalchemy import delete, select

from workflows.runs.store.database import Database, insert
from workflows.runs.store.tables import replicas


class Replicas:
    def __init__(self, database: Database) -> None:
        self._database = database

    def beat(self, id: str) -> dict[str, int]:
        """Count one heartbeat, and return every replica's count. It starts from 1 again after a `remove`."""
        with self._database.writing() as connection:
            query = insert(connection, replicas).values(id=id, beats=1)
            connection.execute(query.on_conflict_do_update(index_elements=["id"], set_={"beats": replicas.c.beats + 1}))
            return {row.id: row.beats for row in connection.execute(select(replicas))}

    def ids(self) -> set[str]:
        return set(self._database.read(select(replicas.c.id)).scalars())

    def remove(self, id: str, beats: int | None = None) -> None:
        """With `beats`, only if its count still stands there."""
        query = delete(replicas).filter_by(id=id)
        self._database.write(query if beats is None else query.filter_by(beats=beats))
