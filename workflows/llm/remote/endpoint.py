"""A model server's address and key: making a request to it, and keeping the key out of every message."""

import asyncio
import ipaddress
import json
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any

import httpx

from workflows.core.errors import ModelLoadError, one_line
from workflows.engine.config import ModelConfig

_CONNECT_SECONDS = 10.0

_certificates = cache(httpx.create_ssl_context)


class Endpoint:
    def __init__(self, config: ModelConfig) -> None:
        self._config = config
        try:
            url = httpx.URL(config.source)
        except httpx.InvalidURL:
            url = httpx.URL()
        if not url.host or not 0 <= (url.port or 0) < 65536:
            raise ModelLoadError("A server's source must be a URL like http://localhost:8000/v1.")
        self._url = url.copy_with(path=url.path.rstrip("/").removesuffix("/chat/completions") or "/v1")
        self.address = f"{url.scheme}://{url.netloc.decode()}{self._url.path}"
        """The URL without its password or query."""

    @asynccontextmanager
    async def open(self, method: str, path: str, body: Any = None) -> AsyncIterator[httpx.Response]:
        """The response, not yet read. Leaving the block hangs up, which stops the server's generation."""
        headers = {"Content-Type": "application/json"}
        if key := self._key():
            headers["Authorization"] = f"Bearer {key}"
        client = httpx.AsyncClient(
            timeout=httpx.Timeout(self._config.timeout, connect=min(self._config.timeout, _CONNECT_SECONDS)),
            verify=await asyncio.to_thread(_certificates),
            trust_env=not _is_loopback(self._url.host),  # A proxy would take the user's text off this machine.
        )
        url = self._url.copy_with(path=f"{self._url.path}/{path}")
        content = None if body is None else json.dumps(body, ensure_ascii=False).encode(errors="replace")
        async with client, client.stream(method, url, content=content, headers=headers) as response:
            yield response

    def redact(self, message: str | Exception) -> str:
        """What a server or a library reported, on one line and with no secret in it."""
        text = str(message) or (type(message).__name__ if isinstance(message, Exception) else "no reason given")
        for secret in filter(None, (self._key(), self._url.password, self._url.query.decode())):
            text = text.replace(secret, "***")
        return one_line(ValueError(text))

    def _key(self) -> str:
        variable = self._config.api_key_env
        if variable is None:
            return ""
        key = os.environ.get(variable, "").strip()
        if not key and not (variable.isidentifier() and variable.isupper()):
            raise ModelLoadError('"api_key_env" must name an environment variable that is set, not hold the key.')
        if not (key and key.isascii() and key.isprintable()):
            problem = "holds characters that a key cannot have" if key else "is not set"
            raise ModelLoadError(f"{variable} {problem}. Set it to the key for {self.address}.")
        return key


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


def error_message(body: Any) -> str:
    """The sentence in an error's body, wherever this server puts it."""
    if isinstance(body, bytes):
        body = body.decode(errors="replace")
        with suppress(ValueError, RecursionError):
            body = json.loads(body)
    while isinstance(body, dict) and (inner := body.get("message") or body.get("error") or body.get("detail")):
        body = inner
    if isinstance(body, list):  # FastAPI's validation errors, which also quote the whole request.
        body = [{"loc": one.get("loc"), "msg": one.get("msg")} if isinstance(one, dict) else one for one in body]
    return str(body)


def retry_after(response: httpx.Response) -> float | None:
    """In seconds. The header holds a number or a date."""
    header = response.headers.get("Retry-After", "")
    with suppress(ValueError):
        return max(0.0, float(header))
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    return None
