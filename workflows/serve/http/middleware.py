"""What a request must pass before any route sees it: host, origin, key, rate, size and JSON."""

import asyncio
import ipaddress
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from pydantic_core import from_json
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from workflows.runs.store.keys import current_key
from workflows.serve.http.auth import Authenticator
from workflows.serve.http.errors import ApiError
from workflows.serve.metrics import Metrics
from workflows.serve.settings import MAX_BODY_BYTES, MAX_UPLOAD_BYTES

MAX_BODY_DEPTH = 64
_SECONDS_FOR_A_BODY = 60.0
_TAKE_FILES = ("/v1/extract", "/v1/jobs", "/v1/columns", "/v1/extractors")
_SECONDS_APART, _SECONDS_FOR_A_TURN = 0.005, 0.025
"""Less than the CPU time that such a run takes anyway."""
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")
_SECURITY_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"x-frame-options", b"DENY"),
]


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


class SecurityMiddleware:
    def __init__(self, app: ASGIApp, auth: Authenticator, allowed_hosts: Collection[str], metrics: Metrics) -> None:
        self._app, self._auth, self._metrics = app, auth, metrics
        self._hosts = {host.lower() for host in allowed_hosts}
        self._entering, self._next_entry = asyncio.Lock(), 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_private = scope["path"].startswith(("/v1/", "/metrics", "/mcp"))

        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = [header for header in message["headers"] if header[0] != b"cache-control"]
                cache = (b"cache-control", b"no-store" if is_private else b"no-cache")
                message["headers"] = [*headers, *_SECURITY_HEADERS, cache]
                self._metrics.requests.labels(getattr(scope.get("route"), "path", ""), message["status"]).inc()
            await send(message)

        try:
            headers = Headers(scope=scope)
            if is_private:
                await self._auth.refresh()
            self._check_host_and_origin(headers, is_private)
            if is_private:
                identity = self._auth.identify(headers.get("authorization", ""), is_local=_is_local(scope, headers))
                scope["user"] = identity.user
                current_key.set(identity.key_id)  # Each request is a task, with a context of its own.
                is_upload = scope["path"] in _TAKE_FILES and is_multipart(headers)
                receive = (
                    _with_upload_limit(headers, receive) if is_upload else await _with_checked_body(headers, receive)
                )
            if is_private and scope["method"] == "POST":
                await self._throttle(_SECONDS_FOR_A_TURN if scope["path"] == "/v1/chat/stream" else _SECONDS_APART)
        except ApiError as error:
            await error.response(scope["path"])(scope, receive, sending)
        else:
            await self._app(scope, receive, sending)

    async def _throttle(self, seconds: float) -> None:
        """Runs that begin together take each step in one turn of the loop, and /health would wait for all of them."""
        async with self._entering:
            if (early := self._next_entry - time.monotonic()) > 0:
                await asyncio.sleep(early)
            self._next_entry = time.monotonic() + seconds

    def _check_host_and_origin(self, headers: Headers, is_private: bool) -> None:
        """Another site's page can reach this port through a visitor's browser, also under its own name."""
        host = headers.get("host", "").lower()
        name = _name_in(host)
        if not (is_loopback(name) or name in self._hosts or (_is_address(name) and self._auth.has_keys)):
            raise ApiError(421, "This server does not answer to that name. Its operator can add it with --allow-host.")
        origin = headers.get("origin", f"http://{host}").lower()
        is_foreign = is_private and headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if is_foreign or origin not in (f"http://{host}", f"https://{host}"):
            raise ApiError(403, "Requests from another site's page are not taken.")


def _is_local(scope: Scope, headers: Headers) -> bool:
    """Whether the request comes from this machine, and not through a proxy on it."""
    if scope["client"] is None or any(name in headers for name in _PROXY_HEADERS):
        return False
    return is_loopback(scope["client"][0]) and is_loopback(_name_in(headers.get("host", "").lower()))


def _name_in(host: str) -> str:
    with suppress(ValueError):
        return "" if "@" in host else urlsplit(f"//{host}").hostname or ""
    return ""


def _is_address(name: str) -> bool:
    with suppress(ValueError):
        return bool(ipaddress.ip_address(name))
    return False


def is_multipart(headers: Headers) -> bool:
    return headers.get("content-type", "").lower().startswith("multipart/form-data")


def _with_upload_limit(headers: Headers, receive: Receive) -> Receive:
    """Files go to the route as they come, and so to disk. Only each pause is timed, as a large upload takes long."""
    too_large = ApiError(413, f"The upload is larger than {MAX_UPLOAD_BYTES // 2**20} MiB. Send fewer files at a time.")
    if int(headers.get("content-length", "0")) > MAX_UPLOAD_BYTES:
        raise too_large
    size, has_more = 0, True

    async def counting() -> Message:
        nonlocal size, has_more
        try:
            message = await asyncio.wait_for(receive(), _SECONDS_FOR_A_BODY if has_more else None)
        except TimeoutError:
            raise ApiError(408, f"The upload stood still for {_SECONDS_FOR_A_BODY:g} s.") from None
        if message["type"] == "http.disconnect" and has_more:
            raise ApiError(400, "The upload was cut short.")
        size, has_more = size + len(message.get("body", b"")), message.get("more_body", False)
        if size > MAX_UPLOAD_BYTES:
            raise too_large
        return message

    return counting


async def _with_checked_body(headers: Headers, receive: Receive) -> Receive:
    body = await _read(headers, receive)
    if body:
        if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise ApiError(415, 'Send JSON, with the header "Content-Type: application/json".')
        parsed_json(body)
    unread = [{"type": "http.request", "body": body}]

    async def again() -> Message:
        return unread.pop() if unread else await receive()

    return again


async def _read(headers: Headers, receive: Receive) -> bytes:
    body, has_more = bytearray(), True
    declared = int(headers.get("content-length", "0"))
    try:
        async with asyncio.timeout(_SECONDS_FOR_A_BODY):
            while has_more and max(declared, len(body)) <= MAX_BODY_BYTES:
                message = await receive()
                body += message.get("body", b"")
                has_more = message.get("more_body", False)
    except TimeoutError:
        raise ApiError(408, f"The body did not arrive within {_SECONDS_FOR_A_BODY:g} s.") from None
    if max(declared, len(body)) > MAX_BODY_BYTES:
        raise ApiError(413, f"The body is larger than {MAX_BODY_BYTES // 2**20} MiB. Split it.")
    return bytes(body)


def parsed_json(body: bytes, what: str = "The body") -> Any:
    """Stricter than the routes' own parser, which lets through NaN and half a surrogate pair."""
    try:
        level = [parsed := from_json(body, allow_inf_nan=False)]
    except ValueError as error:
        raise ApiError(400, f"{what} is not JSON in UTF-8: {error}.") from None
    for _ in range(MAX_BODY_DEPTH + 1):
        if any(node in (float("inf"), -float("inf")) for node in level if type(node) is float):
            raise ApiError(400, f"{what} holds a number that is too large.")
        inner = (node.values() if type(node) is dict else node for node in level if type(node) in (dict, list))
        if not (level := [item for items in inner for item in items]):
            return parsed
    raise ApiError(400, f"{what} is nested more than {MAX_BODY_DEPTH} levels deep.")
