"""An index on disk: one SQLite file, with a row for each document. It holds JSON and raw arrays, and no code."""

import json
import os
import re
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, TypeAdapter

from workflows.ask.index.clause import Clause, DocumentVersion
from workflows.ask.search.bm25 import POSTING
from workflows.core import settings
from workflows.core.errors import UsageError, one_line

FORMAT_VERSION = 1
FILE_NAME = "index.sqlite"
PASSAGE = np.dtype([("key", "<i8"), ("clause", "<i4")])

_CLAUSES = TypeAdapter(list[Clause])
_TABLES = (
    "CREATE TABLE IF NOT EXISTS about (about TEXT)",
    "CREATE TABLE IF NOT EXISTS words (word TEXT PRIMARY KEY, vector BLOB)",
    "CREATE TABLE IF NOT EXISTS documents (name TEXT PRIMARY KEY, digest TEXT, edition TEXT, words TEXT, "
    "clauses TEXT, postings BLOB, passages BLOB, vectors BLOB)",
)

HalfVectors = NDArray[np.float16]


class IndexMetadata(BaseModel):
    embedding: str
    local: bool = True
    """False for a LlamaIndex embedding of the user's own, which has to be handed in again."""
    glossary: dict[str, str] = {}


@dataclass(frozen=True)
class IndexedDocument:
    """One document. Postings and passages number its clauses from 0; `vectors` has a row for each passage."""

    digest: str
    edition: DocumentVersion
    words: list[str]
    clauses: list[Clause]
    postings: NDArray[np.void]
    passages: NDArray[np.void]
    vectors: HalfVectors


def index_file(index: str | os.PathLike[str] | None) -> Path:
    """A bare name is kept in TENON_HOME; anything else is the index's own folder."""
    index = "default" if index is None else index
    if isinstance(index, str) and re.fullmatch(r"[\w-]+", index) and not Path(index, FILE_NAME).is_file():
        return settings.home() / "indexes" / index / FILE_NAME
    return Path(index).expanduser().resolve() / FILE_NAME


class Storage:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def about(self) -> IndexMetadata | None:
        """None until a first build has finished."""
        if not self._database.execute("PRAGMA user_version").fetchone()[0]:
            return None
        return IndexMetadata.model_validate_json(self._database.execute("SELECT about FROM about").fetchone()[0])

    def digests(self) -> dict[str, str]:
        return dict(self._database.execute("SELECT name, digest FROM documents"))

    def entries(self, names: Iterable[str]) -> Iterator[IndexedDocument]:
        for name in names:
            row = self._database.execute("SELECT * FROM documents WHERE name = ?", [name]).fetchone()
            _, digest, edition, words, clauses, postings, passages, vectors = row
            rows = np.frombuffer(passages, PASSAGE)
            yield IndexedDocument(
                digest,
                DocumentVersion.model_validate_json(edition),
                json.loads(words),
                _CLAUSES.validate_json(clauses),
                np.frombuffer(postings, POSTING),
                rows,
                np.frombuffer(vectors, "<f2").reshape(len(rows), -1),
            )

    def words(self) -> dict[str, HalfVectors]:
        rows = self._database.execute("SELECT word, vector FROM words")
        return {word: np.frombuffer(vector, "<f2") for word, vector in rows}

    def start(self, *, afresh: bool) -> None:
        for table in _TABLES:
            self._database.execute(table)
        self._database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        for table in ("words", "documents") if afresh else ():
            self._database.execute(f"DELETE FROM {table}")

    def put(self, entry: IndexedDocument) -> None:
        texts = [entry.edition.document, entry.digest, entry.edition.model_dump_json(), json.dumps(entry.words)]
        arrays = [entry.postings.tobytes(), entry.passages.tobytes(), entry.vectors.astype("<f2").tobytes()]
        row = [*texts, _CLAUSES.dump_json(entry.clauses, exclude_defaults=True).decode(), *arrays]
        self._database.execute("INSERT OR REPLACE INTO documents VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)

    def finish(self, about: IndexMetadata, removed: Collection[str], words: dict[str, HalfVectors]) -> None:
        run, many = self._database.execute, self._database.executemany
        many("DELETE FROM documents WHERE name = ?", [[name] for name in removed])
        many("INSERT OR REPLACE INTO words VALUES (?, ?)", [(word, row.tobytes()) for word, row in words.items()])
        run("DELETE FROM words WHERE word NOT IN (SELECT value FROM documents, json_each(documents.words))")
        run("DELETE FROM about")
        run("INSERT INTO about VALUES (?)", [about.model_dump_json()])


def _make_private(file: Path) -> None:
    """Without opening it if it exists: closing it would drop the locks that SQLite holds in other threads."""
    with suppress(FileExistsError):
        file.touch(mode=0o600, exist_ok=False)
    with suppress(PermissionError):
        file.chmod(file.stat().st_mode & 0o700)


@contextmanager
def opened(file: Path, *, write: bool = False) -> Iterator[Storage]:
    """One transaction: a reader sees one whole index, and a writer that is killed has changed nothing."""
    if write:
        _make_private(file)
    try:
        with closing(sqlite3.connect(file, timeout=120, isolation_level=None)) as database:
            database.execute("PRAGMA secure_delete = ON")  # A dropped document leaves no text behind.
            database.execute("PRAGMA cache_spill = OFF")  # Spilling would lock readers out until the commit.
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            if (version := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
                raise UsageError(
                    f"The index {file.parent} has format version {version}; this Tenon reads {FORMAT_VERSION}. "
                    "Upgrade Tenon."
                )
            yield Storage(database)
            database.execute("COMMIT")
    except sqlite3.Error as error:
        raise UsageError(f"Cannot use the index {file}: {one_line(error)}. If it is damaged, delete it.") from error
