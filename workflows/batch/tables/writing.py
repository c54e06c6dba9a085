"""`write_table`: a batch's rows in a file of any format."""

from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from workflows.batch.tables.columns import Columns
from workflows.batch.tables.output import TEXT_SUFFIXES, TableRow, TextFormat
from workflows.batch.tables.workbook import write_results
from workflows.core.errors import MissingExtraError, UsageError
from workflows.documents.writing import MAX_SHEET_ROWS, written_whole
from workflows.shape.shape import Shape

SUFFIXES = {*TEXT_SUFFIXES, ".xlsx", ".parquet"}


def check_table(path: Path, rows: int = 0) -> None:
    """What can be refused before the work is done."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Name a file to write.")
    if not path.parent.is_dir():
        raise UsageError(f"Cannot write {path}: there is no folder {path.parent}.")
    if (suffix := path.suffix.lower()) not in SUFFIXES:
        raise UsageError(f"The file to write must end in .xlsx, .csv, .tsv, .jsonl or .parquet, and {path} does not.")
    if suffix == ".parquet" and find_spec("pyarrow") is None:
        raise MissingExtraError("Writing Parquet", "parquet")
    if suffix == ".xlsx" and rows >= MAX_SHEET_ROWS:
        raise UsageError(f"A sheet cannot hold {rows:,} rows. Write a .csv, .jsonl or .parquet file.")


def write_table(path: Path, shape: Shape[Any], rows: Iterable[TableRow], input_columns: Iterable[str] = ()) -> None:
    """The suffix chooses the format. The file appears whole or not at all."""
    check_table(path)
    columns, suffix = Columns(shape, input_columns), path.suffix.lower()
    with written_whole(path) as draft:
        if suffix == ".xlsx":
            write_results(draft, columns, rows)
        elif suffix == ".parquet":
            from workflows.batch.tables.arrow import write_parquet

            write_parquet(draft, columns, rows)
        else:
            text = TextFormat(suffix, columns)
            with draft.open("wb") as file:
                file.write(text.header())
                file.writelines(text.line(*row) for row in rows)
