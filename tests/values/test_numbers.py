from decimal import Decimal, localcontext

import pytest

from workflows.values import Conventions, find_numbers, read_number

POINT, COMMA = Conventions(decimal_mark="."), Conventions(decimal_mark=",")


def read(words, conventions=POINT):
    return " ".join(map(str, read_number(words, conventions)))


def found(text):
    return [(one.text, " ".join(map(str, one.readings))) for one in find_numbers(text, Conventions.of(text))]


@pytest.mark.parametrize(
    ("value", "phrases"),
    [
        ("1234567.80", ["1,234,567.80", "1.234.567,80", "1 234 567,80", "1'234'567.80", "12,34,567.80"]),
        ("717.97", ["717,97", "€ 717,97", "717,97 EUR", "RM717.97", "７１７．９７元", "$717.97 per month"]),
        ("120", ["120,- €", "one hundred and twenty", "ten dozen", "一百二", "壹佰贰拾元整", "No. 120", "1.2e2"]),
        ("2500000", ["$2.5m", "2.5M", "US$2.5 million", "2,5 Mio. €", "two and a half million", "2.5\nmillion"]),
        (
            "2500000",
            ["250万", "二百五十万", "贰佰伍拾万圆", "2.5百万", "25 lakh", "约250万港元", "250余万股", "£2.5mn"],
        ),
        (
            "500000",
            ["half a million", "500k", "five hundred thousand", "五十萬", "0.5 MUSD", "Rs 0.05 Cr", "0.005个亿"],
        ),
        ("153000000", ["1.53亿", "1亿5300万", "1.5亿3百万", "一亿五千三百万", "一点五三亿"]),
        ("2949000", ["294.9万股", "294.9 万 股"]),
        ("1003", ["一千零三", "a thousand and three", "1千零3"]),
        ("3", ["three (3) years", "3 (three) years", "three\n(3)-year", "3rd", "third anniversary", "3 pallets"]),
        ("3", ["三个工作日", "第三条", "3x", "x3", "3 business days", "三年", "3mm", "3千克"]),
        ("1.5", ["1.5%", "1.5 per cent", "百分之一点五", "百分之1.5", "1½", "1 1/2", "one point five", "一又二分之一"]),
        ("1.5", ["一年半", "一个半月", "a year and a half", "one and one-half years", "+1.5"]),
        ("0.75", ["three quarters", "3/4", "四分之三", ".75", "zero point seven five"]),
        ("0.005", ["千分之五"]),
        ("200.71", ["two hundred point seventy-one", "$200 and 71 cents"]),
        ("100", ["百分之百", "百分之一百"]),
        ("-1200.00", ["(1,200.00)", "$(1,200.00)", "($1,200.00)", "-$1,200.00", "$-1,200.00", "1,200.00-", "−1200.00"]),
        ("-5", ["minus five", "负五", "零下五度", "- 5", "-5%", "百分之负五"]),
        ("123.45", ["壹佰贰拾叁元肆角伍分", "123 dollars and 45 cents", "一百二十三块四毛五", "123元4角5分"]),
        ("123.45", ["One Hundred Twenty-Three and 45/100 Dollars"]),
        ("100.05", ["人民币壹佰元零伍分"]),
        ("10000", ["Ten Thousand Dollars ($10,000)", "人民币壹万元整（¥10,000）", "10，000元", "10\u202f000"]),
        ("2008", ["二〇〇八", "二零零八年"]),
    ],
)
def test_phrases_with_one_reading(value, phrases):
    assert {words: read(words) for words in phrases} == dict.fromkeys(phrases, value)


