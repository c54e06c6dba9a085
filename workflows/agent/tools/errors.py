"""The ways in which a tool fails."""


class ToolError(Exception):
    """A tool did not do what was asked, and changed nothing. The model is told `message` and `hint`.

    With `retry`, the cause may pass, so a tool that is safe to repeat is tried again.
    """

    def __init__(self, message: str = "", hint: str | None = None, *, retry: bool = False) -> None:
        super().__init__(message)
        self.message, self.hint, self.retry = message, hint, retry

    def __str__(self) -> str:
        return " ".join(filter(None, (self.message, self.hint)))


class BadResultError(Exception):
    """A tool returned something that its own annotation does not allow."""


class ReportedError(Exception):
    """Another system's tool reported an error. Unlike a ToolError, that does not say that nothing was changed."""
