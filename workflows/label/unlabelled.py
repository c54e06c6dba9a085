"""The texts that can be chosen, and those that people have been given already."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from workflows.batch.inputs import Inputs, ReadOptions
from workflows.batch.item import Item
from workflows.core.errors import InputError, UsageError
from workflows.documents.tables import read_rows
from workflows.extract.input_document import read_input
from workflows.extract.labels.row_label import text_in

log = logging.getLogger(__name__)

MAX_TEXTS = 200_000


def read_texts(inputs: Inputs) -> list[Item]:
    """Each different text once, with its file read. One that is empty or cannot be read is left out."""
    if inputs.count > MAX_TEXTS:
        raise UsageError(f"There are more than {MAX_TEXTS:,} texts. Choose from a sample of them.")
    items: dict[str, Item] = {}
    errors = []
    for item in map(_with_text, inputs):
        if item.error is None:
            items.setdefault(item.text.strip(), item)
        else:
            errors.append(f"{item.id}: {item.error}")
    if errors:
        log.warning("%d of the inputs have no text and are left out. The first is %s", len(errors), errors[0])
    return list(items.values())


def _with_text(item: Item) -> Item:
    if item.file is None:
        return item
    try:
        document = read_input(item.file, item.encoding)
    except InputError as error:
        return replace(item, error=str(error))
    return replace(Item.of_cell(item.id, document), cells=item.cells)


def labelled_texts(files: Iterable[Path], items: Iterable[Item], options: ReadOptions) -> list[str]:
    """The texts of tables of examples. A row that came from a document has its path, which is looked up in `items`."""
    documents = {Path(item.id).resolve(): item.text for item in items if item.document is not None}
    return [text for file in files for text in _texts_in(file, documents, options)]


def _texts_in(file: Path, documents: Mapping[Path, str], options: ReadOptions) -> list[str]:
    column = options.column or "text"
    try:
        rows = list(read_rows(file, column=column, encoding=options.encoding, keep_hidden=True))
    except InputError as error:
        raise UsageError(str(error)) from None
    texts = [
        text_in(row.get(column) or row.get("text"))
        or documents.get(Path(text_in(row.get("file") or row.get("id"))).resolve())
        for row in rows
    ]
    if not any(texts):
        raise UsageError(f'{file} has no texts in a column "{column}", and names none of the documents.')
    return [text for text in texts if text]
