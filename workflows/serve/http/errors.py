"""Why a request is not answered, as an HTTP status and one sentence."""

import errno
import logging
from typing import Any

from starlette.responses import JSONResponse

from workflows.core.errors import InputError, ModelError, ModelLoadError, ReplyError, SchemaError, TooLongError
from workflows.core.privacy import hide_addresses
from workflows.errors import WorkflowTimeoutError
from workflows.runs.errors import ApprovalError, ConflictError, NotFoundError, StoreError

logger = logging.getLogger(__name__)

_STATUSES: list[tuple[type[Exception], int]] = [
    (NotFoundError, 404),
    (ApprovalError, 409),
    (ConflictError, 409),
    (InputError, 422),
    (ReplyError, 422),
    (SchemaError, 422),
    (ModelError, 502),
    (ModelLoadError, 503),
    (WorkflowTimeoutError, 504),
]
INTERNAL_ERROR = "The server failed. Its log has the cause."
KNOWN_ERRORS = (*(kind for kind, _ in _STATUSES), StoreError, OSError)
_OPENAI_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_OPENAI_CODES = {401: "invalid_api_key", 429: "rate_limit_exceeded"}


def speaks_openai(path: str) -> bool:
    return path.startswith(("/v1/chat/completions", "/v1/models"))


def _is_disk_full(error: OSError) -> bool:
    """`tempfile` tries a write in each folder that it knows, and says this if none takes it."""
    return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or "No usable temporary directory" in str(error)


class ApiError(Exception):
    """`param` and `code` appear only in OpenAI's form."""

    def __init__(
        self, status: int, message: str, retry_after: int = 5, *, param: str | None = None, code: str | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.message, self.param, self.code = status, message, param, code
        self.headers = {"Retry-After": str(retry_after)} if status in (429, 503) else {}
        self.headers |= {"WWW-Authenticate": "Bearer"} if status == 401 else {}

    def response(self, path: str = "") -> JSONResponse:
        """In the form that the clients of `path` read."""
        body = self.openai_body() if speaks_openai(path) else {"error": self.message}
        return JSONResponse(body, self.status, self.headers)

    def openai_body(self) -> dict[str, Any]:
        kind = "server_error" if self.status >= 500 else _OPENAI_TYPES.get(self.status, "invalid_request_error")
        code = self.code or _OPENAI_CODES.get(self.status)
        return {"error": {"message": self.message, "type": kind, "param": self.param, "code": code}}

    @classmethod
    def of(cls, error: Exception) -> "ApiError":
        """What only the operator should read, such as a path or a traceback, goes to the log instead."""
        if isinstance(error, ApiError):
            return error
        if isinstance(error, StoreError):
            logger.warning("%s", error)
            return cls(503, "The server cannot use its store. Try again later.")
        if isinstance(error, OSError) and _is_disk_full(error):
            logger.warning("%s", error)
            return cls(507, "The server's disk is full. Tell its operator, or try again later.")
        message = str(error)
        if isinstance(error, ModelError | ModelLoadError | TooLongError):
            logger.warning("%s", error)
            message = hide_addresses(message)
        for kind, status in _STATUSES:
            if isinstance(error, kind):
                return cls(status, message)
        logger.error("A request failed.", exc_info=error)
        return cls(500, INTERNAL_ERROR)
