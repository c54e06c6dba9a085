"""Why a request is not answered, as an HTTP status and one sentence."""

import logging

from starlette.responses import JSONResponse

from workflows.core.errors import InputError, ModelError, ModelLoadError, ReplyError, SchemaError
from workflows.errors import WorkflowTimeoutError
from workflows.runs.errors import ApprovalError, NotFoundError, StoreError

logger = logging.getLogger(__name__)

_STATUSES: list[tuple[type[Exception], int]] = [
    (NotFoundError, 404),
    (ApprovalError, 409),
    (InputError, 422),
    (ReplyError, 422),
    (SchemaError, 422),
    (ModelError, 502),
    (ModelLoadError, 503),
    (WorkflowTimeoutError, 504),
]
INTERNAL_ERROR = "The server failed. Its log has the cause."
KNOWN_ERRORS = (*(kind for kind, _ in _STATUSES), StoreError)


class ApiError(Exception):
    def __init__(self, status: int, message: str, retry_after: int = 5) -> None:
        super().__init__(message)
        self.status, self.message = status, message
        self.headers = {"Retry-After": str(retry_after)} if status in (429, 503) else {}
        self.headers |= {"WWW-Authenticate": "Bearer"} if status == 401 else {}

    def response(self) -> JSONResponse:
        return JSONResponse({"error": self.message}, self.status, self.headers)

    @classmethod
    def of(cls, error: Exception) -> "ApiError":
        """What only the operator should read, such as a path or a traceback, goes to the log instead."""
        if isinstance(error, ApiError):
            return error
        if isinstance(error, StoreError):
            logger.warning("%s", error)
            return cls(503, "The server cannot use its store. Try again later.")
        for kind, status in _STATUSES:
            if isinstance(error, kind):
                return cls(status, str(error))
        logger.error("A request failed.", exc_info=error)
        return cls(500, INTERNAL_ERROR)
