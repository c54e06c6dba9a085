"""The process: listen, load the model, and on a signal drain and leave."""

import asyncio
import logging
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from workflows.core.errors import UsageError
from workflows.runs.store import open_store
from workflows.serve.app import app_for
from workflows.serve.http.middleware import is_loopback
from workflows.serve.http.owner import sign_in_link
from workflows.serve.service import Service
from workflows.serve.settings import Settings

logger = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn would stop listening, and sse-starlette cut every stream, before the runs had ended."""
        yield


def serve(settings: Settings) -> None:
    """Until SIGINT or SIGTERM. A second one does not wait for the runs."""
    with _listening(settings) as listener:
        _serve(Service(settings), listener)


def _serve(service: Service, listener: socket.socket) -> None:
    sys.setswitchinterval(0.001)  # After each system call the loop would wait 5 ms for every busy thread.
    config = uvicorn.Config(
        app_for(service),
        lifespan="off",
        ws="none",
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,  # Longer than nginx keeps a connection, so that it never reuses a closed one.
        timeout_graceful_shutdown=5,
    )
    host, port = listener.getsockname()[:2]
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    if is_loopback(host):
        service.auth.admit_owner()
    logger.info("Listening on %s", url)
    if is_loopback(host):
        _show_how_to_sign_in(url)
    with asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
        try:
            runner.run(_run(service, _Server(config), listener))
        finally:
            service.close()
    if service.model.state == "loading":
        raise KeyboardInterrupt  # The command then leaves without waiting for the thread that loads.


def _show_how_to_sign_in(url: str) -> None:
    """Only a terminal is shown the key. Any other output may be a log, which other people read."""
    terminal = next((stream for stream in (sys.stderr, sys.stdout) if stream and stream.isatty()), None)
    if terminal is None:
        logger.info("For a link that signs you in, run: python -m workflows.serve keys owner --link %s", url)
    else:
        print(f"Open this link to sign in: {sign_in_link(url)}", file=terminal, flush=True)


def _listening(settings: Settings) -> socket.socket:
    outside = [*settings.allowed_hosts] if is_loopback(settings.host) else [settings.host]
    if outside and all(key.revoked_at for key in open_store(settings.store).keys.all()):
        raise UsageError(
            f"Serving on {outside[0]} needs an API key. Make one with: python -m workflows.serve keys add USER"
        )
    host, family = settings.host, socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((host, settings.port), family=family, backlog=2048)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise UsageError(f"Cannot listen on {host}, port {settings.port}: {cause}. See --host and --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def _run(service: Service, server: _Server, listener: socket.socket) -> None:
    signals: asyncio.Queue[int] = asyncio.Queue()
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: loop.call_soon_threadsafe(signals.put_nowait, number))
    running, serving = asyncio.create_task(service.run()), asyncio.create_task(server.serve([listener]))
    told = asyncio.create_task(signals.get())
    await asyncio.wait([running, serving, told], return_when=asyncio.FIRST_COMPLETED)
    if service.admission.slots.taken:
        logger.info(
            "Finishing %d runs. Interrupt again to leave them for the next start.", service.admission.slots.taken
        )
    await service.admission.drain(asyncio.create_task(signals.get()))
    server.should_exit = True
    await serving
    if not running.cancel() and isinstance(error := running.exception(), BaseException):
        raise error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error
