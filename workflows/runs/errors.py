"""What can go wrong with the store."""

from workflows.core.errors import InputError, TenonError, UsageError


class StoreError(TenonError):
    """The store cannot be read or written."""


class StoreBusyError(StoreError):
    """The store is locked, full or out of reach, which may pass."""


class NewerStoreError(StoreError, UsageError):
    """A newer Tenon wrote this. It has been left as it was."""


class NotFoundError(TenonError, LookupError):
    """There is no such run, item or approval, or it is someone else's."""


class ConflictError(InputError):
    """It cannot be done as things stand now, for example because someone else has settled the item first."""


class CorrectionsError(ConflictError):
    """Deleting this would delete reviewers' work, and nobody has agreed to that."""

    def __init__(self, count: int) -> None:
        results = "1 result" if count == 1 else f"{count:,} results"
        super().__init__(f"This would also delete {results} that reviewers have accepted or corrected.")


class ApprovalError(TenonError):
    """An answer to a request for approval was rejected: it came from the wrong person, or came too late."""
