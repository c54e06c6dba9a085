import math

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.draw.samples import extraction
from workflows.core.records import ExtractionRecord
from workflows.core.span import Span
from workflows.render.marks import FieldView, changes, doubtful_tokens, fields_of, source_segments

quick = settings(max_examples=60, deadline=None, derandomize=True)
texts = st.text("ab 1成都😀\n", max_size=30)


def pieces(text, confidence, **value):
    return list(source_segments(text, fields_of(ExtractionRecord(**extraction(text, confidence, **value)))))


@quick
@given(texts, st.lists(st.tuples(st.integers(-2, 32), st.integers(-2, 32)), max_size=5))
def test_pieces_make_up_the_text_and_each_span(text, places):
    fields = [FieldView(n, f"/{n}", "", True, None, Span(start, end, "")) for n, (start, end) in enumerate(places)]
    cut = list(source_segments(text, fields))
    assert "".join(piece.text for piece in cut) == text
    for field, (start, end) in zip(fields, places, strict=True):
        expected = text[start:end] if 0 <= start < end <= len(text) else ""
        assert "".join(piece.text for piece in cut if field in piece.fields) == expected


def test_where_spans_overlap_the_less_sure_one_gives_the_tint():
    cut = pieces("在四川省成都市", [0.9, 0.2], address="四川省成都市", city="成都")
    assert [(piece.text, piece.fields[0].name, piece.label) for piece in cut[1:]] == [
        ("四川省", "address", ""),
        ("成都", "city", "city"),
        ("市", "address", "address"),
    ]


def test_a_long_text_keeps_the_surroundings_of_its_spans():
    text = "x" * 50_000 + " signed by Ada on Monday " + "y" * 50_000
    cut = pieces(text, [0.9], name="Ada")
    shown = "".join(piece.text for piece in cut)
    assert "signed by Ada on Monday" in shown and len(shown) < 1000
    assert len(shown) + sum(piece.skipped for piece in cut) == len(text)


@quick
@given(texts, texts)
def test_changes_hold_both_replies(before, after):
    edits = list(changes(before, after))
    assert "".join(text for kind, text in edits if kind != "ins") == before
    assert "".join(text for kind, text in edits if kind != "del") == after


def test_changes_are_whole_words_and_single_chinese_characters():
    edits = changes('{"who": "Ada King", "city": "成都"}', '{"who": "Alan Kay", "city": "成都市"}')
    assert [edit for edit in edits if edit[0] != "same"] == [("del", "Ada King"), ("ins", "Alan Kay"), ("ins", "市")]


def test_only_doubtful_tokens_are_marked():
    marked = doubtful_tokens("a b c", [(0, 1, -0.01), (2, 3, math.log(0.25))])
    assert list(marked) == [("a ", None), ("b", 0.25), (" c", None)]
