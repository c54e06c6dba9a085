"""Layout may reorder a document's words, and may never lose one."""

import html
import re
from email.message import EmailMessage

import docx
import openpyxl
import pptx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.documents.samples import at, stroke, write_pdf
from tests.documents.test_einvoice import text, write_ofd
from tests.documents.test_workbooks import cell, row, write_ods
from workflows.documents import read_document
from workflows.documents.document import DocumentLine, packed_box
from workflows.documents.formats.pdf.continued import with_continued_tables
from workflows.documents.formats.pdf.fragments import Fragment, Rule
from workflows.documents.formats.pdf.layout import page_lines


def seeded(count):
    return settings(max_examples=count, deadline=None, derandomize=True, database=None)


def random_rules(random, length):
    """Mostly on a grid, so that they meet and make boxes of every shape."""
    ends = [sorted(random.sample(range(0, 401, 50), 2)) for _ in range(random.randint(0, length))]
    return [Rule(random.randrange(0, 401, 50) + random.choice([0, 0, 0, 2, 14]), *pair) for pair in ends]


def random_words(random, first):
    """Each has a character that no other has."""
    words = []
    x = y = 0
    for order in range(random.randint(1, 90)):
        x, y = random.choice(
            [(x + 14, y), (x + 50, y), (x, y + 11), (x, y + 6), (random.randrange(8) * 50 + 4, y + 17)]
        )
        own = chr(0x4E00 + first + order)
        word = random.choice([own, own, f"{own}:", f"{own}：", f"12{own}", f"ab{own}"])
        left = x % 400
        line = DocumentLine(word, boxes=packed_box(left / 500, 0.1, (left + 10) / 500, 0.2) * len(word))
        size = random.choice([9, 9, 9, 5, 20])
        words.append(Fragment(line, left, left + 10, y % 400, size, order, True, continues=random.random() < 0.5))
    return words


@seeded(150)
@given(st.randoms(use_true_random=True))
def test_the_layout_of_any_words_among_any_lines(random):
    pages = [random_words(random, first) for first in (0, 100)]
    laid_out = [page_lines(words, random_rules(random, 20), random_rules(random, 20)) for words in pages]
    for words, lines in zip(pages, with_continued_tables(laid_out), strict=True):
        seen = "\n".join(line.text for line in lines)
        assert [word.line.text for word in words if word.line.text not in seen] == []
        assert all(len(line.boxes) == 8 * len(line.text) for line in lines)


def as_html(rows, random):
    spans = ["", "", "", " rowspan=2", " colspan=2", " rowspan=3 colspan=3"]
    cells = ("".join(f"<td{random.choice(spans)}>{html.escape(word)}" for word in words) for words in rows)
    return f"<table><tr>{'<tr>'.join(cells)}</table>"


def write_html(path, rows, random):
    path.write_text(as_html(rows, random))


def write_eml(path, rows, random):
    message = EmailMessage()
    message.set_content(as_html(rows, random), "html")
    path.write_bytes(bytes(message))


def write_pdf_table(path, rows, random):
    drawn = [at(55 + 50 * x, 700 - 25 * y, word, 9) for y, words in enumerate(rows) for x, word in enumerate(words)]
    drawn += [stroke((50 + a, 715 - y // 2, 50 + b, 715 - y // 2)) for y, a, b in random_rules(random, 4) if not y % 50]
    drawn += [stroke((50, 715 - y, 450, 715 - y)) for y in random.sample(range(0, 201, 25), 4)]
    drawn += [stroke((50 + x, 715 - a // 2, 50 + x, 715 - b // 2)) for x, a, b in random_rules(random, 20)]
    random.shuffle(drawn)
    write_pdf(path, "".join(drawn))


def write_ofd_table(path, rows, random):
    drawn = [text(9 + 25 * x, 9 + 6 * y, word) for y, words in enumerate(rows) for x, word in enumerate(words)]
    random.shuffle(drawn)
    write_ofd(path, "".join(drawn))


def fill(table, rows, random):
    for y, words in enumerate(rows):
        for x, word in enumerate(words):
            table.cell(y, x).text = word
    table.cell(0, 0).merge(table.cell(random.randrange(len(rows)), random.randint(1, 4)))


def write_docx(path, rows, random):
    document = docx.Document()
    fill(document.add_table(len(rows), 5), rows, random)
    document.save(path)


def write_pptx(path, rows, random):
    deck = pptx.Presentation()
    fill(deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_table(len(rows), 5, 0, 0, 99, 99).table, rows, random)
    deck.save(path)


def write_xlsx(path, rows, random):
    book = openpyxl.Workbook()
    for words in rows:
        book.active.append([None] * random.randint(0, 2) + words)
    book.save(path)


def write_ods_table(path, rows, random):
    write_ods(path, f"<table:table>{''.join(row(''.join(map(cell, words))) for words in rows)}</table:table>")


WRITERS = {
    "html": write_html,
    "eml": write_eml,
    "pdf": write_pdf_table,
    "ofd": write_ofd_table,
    "docx": write_docx,
    "pptx": write_pptx,
    "xlsx": write_xlsx,
    "ods": write_ods_table,
}


@pytest.mark.parametrize("suffix", WRITERS)
@seeded(8)
@given(random=st.randoms(use_true_random=True))
def test_every_reader_keeps_every_cell(tmp_path_factory, suffix, random):
    rows = [
        [f"w{y}x{x}" if x == 0 or random.random() < 0.7 else "" for x in range(random.randint(1, 5))]
        for y in range(random.randint(1, 7))
    ]
    path = tmp_path_factory.mktemp("words") / f"a.{suffix}"
    WRITERS[suffix](path, rows, random)
    assert set(re.findall(r"w\dx\d", read_document(path).text)) == {word for words in rows for word in words if word}
