import random

import pytest

from workflows.core.span import Source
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
    assert source.find("aa") == Source(text).find("aa")
