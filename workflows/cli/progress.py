"""A command's progress bar."""

import sys
from typing import NoReturn

from tqdm import tqdm

_SECONDS_BETWEEN_LOG_LINES = 30.0


def progress_bar(total: int | None = None, *, unit: str = "text", initial: int = 0) -> "tqdm[NoReturn]":
    """Use it in a `with` block and call `update()`. Where stderr is a log, it appears only every half minute."""
    pause = 0.0 if sys.stderr.isatty() else _SECONDS_BETWEEN_LOG_LINES
    return tqdm(
        total=total,
        initial=initial,
        unit=unit,
        file=sys.stderr,
        leave=False,
        dynamic_ncols=True,
        smoothing=0.02,  # Results come in bursts, as a pass of the model ends many texts at once.
        delay=pause,
        mininterval=pause or 0.1,
        maxinterval=pause or 10.0,
    )
