"""NotRepeated: a document must not be one that was extracted before, in this batch or in an earlier one."""

import hashlib
import json
import os
import sqlite3
import uuid
from contextlib import closing
from pathlib import Path
from typing import Any

from workflows.core.errors import FieldWarning, UsageError
from workflows.extract.result import running_id
from workflows.extract.validators.fields import fields_named
from workflows.extract.validators.names import LooseName
from workflows.runs.actions import replaying
from workflows.runs.review_entries import subject

_VERSION = 1
_APPLICATION = 0x54454E52  # Tells this file from any other SQLite database.
_WAIT_SECONDS = 30
_TABLE = "CREATE TABLE extracted (key TEXT PRIMARY KEY, input TEXT NOT NULL, name TEXT NOT NULL)"


class NotRepeated:
    """A validator that sends a document to review if one with the same text, or the same `fields`, came before it.

    `file` remembers the documents between runs. It is made if it is missing, and holds only digests and the
    inputs' names. Texts in the fields are compared without case, spacing, punctuation or legal form. If one of the
    fields is null, only the whole text is compared. A file of a batch that is run again does not repeat itself.
    """

    def __init__(self, *fields: str, file: str | os.PathLike[str]) -> None:
        if not fields or not all(isinstance(field, str) for field in fields):
            raise UsageError(
                'Name the fields that tell documents apart, as in NotRepeated("seller", "number", file=…).'
            )
        self.fields = fields
        self.file = Path(file).expanduser().absolute()
        self._connect().close()

    def __call__(self, value: Any, text: str) -> None:
        if replaying():
            return
        text_key = _digest(text.split())
        keys = {text_key: "the same text"}
        values = [field.value for name in self.fields for field in fields_named(value, name)]
        if values and None not in values:
            keys[_digest([self.fields, list(map(_comparable, values))])] = f"the same {' and '.join(self.fields)}"
        name, identity = _current_input()
        for key, earlier in self._register(list(keys), _digest([identity, text_key]), name).items():
            raise FieldWarning("", f"it repeats {earlier}, which has {keys[key]}")

    def _register(self, keys: list[str], own: str, name: str) -> dict[str, str]:
        """Claim `keys` for one input. Returns the name of each other input that has claimed one of them before."""
        earlier = {}
        with closing(self._connect()) as database, database:
            database.execute("BEGIN IMMEDIATE")
            database.execute("DELETE FROM extracted WHERE input = ?", [own])  # An earlier attempt may have misread it.
            for key in keys:
                if found := database.execute("SELECT name FROM extracted WHERE key = ?", [key]).fetchone():
                    earlier[key] = found[0]
                else:
                    database.execute("INSERT INTO extracted VALUES (?, ?, ?)", [key, own, name])
        return earlier

    def _connect(self) -> sqlite3.Connection:
        try:
            self.file.touch(mode=0o600)
            database = sqlite3.connect(self.file, timeout=_WAIT_SECONDS, isolation_level=None)
        except (OSError, sqlite3.Error) as error:
            raise UsageError(f"Cannot open {self.file}: {error}") from None
        try:
            self._prepare(database)
        except (sqlite3.Error, ValueError) as error:
            database.close()
            raise UsageError(f"NotRepeated cannot use {self.file}: {error}. Name another file.") from None
        return database

    def _prepare(self, database: sqlite3.Connection) -> None:
        with database:
            database.execute("BEGIN IMMEDIATE")
            if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                database.execute(_TABLE)
                database.execute("CREATE INDEX by_input ON extracted (input)")
                database.execute(f"PRAGMA application_id = {_APPLICATION}")
                database.execute(f"PRAGMA user_version = {_VERSION}")
        if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
            raise ValueError("it is another program's database")
        if database.execute("PRAGMA user_version").fetchone()[0] > _VERSION:
            raise ValueError("a later release of Tenon wrote it")


def _current_input() -> tuple[str, list[str | None]]:
    """The name of what is being extracted, and what stays the same only when that very input is extracted again."""
    about = subject.get()
    if about.file is not None:
        return about.row or str(about.file), [str(about.file.resolve())]
    run_id = running_id() or uuid.uuid4().hex
    return f"row {about.row} of run {run_id}" if about.row else f"the text of run {run_id}", [run_id]


def _comparable(value: Any) -> str:
    if isinstance(value, str):
        return LooseName.of(value).letters
    return f"{value.normalize():f}" if hasattr(value, "normalize") else str(value)


def _digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()
