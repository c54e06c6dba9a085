"""The environment variables that say what is recorded, and where."""

import os
from typing import Literal

from workflows.core.errors import UsageError
from workflows.core.settings import home

Mode = Literal["on", "timings", "off"]

_MODES: dict[str, Mode] = {
    **dict.fromkeys(["", "on", "1", "true", "yes"], "on"),
    **dict.fromkeys(["off", "0", "false", "no"], "off"),
    "timings": "timings",
}


def recording_mode() -> Mode:
    given = os.environ.get("TENON_RECORD", "")
    if (mode := _MODES.get(given.strip().lower())) is None:
        raise UsageError(f'TENON_RECORD is "{given}". Set it to on, timings or off.')
    return mode


def wants_telemetry() -> bool:
    """OpenTelemetry's own variables are often set for a whole machine, so they alone send no text anywhere."""
    return os.environ.get("TENON_OTEL", "").strip().lower() in ("on", "1", "true", "yes")


def store_location() -> str:
    return os.environ.get("TENON_STORE") or str(home() / "tenon.db")
