import random

import pytest

from workflows.core.quotes import Source, spellings
from workflows.core.trigrams import Trigrams


@pytest.mark.parametrize("seed", range(10))
def test_the_index_finds_what_a_search_does(seed):
    chance = random.Random(seed)
    text = "".join(chance.choices("aab 成🎉\0\ud83d", k=300))
    index = Trigrams(text)
    for _ in range(100):
        start = chance.randrange(300)
        value = text[start : start + chance.randint(1, 6)] + chance.choice(["", "", "a", "\0"])
        assert index.starts(value) == [at for at in range(300) if text.startswith(value, at)]


def test_a_long_text_gives_the_same_places_before_and_after_it_is_indexed():
    text = "".join(f"item{number} aaaa " for number in range(20_000))
    source = Source(text)
    for number in range(300):
        assert source.find(f"item{number}") == [(at := text.index(f"item{number} "), at + len(f"item{number}"))]
    assert source.find("aaaa") == Source(text).find("aaaa")


@pytest.mark.parametrize(
    ("text", "quote"),
    [
        ("Order 77123", "7712"),
        ("Total 1,234.56", "234.56"),
        ("Total 1,234.56", "1,234"),
        ("Total 19.50", "19"),
        ("Summe 1.234,56 €", "1.234"),
        ("Summe 717,97", "717"),
        ("1 234 567 roubles", "234 567"),
        ("CHF 1'250", "250"),
        ("Rs 12,34,567", "34,567"),
        ("Balance -12.50", "12.50"),
        ("订单７７１２３", "7712"),
        ("الطلب ٧٧١٢٣", "٧٧١٢"),
        ("回购294.9万股", "294.9"),
        ("三百二十元", "三百"),
        ("叁万伍仟元整", "叁万"),
        ("二〇二四年", "二四年"),
        ("10⁶ cells", "106"),
        ("10⁶ cells", "10"),
        ("Москва", "Моск"),
        ("Αθήνα", "θήνα"),
        ("Müller", "ller"),
        ("Jose\u0301", "Jose"),
        ("नमस्ते दिल्ली", "दिल"),
        ("Nguyễn", "Nguy"),
        ("Inter-\nnational", "Inter"),
        ("AB-\n1234", "AB1234"),
        ("12\n34", "1234"),
        ("New York", "NewYork"),
        ("NewYork", "New York"),
        ("re-sign", "resign"),
        ("anything", " "),
    ],
)
def test_what_is_no_quote(text, quote):
    assert Source(text).find(quote) == []
    assert not any(quote in runs(one) for one in spellings(text) if quote.strip())


@pytest.mark.parametrize(
    ("text", "quote", "original"),
    [
        ("Northwind Trading\nCompany.", "Northwind Trading Company", "Northwind Trading\nCompany"),
        ("Northwind Trading \r\n  Company.", "Trading Company", "Trading \r\n  Company"),
        ("in New\u00a0York.", "New York", "New\u00a0York"),
        ("to Anna  Berg\tof\u3000Oslo", "Anna Berg of Oslo", "Anna  Berg\tof\u3000Oslo"),
        ("a Inter-\nnational b", "International", "Inter-\nnational"),
        ("a in-\nter-\nnal b", "internal b", "in-\nter-\nnal b"),
        ("a well-\nknown b", "well-known", "well-\nknown"),
        ("part AB-\n1234.", "AB-1234", "AB-\n1234"),
        ("在北京\n市朝阳区", "北京市", "北京\n市"),
        ("RM9.00", "9.00", "9.00"),
        ("ids 77123,77124", "77124", "77124"),
        ("sizes 1,2,3", "2", "2"),
        ("pages 10-20", "20", "20"),
        ("Order 300.", "300", "300"),
        ("张三一直在", "张三", "张三"),
        ("张三十分高兴", "张三", "张三"),
        ("周三十点开会", "周三", "周三"),
        ("서울에서", "서울", "서울"),
        ("11 1 1", "1 1", "1 1"),
    ],
)
def test_what_is_a_quote(text, quote, original):
    assert [text[start:end] for start, end in Source(text).find(quote)] == [original]
    assert any(quote in runs(one) for one in spellings(text))


def test_a_space_that_groups_digits_has_no_second_spelling():
    assert spellings("pay 1\u00a0234,50") == [["pay", " ", "1\u00a0234,50"]]
    assert spellings("pay\t1\u00a0234,50")[-1] == ["pay", " ", "1\u00a0234,50"]


def test_other_forms_of_a_character_match():
    assert Source("中华⼈⺠ café ７").find("人") == [(2, 3)]
    assert Source("un café, ７").find("cafe\u0301, 7") == [(3, 10)]


def test_a_label_may_cut_a_word_and_an_error_can_show_the_whole_word():
    assert Source("Vertex Incorporated", cuts=True).find("Vertex Inc") == [(0, 10)]
    assert Source("Order 77123 came").surrounding("7712") == "77123"


def runs(units):
    return {"".join(units[start:end]) for start in range(len(units)) for end in range(start + 1, len(units) + 1)}


@pytest.mark.parametrize("seed", range(30))
def test_whatever_the_grammar_offers_is_found(seed):
    pieces = [
        "ab",
        "Cd",
        "12",
        "345",
        ",",
        ".",
        " ",
        "\n",
        "-\n",
        "-",
        "京",
        "三",
        "十",
        "万",
        "é",
        " \n ",
        "\t",
        "\u00a0",
    ]
    text = "".join(random.Random(seed).choices(pieces, k=25))
    source = Source(text)
    offered = {quote for one in spellings(text) for quote in runs(one) if quote == quote.strip()}
    assert [quote for quote in offered if not source.find(quote)] == []