def test_what_is_not_one_number_is_refused():
    phrases = [
        "",
        "many",
        "万",
        "万一",
        "两三百",
        "三四",
        "十几",
        "几十",
        "数十万",
        "三成",
        "八折",
        "3-5",
        "10-20万",
        "1 or 2",
    ]
    phrases += [
        "1.2.3",
        "1,23,4",
        "12abc",
        "INV-12",
        "2024-03-05",
        "5 April",
        "10:30",
        "10^6",
        "10⁶",
        "1/0",
        "2 miljoen",
    ]
    phrases += [
        "a million and a half",
        "5 grand",
        "半打",
        "1.5w",
        "12b",
        "8-K",
        "9" * 100,
        "1e999",
        "one two",
        "两万一年",
        "1 year 6 months",
        "一百百",
    ]
    assert {words: read(words) for words in phrases} == dict.fromkeys(phrases, "")


@pytest.mark.parametrize(
    ("words", "readings"),
    [
        ("1,250", "1250 1.250"),
        ("€1.250", "1.250 1250"),
        ("three (4) years", "3 4"),
        ("2.5m", "2500000 2.5"),
        ("50 cents", "0.5 50"),
        ("(5.2%)", "5.2 -5.2"),
        ("0,250", "0.250"),
        ("1234,250", "1234.250"),
        ("$1,250", "1250"),
        ("1,250股", "1250"),
    ],
)
def test_every_reading_is_given_when_nothing_settles_the_words(words, readings):
    assert read(words, Conventions()) == readings


def test_conventions_choose_between_readings_and_never_remove_the_only_one():
    assert [read("1,250", COMMA), read("1.250", COMMA), read("1,250.5", COMMA)] == ["1.250", "1250", "1250.5"]


def test_the_callers_decimal_context_rounds_nothing():
    with localcontext(prec=3):
        assert read_number("-1,234.5678万") == (Decimal("-12345678"),)


@pytest.mark.parametrize(
    ("text", "mentions"),
    [
        (
            "某公司(00804.HK)于2019年10月4日按每股0.156-0.157港元，耗资92.4万港元回购590万股，占0.07%。",
            {"0.156": "0.156", "0.157港元": "0.157", "92.4万港元": "924000", "590万股": "5900000", "0.07%": "0.07"},
        ),
        ("Invoice INV-2024-001 of 19 April 2014, 10:30, tel. 555-1234, v1.2.3, 192.168.0.1, A4, 5G, 300400.SZ", {}),
        ("一般来说，十分统一，万一周三进一步，几十个，两三天，a third party in the first half", {}),
        ("Widget 2 $5.00 $10.00", {"2": "2", "$5.00": "5.00", "$10.00": "10.00"}),
        ("Widget 2 100.00 200.00", {"2": "2", "100.00": "100.00", "200.00": "200.00"}),
        ("Widget,2,5.00,10.00", {"2": "2", "5.00": "5.00", "10.00": "10.00"}),
        ("Widget 2x5.00 - 10.00", {"2x": "2", "5.00": "5.00", "10.00": "10.00"}),
        ("Le montant est 1 234,50 € pour 2 jours", {"1 234,50 €": "1234.50", "2": "2"}),
        ("Qty 3\nUSD 40\nDiscount (5.00)\n", {"3": "3", "USD 40": "40", "(5.00)": "-5.00"}),
        ("the deposit ($500) is 5%-10% of it", {"$500": "500", "5%": "5", "10%": "10"}),
        (
            "for two (2)\nyears and $5 million and two directors",
            {"two (2)\nyears": "2", "$5 million": "5000000", "two": "2"},
        ),
        ("between two hundred and three hundred", {"two hundred": "200", "three hundred": "300"}),
        ("100万 200万 3亿 45", {"100万": "1000000", "200万": "2000000", "3亿": "300000000", "45": "45"}),
        ("投入10-20万元，下降-3.5%", {"20万元": "200000", "-3.5%": "-3.5"}),
        ("😀 共叁万元，每周5天", {"叁万元": "30000", "5天": "5"}),
        ("Section 5 may apply", {"5": "5"}),
    ],
)
def test_the_numbers_of_a_text(text, mentions):
    assert found(text) == list(mentions.items())


