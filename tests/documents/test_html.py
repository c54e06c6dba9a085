import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.documents.samples import headings
from workflows.core.errors import InputError
from workflows.documents import read_document
from workflows.documents.document import document_of
from workflows.documents.formats.html.reader import html_lines


def text_of(html):
    return document_of(html_lines(html)).text


def test_html_becomes_what_a_reader_sees(tmp_path):
    (tmp_path / "a.html").write_text(
        "<style>p{}</style><script>let a = '<p>x</p>'</script><h2>Fees &amp; <b>costs</b></h2><!-- no -->"
        "<p>四川省\n 成都市<p>one\n two<br>three<table><tr><td><p>A</p><td>5<tr><td>B<td>6</table><pre>a\n  b</pre>"
    )
    document = read_document(tmp_path / "a.html")
    assert document.text == "Fees & costs\n四川省成都市\none two\nthree\nA | 5\nB | 6\na\n  b"
    assert headings(document) == [(2, "Fees & costs")]


@pytest.mark.parametrize(
    "html",
    [
        "Fee <s>40</s><del>41</del>35",
        'Fee <span style="DISPLAY: none !important">40</span><b hidden>41</b>35',
        "<style>/* } */ .c1, #x {text-decoration: line-through}</style>Fee <i class='c0 c1'>40</i><i id=x>1</i>35",
        "<style>.tab{display:none} .tab.on{display:inline}</style>Fee <i class=tab>40</i><i class='tab on'>35</i>",
        "<style>.a{display:none} .open .a{display:inline} @media print{i{display:none}}</style>Fee <i class=a>35</i>",
        '<p style="font-size:0">40<span style="font-size:12px">Fee 35</span>',
        '<div style="max-height:0;overflow:hidden">40</div><p style="opacity:0.0">41<p style="opacity:.5">Fee 35',
        '<body style="display:none"><div hidden><div>40</div>41<p>42</div>Fee 3\u200b5<input type=hidden value=9>',
        "<p hidden>40<p>Fee <ruby>35<rt>thirty-five</ruby><script src=a.js/></script>",
    ],
)
def test_what_a_reader_does_not_see_is_left_out(html):
    assert text_of(html) == "Fee 35"


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("10<sup>-6</sup> H<sub>2</sub>O 1<sup>st</sup> $19<i style='vertical-align:super'>99", "10⁻⁶ H₂O 1st $19⁹⁹"),
        ("<input type=checkbox checked>yes<input type=radio>no<font face=Wingdings>þ</font>", "☑ yes ☐ no☑"),
        ("No.<input value='A&amp;7'><select><option>a<option selected>b<option>c</select>", "No. A&7 b"),
        ("<textarea>a <b>\nc</textarea>", "a <b>\nc"),
        (
            "<ol start=3><li><p>a<ol type=i><li>b<li hidden>x<li>c</ol><li value=9>d<ul><li>e</ul><li>f</ol>",
            "3. a\ni. b\nii. c\n9. d\ne\n10. f",
        ),
        ("<ol style='list-style:none'><li>a</ol><ol reversed><li>b<li>c</ol>", "a\n2. b\n1. c"),
        (
            "Fee <math><mfrac><mi>a</mi><mrow><mi>b</mi><mo>+</mo><msup><mn>10</mn><mn>6</mn></msup></mrow></mfrac>"
            "<annotation>tex</annotation></math> due",
            "Fee (a/(b+10⁶)) due",
        ),
        ("<p>hi</p>if a<b then", "hi\nif a<b then"),
    ],
)
def test_what_a_reader_sees_is_written_out(html, text):
    assert text_of(html) == text


def test_tables_keep_their_shape():
    assert text_of(
        "<table><tr><th><th colspan=2>Weight<th>Note<tr><td rowspan=2>Acme<td>1<td>2<td hidden>x<td>a"
        "<tr><td><s>9</s><td>4<td>b<tr><td colspan=4>Spares<tr><td>Bolt<td colspan=2>5<td>c</table>"
        "<table><tr><td>x<td>y</table>"
    ).split("\n") == [
        " | Weight |  | Note",
        "Acme | 1 | 2 | a",
        "Acme |  | 4 | b",
        "Spares",
        "Bolt | 5 |  | c",
        "",
        "x | y",
    ]


def test_a_table_that_lays_out_a_mail_keeps_the_lines_and_tables_in_it():
    inner = "<table><tr><td>a<td>1<tr><td>b<td>2</table>"
    assert (
        text_of(f"<table><tr><td><td><h1>Hi</h1><p>Your order:{inner}<td>Help</table>")
        == "Hi\nYour order:\na | 1\nb | 2\nHelp"
    )


def test_merged_cells_cannot_make_a_small_page_huge():
    with pytest.raises(InputError, match="merged cells"):
        text_of("<table>" + "<tr><td rowspan=0>a<td>b" * 3000)


@pytest.mark.parametrize("unit", ["<div>a", "<b>a</i>", "<table><tr><td>a", "<ol><li>a", "<mfrac><mi>a", "<font>a<br>"])
def test_text_survives_thousands_of_unclosed_tags(unit):
    assert text_of(unit * 2000).count("a") == 2000


@pytest.mark.parametrize(
    ("declaration", "text", "encoding"),
    [
        ('<meta charset="windows-1251">', "Счёт", "cp1251"),
        (
            '<!-- <meta charset=big5> --><meta content="text/html; charset=gb2312" http-equiv=content-type>',
            "镕𠀀",
            "gb18030",
        ),
        ('<?xml version="1.0" encoding="EUC-KR"?>', "계약", "cp949"),
        ("<meta charset=iso-8859-1>", "“€5”", "cp1252"),
        ("<meta charset=gbk>", "订单还没发货", "utf-8"),
        ("<meta charset=utf-8>", "订单还没发货", "utf-16"),
        ("<meta charset=nonsense>", "订单还没发货", "gbk"),
    ],
)
def test_a_declared_charset_is_obeyed_unless_the_bytes_refute_it(tmp_path, declaration, text, encoding):
    (tmp_path / "a.htm").write_bytes(f"{declaration}<p>{text}".encode(encoding))
    assert read_document(tmp_path / "a.htm").text == text


TAGS = ["table", "tr", "td", "td rowspan=2", "p", "ol", "li", "b", "h2", "math", "mfrac", "mi", "br", "pre", "caption"]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([f"<{end}{tag}>" for tag in TAGS for end in ("", "/")]), max_size=25))
def test_no_word_is_lost_however_the_tags_are_nested(tags):
    text = text_of("".join(f"{tag}w{number}x" for number, tag in enumerate(tags)))
    assert all(f"w{number}x" in text for number in range(len(tags)))
