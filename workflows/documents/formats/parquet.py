"""Parquet files, a few rows at a time."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from workflows.core.errors import MissingExtraError
from workflows.documents.encoding import opened
from workflows.documents.formats.damage import damage_reported

_BATCH_ROWS = 1_024
_BUFFER_BYTES = 65_536


def parquet_rows(path: Path) -> Iterator[dict[str, Any]]:
    try:
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise MissingExtraError(f"Reading {path.name}", "parquet") from None
    with opened(path) as file, damage_reported(path, "Parquet"):
        # Otherwise a whole row group is read at once, and that may be the whole file.
        parquet = ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        for batch in parquet.iter_batches(_BATCH_ROWS, use_threads=False):
            for row in batch.to_pylist():
                # pandas stores an index that has no name as a column.
                yield {name: plain_cell(value) for name, value in row.items() if not name.startswith("__index_level_")}


def plain_cell(value: Any) -> Any:
    if isinstance(value, bytes):  # Hive and Impala do not mark their strings as text.
        with suppress(UnicodeError):
            return value.decode()
    return None if isinstance(value, float) and math.isnan(value) else value
