"""The words of a page, in any order → its lines in reading order. Layout moves words, and never drops one."""

from workflows.documents.document import DocumentLine
from workflows.documents.formats.pdf.columns import blocks_of
from workflows.documents.formats.pdf.fragments import Fragment, Rule
from workflows.documents.formats.pdf.rows import block_lines
from workflows.documents.formats.pdf.ruled import joined_rules, with_tables


def page_lines(words: list[Fragment], across: list[Rule], down: list[Rule]) -> list[DocumentLine]:
    """`across` and `down` are the horizontal and the vertical lines that are drawn on the page."""
    across = joined_rules(across)
    fragments = with_tables(words, across, joined_rules(down))
    return [line for block in blocks_of(fragments, across) for line in block_lines(block)]
