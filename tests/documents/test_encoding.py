import pytest

from workflows.core.errors import InputError
from workflows.documents.encoding import decode
from workflows.documents.jsonl import read_jsonl


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk", "gb18030"])
@pytest.mark.parametrize("text", ["退款", "成都市", "id,text\n1,order 没发货\n", "我目前在四川省成都市读大学。"])
def test_chinese_as_windows_saves_it(text, encoding):
    assert decode(text.replace("\n", "\r\n").encode(encoding), "a.txt") == text


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_chinese_far_below_a_long_english_start(encoding):
    text = "an English ticket\n" * 30_000 + "订单还没发货\n"
    assert decode(text.encode(encoding), "a.txt") == text


def test_a_long_chinese_file_whose_sample_ends_inside_a_character():
    text = "a" + "订单还没发货，请尽快处理。" * 20_000
    for encoding in ("utf-8", "gbk", "utf-16"):
        assert decode(text.encode(encoding), "a.txt") == text


@pytest.mark.parametrize("text", ["It’s broken", "José paid €5 in Zürich"])
def test_english_windows(text):
    assert decode(text.encode("cp1252"), "a.txt") == text


def test_a_chinese_name_in_a_long_english_line():
    text = "The customer says that the parcel arrived late. " * 9 + "Signed 王伟, who asks for a refund."
    assert decode(text.encode("gbk"), "a.txt") == text


@pytest.mark.parametrize(("text", "encoding"), [("我住在臺北市，電話壞了", "big5"), ("返金してください①", "cp932")])
def test_big5_and_shift_jis_are_detected_and_announced(caplog, text, encoding):
    caplog.set_level("INFO", "workflows")
    assert decode(text.encode(encoding), "a.txt") == text
    assert "--encoding" in caplog.text


def test_one_accent_in_a_long_english_text():
    text = "I was charged twice for my card, and it would be naïve to wait any longer for the refund."
    assert decode(text.encode("cp1252"), "a.txt") == text


def test_a_named_encoding_is_obeyed():
    assert decode("Привет".encode("cp1251"), "a.txt", "cp1251") == "Привет"


def test_bytes_outside_the_encoding_name_their_line():
    with pytest.raises(InputError, match=r"a\.txt, line 2, .*--encoding"):
        decode(b"fine\n" + "退款".encode("gbk"), "a.txt", "utf-8")


def test_binary_is_refused():
    with pytest.raises(InputError, match="not a text file"):
        decode(bytes(range(256)) * 8, "a.bin")


def test_jsonl_numbers_its_lines_and_names_a_bad_one(tmp_path):
    file = tmp_path / "a.jsonl"
    file.write_text('{"a": "x\u2028y"}\n\n[NaN]\n{"a": \n', encoding="utf-8-sig")
    lines = read_jsonl(file)
    assert [next(lines), next(lines)] == [(1, {"a": "x\u2028y"}), (3, [None])]
    with pytest.raises(InputError, match="line 4, is not JSON"):
        next(lines)


def test_two_characters_that_fit_both_gbk_and_big5_ask_for_the_encoding():
    with pytest.raises(InputError, match=r"GBK from Big5.*--encoding"):
        decode("胜利".encode("gbk"), "a.txt")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("id,sex\n" + "".join(f"{at},{'男女'[at % 2]}\n" for at in range(200)), "gbk"), ("ﾔﾏﾀﾞ ﾀﾛｳ 12000", "cp932")],
    ids=["two Chinese characters", "half-width kana"],
)
def test_a_few_asian_characters_are_never_read_as_accents(text, encoding):
    with pytest.raises(InputError, match=r"too few different characters.*--encoding"):
        decode(text.encode(encoding), "a.txt")


@pytest.mark.parametrize(
    "text", ["Informação é útil à população", "Voilà l'été, çà et là, à côté", "See §§ 3 and 4, £5"]
)
def test_western_words_with_many_accents_are_read(text):
    assert decode(text.encode("cp1252"), "a.txt") == text


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_zeros_that_pad_a_value_do_not_make_it_utf_16(encoding):
    text = "an English ticket\0\0\n订单还没发货\n"
    assert decode(text.encode(encoding), "a.txt") == text


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
@pytest.mark.parametrize("name", ["中文字体大小一", "中文字体大小写一", "中文字体大小写"])
def test_utf_16_whose_chinese_has_the_bytes_of_english(name, encoding):
    text = f"id,text\n1,{name}\n2,a ticket\n"
    assert decode(text.encode(encoding), "a.txt") == text
