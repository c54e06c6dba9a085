"""Running a command: data on stdout, messages on stderr, one line for a mistake, and the right exit code.

@command
def main(argv: Sequence[str] | None = None) -> int:
    args = Parser("extract", "What it does.").parse_args(argv)

if __name__ == "__main__":
    run(main)
"""

import argparse
import atexit
import functools
import gc
import io
import json
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NoReturn, Protocol

from tqdm import tqdm

from workflows.core.errors import TenonError, UsageError, one_line
from workflows.errors import WorkflowTimeoutError

FAILED, MISUSE, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141
_SECONDS_TO_STOP = 2.0
_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # At Python's own 700, collecting takes a quarter of torch's import.


class Main(Protocol):
    def __call__(self, argv: Sequence[str] | None = None) -> int: ...


class Parser(argparse.ArgumentParser):
    """The parser of `python -m workflows.NAME`. Flags cannot be shortened, so a new one never breaks a script."""

    def __init__(self, name: str = "", description: str | None = None, **options: Any) -> None:
        options.setdefault("prog", f"python -m workflows.{name}")
        options.setdefault("formatter_class", argparse.RawDescriptionHelpFormatter)
        super().__init__(description=description, allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message.rstrip('.')}. See {self.prog} --help.")


def say(message: str) -> None:
    """Print a message on stderr, above any progress bar."""
    tqdm.write(message, file=sys.stderr)


def print_json(data: Any, *, indent: int | None = None) -> None:
    """Print data on stdout at once, with Chinese as it stands."""
    text = json.dumps(data, ensure_ascii=False, indent=indent)
    tqdm.write(text.encode(errors="backslashreplace").decode(), file=sys.stdout)  # Half an emoji has no UTF-8.
    sys.stdout.flush()


def command(main: Callable[[Sequence[str] | None], int]) -> Main:
    """Make `main` return an exit code for whatever a user can cause. A bug keeps its traceback."""

    @functools.wraps(main)
    def guarded(argv: Sequence[str] | None = None) -> int:
        try:
            with _plain_log():
                code = main(argv)
                sys.stdout.flush()
                return code
        except KeyboardInterrupt as interrupt:
            say(" ".join(["Interrupted.", *getattr(interrupt, "__notes__", [])]))
            return INTERRUPTED
        except BrokenPipeError:
            return PIPE_CLOSED
        except Exception as error:
            if (message := _explain(error)) is None:
                raise
            for problem in getattr(error, "problems", [message]):
                say(" ".join(["error:", problem, *getattr(error, "__notes__", [])]))
            return MISUSE if isinstance(error, UsageError) else FAILED

    return guarded


def run(main: Main) -> NoReturn:
    """Run a `command` as the whole process."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    code = 0
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)

    # Registered first, so it runs last. Python's own shutdown can abort a thread that is still inside torch.
    @atexit.register
    def leave() -> None:
        if code in (INTERRUPTED, PIPE_CLOSED):
            with suppress(OSError):
                sys.stdout.flush()
            os._exit(code)

    code = main()
    logging.getLogger("workflows").addHandler(_PlainLines())  # The store's last writes may still warn.
    if code in (INTERRUPTED, PIPE_CLOSED):
        # A thread that is downloading or loading a model cannot be cancelled, and Python would wait for it.
        deadline = threading.Timer(_SECONDS_TO_STOP, leave)
        deadline.daemon = True
        deadline.start()
    gc.freeze()  # Python would look through every object for cycles, more than once, on its way out.
    sys.exit(code)


def _explain(error: Exception) -> str | None:
    if isinstance(error, TenonError | WorkflowTimeoutError):
        return " ".join(str(error).splitlines())
    if isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and _says_out_of_memory(str(error))):
        return "Out of memory. Close other programs, or choose a smaller model with --model."
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}." if error.filename and error.strerror else one_line(error)
    return None


def _says_out_of_memory(message: str) -> bool:
    """torch has a class for this on CUDA only; on the CPU and MPS it raises a plain RuntimeError."""
    return "out of memory" in message.lower() or "can't allocate memory" in message


class _PlainLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):
            say(("warning: " if record.levelno >= logging.WARNING else "") + self.format(record))


@contextmanager
def _plain_log() -> Iterator[None]:
    logger, handler = logging.getLogger("workflows"), _PlainLines()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
