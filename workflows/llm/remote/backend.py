"""A model on an OpenAI-compatible server, such as vLLM, SGLang, llama.cpp or Ollama."""

import asyncio
import json
import random
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from io import StringIO
from typing import Any

import httpx

from workflows.core.clock import waiting
from workflows.core.errors import ModelError, ModelLoadError, TenonError, TooLongError
from workflows.engine.config import ModelConfig
from workflows.llm.backend import Delta, ModelInfo, Reply, Request
from workflows.llm.remote import ollama
from workflows.llm.remote.endpoint import Endpoint, error_message, retry_after
from workflows.llm.remote.protocol import DONE, OPTIONAL, ReplyBuilder, read_events, request_body

UNSTATED_WINDOW = 8192
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 120.0

_NO_CONNECTION = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)
_TOO_LONG = re.compile(
    r"context.{0,3}(length|window|size)|maximum (model )?length|max_model_len|too many tokens|too long", re.IGNORECASE
)
_REPLY_TOO_LONG = re.compile(r"max_(completion_)?tokens|(in|for) the completion|output tokens", re.IGNORECASE)
_NO_MODEL = re.compile(r"model.{0,200}(not.found|not exist)|(unknown|invalid|no such) model", re.IGNORECASE)


class _TransientError(Exception):
    """A failure that may be gone at the next try. `error` is raised if it is not."""

    def __init__(self, error: TenonError, pause: float | None = None) -> None:
        self.error, self.pause = error, pause


class _UnsupportedFieldError(Exception):
    """The server does not take the optional setting that is this exception's argument."""


