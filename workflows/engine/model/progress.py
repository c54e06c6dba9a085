"""What is shown on stderr while a model loads: bars where a person is watching, and else only a plain line."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm.auto import tqdm
from transformers.utils import logging as transformers_logging

from workflows.core.settings import is_interactive

LARGE_BILLIONS = 0.3
"""A model with fewer parameters loads in a second or two, and shows nothing."""


@contextmanager
def library_bars(shown: bool = True) -> Iterator[None]:
    """The bars of transformers and of the hub, which would otherwise also be drawn into a log."""
    had_bars = transformers_logging.is_progress_bar_enabled()
    is_hidden = had_bars and not (shown and is_interactive())
    if is_hidden:
        transformers_logging.disable_progress_bar()
    try:
        yield
    finally:
        if is_hidden:
            transformers_logging.enable_progress_bar()


def note_download(source: str, size: int) -> None:
    if size >= 2 * LARGE_BILLIONS * 1e9:  # Weights are published in 16 bits.
        tqdm.write(f"Downloading {source} ({size / 2**30:.1f} GB).", file=sys.stderr)


@contextmanager
def reading(source: str, billions: float) -> Iterator[None]:
    if is_large := billions >= LARGE_BILLIONS:
        tqdm.write(f"Loading {source}.", file=sys.stderr)
    with library_bars(is_large):
        yield


def over_layers(model: Any) -> Iterable[int]:
    """Each layer's number."""
    layers = range(len(model.base_model.layers))
    if not (is_interactive() and model.num_parameters() >= LARGE_BILLIONS * 1e9):
        return layers
    return tqdm(layers, desc="Preparing layers", unit="layer", leave=False)
