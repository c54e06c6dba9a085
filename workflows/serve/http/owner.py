"""The owner's key: a file that only the account which runs the server can read."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from workflows.core.errors import UsageError
from workflows.core.settings import home

_PREFIX = "tenon_owner_"


def owner_key() -> str:
    """The first call makes it. One that another account could have read or written is refused."""
    file = home() / "owner.key"
    if not file.exists():
        _create(file)
    status = file.stat()
    if os.name == "posix" and (status.st_uid != os.geteuid() or status.st_mode & 0o077):
        raise UsageError(f"{file} is not private to this account. Delete it, and Tenon will make a new key.")
    key = file.read_text(encoding="ascii", errors="replace").strip()
    if not key.startswith(_PREFIX):
        raise UsageError(f"{file} holds no key. Delete it, and Tenon will make a new one.")
    return key


def sign_in_link(url: str) -> str:
    """A browser sends no fragment to the server, so the key is in no request's address."""
    return f"{url}/#key={owner_key()}"


def _create(file: Path) -> None:
    """Of several processes that start at once, all get the first one's key, and none reads half of it."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        draft = Path(folder, file.name)
        draft.touch(mode=0o600)
        draft.write_text(f"{_PREFIX}{secrets.token_hex(32)}\n", encoding="ascii")
        with suppress(FileExistsError):
            os.link(draft, file)
