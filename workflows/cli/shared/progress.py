"""A command's progress bar."""

import io
import sys
from typing import NoReturn

from tqdm import tqdm

_SECONDS_BETWEEN_LOG_LINES = 30.0
_LOG_LINE = "{n:,} of {total:,} {unit}s after {elapsed}, {remaining} to go"


class _LogLines(io.TextIOBase):
    """Each drawing of the bar as a line of its own. tqdm would redraw a bar on stderr itself after every print."""

    def write(self, text: str) -> int:
        if text.strip():
            print(text.strip(), file=sys.stderr, flush=True)
        return len(text)


def progress_bar(total: int, *, unit: str = "text", initial: int = 0) -> "tqdm[NoReturn]":
    """Use it in a `with` block and call `update()`. Where stderr is a log, it is one line every half minute."""
    is_log = not sys.stderr.isatty()
    pause = _SECONDS_BETWEEN_LOG_LINES if is_log else 0.0
    return tqdm(
        total=total,
        initial=initial,
        unit=unit,
        file=_LogLines() if is_log else sys.stderr,
        bar_format=_LOG_LINE if is_log else None,
        leave=False,
        dynamic_ncols=not is_log,
        smoothing=0.02,  # Results come in bursts, as a pass of the model ends many texts at once.
        delay=pause,
        miniters=1,
        mininterval=pause or 0.1,
    )
