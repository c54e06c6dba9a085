"""`split=True`: an item for each of the documents that a file holds."""

from contextlib import suppress
from dataclasses import replace

from workflows.batch.item import Item
from workflows.core.errors import InputError
from workflows.documents.document import only_pages
from workflows.extract.input_document import read_input
from workflows.extract.split.boundaries import name_pages, page_ranges


def split_item(item: Item) -> list[Item]:
    """Each part's id ends in its pages, as in `scan.pdf#page=3-4`. A file with one document keeps its id."""
    document = item.document
    if item.file is not None and item.error is None:
        with suppress(InputError, OSError):  # Running the item gives its row this error.
            document = read_input(item.file, item.encoding)
    if document is None:
        return [item]
    ranges = page_ranges(document)
    if len(ranges) < 2:
        return [replace(item, document=document)]
    parts = []
    for pages in ranges:
        part = only_pages(document, pages)
        id = f"{item.id}#page={name_pages(pages)}"
        cells = item.cells | {"id": id} if item.cells else {}
        parts.append(replace(item, id=id, text=item.text and part.text, document=part, cells=cells))
    return parts
