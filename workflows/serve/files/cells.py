"""A table's own cells as JSON and back, so that its dates and decimals keep their types in the download."""

import json
import math
from collections.abc import Callable, Mapping
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from pydantic_core import to_json

_PARSERS: dict[str, Callable[[str], Any]] = {
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "time": time.fromisoformat,
    "Decimal": Decimal,
}


def stored_cells(cells: Mapping[str, Any]) -> dict[str, Any]:
    types = {name: kind for name, cell in cells.items() if (kind := type(cell).__name__) in _PARSERS}
    plain = {name: str(cell) if name in types else _plain(cell) for name, cell in cells.items()}
    return {"cells": plain} | ({"types": types} if types else {})


def cells_of(item: Mapping[str, Any]) -> dict[str, Any]:
    """The row of a job that was sent as JSON has only an id and a text."""
    if "cells" not in item:
        return {"id": item["id"], "text": item["text"]}
    typed = {name: _PARSERS[kind](item["cells"][name]) for name, kind in item.get("types", {}).items()}
    return {**item["cells"], **typed}


def _plain(cell: Any) -> Any:
    if isinstance(cell, float):
        return cell if math.isfinite(cell) else None
    if isinstance(cell, str | int | None):
        return cell
    return json.loads(to_json(cell, fallback=str, bytes_mode="base64", inf_nan_mode="null"))
