"""A schema's patterns, matched with `regex`, which knows JSON Schema's `\\p{…}` classes and can be stopped."""

import math
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache

import regex

from workflows.shape.deadline import DeadlinePassed, check_deadline

PATTERN_SECONDS = 1.0

_COUNT = re.compile(r"(\)\s*)?\{\s*(\d+)")
_FEW_REPEATS = 200


class PatternBudget:
    """The time that some matches have between them."""

    def __init__(self) -> None:
        self._left = PATTERN_SECONDS

    def search(self, pattern: str, text: str) -> bool:
        """Raises TimeoutError once the time is used up."""
        left, until_deadline, started = max(self._left, 1e-6), check_deadline(), time.thread_time()
        try:
            return compiled(pattern).search(text, timeout=min(left, until_deadline)) is not None
        except TimeoutError:
            if until_deadline < left:
                raise DeadlinePassed from None
            raise TimeoutError(f"matching {pattern!r} took more than {PATTERN_SECONDS:g} s") from None
        finally:
            self._left -= time.thread_time() - started


_shared: ContextVar[PatternBudget | None] = ContextVar("pattern_budget", default=None)


@contextmanager
def pattern_budget() -> Iterator[None]:
    """Give all the validations in this block and its tasks one budget, in place of one each."""
    token = _shared.set(PatternBudget())
    try:
        yield
    finally:
        _shared.reset(token)


def current_budget() -> PatternBudget:
    return _shared.get() or PatternBudget()


def repeats(pattern: str) -> int:
    """At most this many copies of a part are made: compiling unrolls a counted repeat, and nested ones multiply."""
    counts = [(bool(group), max(int(count), 1)) for group, count in _COUNT.findall(pattern)]
    of_groups = math.prod(count for is_group, count in counts if is_group)
    return of_groups * max(sum(count for is_group, count in counts if not is_group), 1)


def compiled(pattern: str) -> "regex.Pattern[str]":
    return _compile_small(pattern) or _compile_large(pattern)


@lru_cache(maxsize=512)
def _compile_small(pattern: str) -> "regex.Pattern[str] | None":
    return regex.compile(pattern) if repeats(pattern) <= _FEW_REPEATS else None


@lru_cache(maxsize=8)
def _compile_large(pattern: str) -> "regex.Pattern[str]":
    """One of these can take megabytes, so it is kept out of the library's cache of 500."""
    try:
        return regex.compile(pattern)
    finally:
        regex.purge()
