from itertools import islice

from workflows.learn.selection import TextPool, most_informative

PARCEL = "My parcel with the order number 50981 has still not arrived at my door"
TOPICS = {
    "refund": ["I want a refund", "a refund for my shoes", "refund please, I want it", "where is a refund"],
    "发票": ["请给我开发票", "发票抬头写错了", "发票还没有开", "开发票要多久"],
    "password": ["cannot reset password", "password reset link expired", "forgot password, cannot log in"],
}


def chosen(texts, count=None, **options):
    return [texts[at] for at in islice(TextPool(texts).choose(**options), count)]


def test_the_first_texts_cover_each_topic_and_not_the_garbled_one():
    texts = ["xq zzv kkw jjp qqa vvb mmn rrt yyu", *(text for some in TOPICS.values() for text in some)]
    first = chosen(texts, 3)
    assert [sum(word in text for text in first) for word in TOPICS] == [1, 1, 1]


def test_near_duplicates_are_chosen_once():
    copies = [PARCEL, PARCEL.upper(), PARCEL.replace("50981", "7") + "!", f"{PARCEL}. Thanks", PARCEL]
    assert len(chosen(copies)) == 1
    assert len(chosen(copies, keep_duplicates=True)) == 5
    assert chosen([*copies, "Hello"], labelled=[f"Hi. {PARCEL}"]) == ["Hello"]
    assert len(chosen(["订单123还没有发货，请尽快处理", "订单９８还没有发货, 请尽快处理!", "?", "!", ""])) == 4


def test_long_forms_that_are_filled_in_differently_are_not_duplicates():
    words = [a + b for a in "abcdefghijklmnopqrstuvwxyz" for b in "abcdefghijklmnopqrstuvwxyz"]
    forms = [" ".join(words[:500] + words[500 + 12 * at : 512 + 12 * at]) for at in range(3)]
    assert len(chosen(forms)) == 3


def test_a_labelled_topic_waits_for_the_others():
    texts = [*TOPICS["refund"][1:], *TOPICS["password"]]
    assert "password" in chosen(texts, 1, labelled=["I want a refund"])[0]
    assert "refund" in chosen(texts, 1, labelled=["I cannot reset the password"])[0]


def test_doubtful_results_come_first_and_duplicates_last():
    records = [
        {"text": "a refund for my shoes", "confidence": {"/a": 0.99}},
        {"text": PARCEL, "confidence": {"/a": 0.1}},
        {"text": PARCEL + "!", "confidence": {"/a": 0.2}},
        {"text": "a refund for my hat", "confidence": {"/a": 0.5, "/b": None}},
    ]
    assert most_informative(records) == [1, 3, 0, 2]
    assert most_informative(records, [PARCEL], limit=1) == [3]
    assert most_informative([{"text": None}]) == [0]
    assert most_informative([]) == []