class RemoteBackend:
    """It holds no connection, so any thread or event loop can use it."""

    def __init__(self, name: str, config: ModelConfig) -> None:
        self.config = config
        self.endpoint = Endpoint(config)
        self.name = self.endpoint.address if name == config.source else name
        self.served_name = config.model or self.name
        self._window = config.context_window
        self._is_ollama: bool | None = None  # None until the server has been asked.
        # A field that the entry sets to null is done without, like one that the server refuses.
        self._refused = {name for name, value in config.extra_body.items() if value is None}
        self._was_up = False
        self._server = f"The server at {self.endpoint.address}"

    @property
    def model(self) -> ModelInfo:
        """What is known so far, without asking the server."""
        window = self._window or UNSTATED_WINDOW
        limit = min(self.config.max_tokens, window // 2)
        return ModelInfo(
            name=self.name,
            window=window,
            max_tokens=limit,
            sampling=self.config.sampling,
            adjustments=self.config.adjustments,
        )

    async def info(self) -> ModelInfo:
        if self._is_ollama is None:
            own = await self._ollama_window()
            self._window = own or self._window or await self._listed_window()
            self._is_ollama = own is not None
        return self.model

    async def _ollama_window(self) -> int | None:
        """None for any other server."""
        if not (await self._look_up(ollama.VERSION_PATH)).startswith(b'{"version":'):
            return None
        shown = await self._look_up(ollama.SHOW_PATH, {"model": self.served_name})
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            return ollama.window_of(json.loads(shown), self.config.context_window, UNSTATED_WINDOW)
        if _NO_MODEL.search(error_message(shown)):
            raise self._no_model()
        return None

    async def _listed_window(self) -> int | None:
        """vLLM and SGLang list it; most others do not."""
        listing = await self._look_up("models")
        with suppress(ValueError, LookupError, TypeError):
            return int({one["id"]: one for one in json.loads(listing)["data"]}[self.served_name]["max_model_len"])
        return None

    async def _look_up(self, path: str, body: Any = None) -> bytes:
        """What the server answers, even with an error; nothing if it does not."""
        method = "GET" if body is None else "POST"
        try:
            async with asyncio.timeout(self.config.timeout), self.endpoint.open(method, path, body) as response:
                return await response.aread()
        except _NO_CONNECTION as error:
            raise self._unreachable(error) from None
        except (httpx.HTTPError, TimeoutError):
            return b""

    async def stream(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        await self.info()
        limit = self._reply_limit(request)
        refused = set(self._refused)
        sent = StringIO()
        failures = 0
        while True:
            body = request_body(request, self.served_name, limit, refused, self.config.extra_body)
            builder = ReplyBuilder()
            try:
                async with aclosing(self._attempt(body, builder)) as pieces:
                    sent.seek(0)
                    is_same = True
                    async for piece in pieces:
                        # After a dropped stream, go on only from where the reader already is.
                        known = sent.read(len(piece))
                        if (is_same := is_same and piece.startswith(known)) and (new := piece[len(known) :]):
                            sent.write(new)
                            yield Delta(text=new)
                self._refused |= refused - {"response_format"}  # That may have been this schema's fault alone.
                yield builder.reply(self.name)
                return
            except TooLongError as error:
                if limit is None or not _REPLY_TOO_LONG.search(str(error)):
                    raise
                limit = None  # What is left of the window is less than the limit.
            except _UnsupportedFieldError as refusal:
                refused.add(refusal.args[0])
            except _TransientError as failure:
                failures += 1
                await self._back_off(failure, failures)

    def _reply_limit(self, request: Request) -> int | None:
        """None where the window may end first. vLLM refuses a limit that passes it, and only it can count exactly."""
        model = self.model
        if request.sampling.max_tokens or self._is_ollama or self._window is None:
            return request.sampling.max_tokens or model.max_tokens
        parts = [*request.messages, *request.tools]
        prompt = sum(model.count(one.model_dump_json(exclude_defaults=True)) for one in parts)
        return model.max_tokens if prompt + model.max_tokens <= model.window else None

    async def _back_off(self, failure: _TransientError, failures: int) -> None:
        if failures > self.config.retries or (failure.pause or 0) > LONGEST_PAUSE:
            asked = f" It asks for a pause of {failure.pause:.0f} s." if failure.pause else ""
            tried = f" Tried {failures} times." if failures > 1 else ""
            raise type(failure.error)(f"{failure.error}{asked}{tried}") from None
        backoff = min(FIRST_PAUSE * 2 ** min(failures - 1, 16), LONGEST_PAUSE) * random.uniform(0.75, 1.25)
        with waiting():
            await asyncio.sleep(backoff if failure.pause is None else failure.pause)

    async def _attempt(self, body: dict[str, Any], builder: ReplyBuilder) -> AsyncGenerator[str, None]:
        """Fill `builder` from one request, yielding each event's piece of the text."""
        event = None
        path, sent, events_of = "chat/completions", body, read_events
        if self._is_ollama:
            path, sent, events_of = ollama.CHAT_PATH, ollama.request_body(body, self.model.window), ollama.read_events
        try:
            async with self.endpoint.open("POST", path, sent) as response:
                self._was_up = True
                if not response.is_success:
                    async with asyncio.timeout(self.config.timeout):
                        message = error_message(await response.aread())
                    raise self._failure(response.status_code, message, body, retry_after(response))
                async with aclosing(events_of(response.aiter_bytes())) as stream:
                    while event is not DONE:
                        async with asyncio.timeout(self.config.timeout):  # Keep-alive comments are not progress.
                            if (event := await anext(stream, None)) is None:
                                break
                        if event.get("error") or event.get("object") == "error":
                            raise self._failure(_status_of(event), error_message(event), body, None)
                        yield builder.add(event)
        except TenonError:
            raise
        except _NO_CONNECTION as error:
            raise (_TransientError(self._unreachable(error)) if self._was_up else self._unreachable(error)) from None
        except (httpx.TimeoutException, TimeoutError):
            silence = f'{self._server} sent nothing for {self.config.timeout:g} s. Raise "timeout" in models.yaml.'
            raise _TransientError(ModelError(silence)) from None
        except httpx.HTTPError:
            pass  # The connection broke, which matters only if the reply had not ended.
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            reason = self.endpoint.redact(error)
            raise ModelError(
                f"{self._server} did not answer with a chat completion ({reason}). Check its URL."
            ) from None
        if event is DONE and not builder.has_choices:
            raise ModelError(f"{self._server} answered with no choices. Check its URL.")
        if builder.finish == "content_filter":
            raise ModelError(f"{self._server} withheld the reply: its content filter stopped it.")
        if builder.finish in ("abort", "error") or (builder.finish is None and event is not DONE):
            raise _TransientError(ModelError(f"{self._server} broke off before the reply ended."))

    def _failure(self, status: int, message: str, body: dict[str, Any], pause: float | None) -> Exception:
        reason = self.endpoint.redact(message).rstrip(".")
        if status in (401, 403):
            variable = self.config.api_key_env
            advice = f"Check the key in {variable}" if variable else 'Name your key\'s variable as "api_key_env"'
            return ModelLoadError(f"{self._server} refused access ({status}). {advice}.")
        if status == 413 or (status in (200, 400, 422, 500) and _TOO_LONG.search(message)):
            return TooLongError(
                f'The prompt is too long for {self.name}: {reason}. Check "context_window" in models.yaml.'
            )
        if status in (400, 404, 422) and _NO_MODEL.search(message):
            return self._no_model()
        if status in (404, 405) or 300 <= status < 400:
            return ModelLoadError(f"{self._server} has no chat endpoint there ({status}). Its URL usually ends in /v1.")
        if status in (400, 422, 500, 501):
            for setting, words in OPTIONAL.items():
                if (
                    setting in body.keys() - self.config.extra_body.keys()
                    and re.search(words, message, re.IGNORECASE)
                    and (status, setting) != (500, "stream")
                ):
                    return _UnsupportedFieldError(setting)
        error = ModelError(f"{self._server} answered {'with an error' if status == 200 else status}: {reason}.")
        return _TransientError(error, pause) if status in (200, 408, 429) or status >= 500 else error

    def _no_model(self) -> ModelLoadError:
        return ModelLoadError(
            f'{self._server} has no model "{self.served_name}". Set "model" in models.yaml to its name.'
        )

    def _unreachable(self, error: Exception) -> ModelLoadError:
        reason = self.endpoint.redact(error)
        return ModelLoadError(f"Cannot reach the server at {self.endpoint.address} ({reason}). Is it running?")


def _status_of(event: dict[str, Any]) -> int:
    """vLLM checks some schemas only after it has answered 200, and then gives its 400 in the error event."""
    error = event.get("error")
    code = (error if isinstance(error, dict) else event).get("code")
    return 400 if code == 400 else 200
