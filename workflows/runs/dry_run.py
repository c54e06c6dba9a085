"""Whether the running code is only being tried out, as in an evaluation."""

from contextvars import ContextVar

dry_run: ContextVar[bool] = ContextVar("dry_run", default=False)
"""While it is set, no guarded tool with a side effect runs, and the store's record of side effects is not used."""