@pytest.mark.parametrize(
    ("text", "bare", "units"),
    [
        ("耗资7.3万港元。", "7.3万", ("港元",)),
        ("为人民币5,000万元", "5,000万", ("人民币", "元")),
        ("costs US$ 12.50 each", "12.50", ("US$",)),
        ("for three (3) years", "three (3)", ("years",)),
        ("costs $2.5m today", "$2.5m", ("$",)),
        ("costs -$5", "-$5", ("$",)),
    ],
)
def test_a_mention_has_offsets_without_its_units_where_it_reads_the_same(text, bare, units):
    [mention] = find_numbers(text, POINT)
    assert (text[mention.bare_start : mention.bare_end], mention.units) == (bare, units)


@pytest.mark.parametrize(
    ("text", "carried", "others"),
    [
        ("6.8港元/股", ["元", "港元", "HKD"], ["股", "美元"]),
        ("港币500万", ["元", "港元"], ["股"]),
        ("590万股", ["股", "万股", "shares"], ["元", "%"]),
        ("百分之五", ["%", "％", "percent"], ["元"]),
        ("the second anniversary", ["years", "年"], ["months"]),
        ("30 Business Days", ["days"], ["years"]),
        ("$5", ["USD", "dollars"], ["€"]),
        ("5 kg", ["kg"], ["g"]),
        ("12 boxes", ["box", "Boxes"], ["bo", ""]),
        ("买入200手", ["手"], ["股"]),
    ],
)
def test_the_units_that_a_mention_carries(text, carried, others):
    [mention] = find_numbers(text)
    assert [unit for unit in carried + others if mention.carries([unit])] == carried


@pytest.mark.parametrize(
    ("text", "words", "readings"),
    [
        ("价款为人民币【120】万元，", "人民币【120】万元", "1200000"),
        ("价款为【壹佰贰拾】万元", "【壹佰贰拾】万元", "1200000"),
        ("价款为______120______万元", "120______万元", "1200000"),
        ("a fee of $[1.5] million", "$[1.5] million", "1500000"),
        ("大写：叁佰贰拾元零角伍分", "叁佰贰拾元零角伍分", "320.05"),
        ("大写：叁佰元伍角零分", "叁佰元伍角零分", "300.50"),
        ("大写：⊗万⊗仟叁佰贰拾零元零角伍分", "叁佰贰拾零元零角伍分", "320.05"),
        ("大写：壹万零仟零佰零拾伍元整", "壹万零仟零佰零拾伍元整", "10005"),
        ("大写：壹仟零拾元整", "壹仟零拾元整", "1010"),
        ("Rupees Two Thousand and Fifty Paise Only", "Rupees Two Thousand and Fifty Paise", "2000.50"),
        ("US DOLLARS ONE HUNDRED AND CENTS FIFTY ONLY", "US DOLLARS ONE HUNDRED AND CENTS FIFTY", "100.50"),
        ("Amount due $84.20 CR", "$84.20 CR", "-84.20 84.20"),
        ("Closing balance ₹ 12,450.00 Cr", "₹ 12,450.00 Cr", "12450.00 -12450.00"),
        ("Revenue of ₹ 12.50 Cr", "₹ 12.50 Cr", "125000000"),
        ("Closing 450.00 DR", "450.00 DR", "450.00 -450.00"),
        ("Fee $50 Dr. Smith", "$50", "50"),
        ("Bulb | - $15.00", "- $15.00", "-15.00"),
        ("Bulb    - 15.00", "- 15.00", "-15.00 15.00"),
        ("24 K-Cup pods", "24", "24"),
        ("24 K Cups", "24 K", "24 24000"),
        ("每日按5‰支付", "5‰", "0.005 5"),
    ],
)
def test_amounts_as_forms_cheques_and_statements_write_them(text, words, readings):
    assert found(text) == [(words, readings)]
