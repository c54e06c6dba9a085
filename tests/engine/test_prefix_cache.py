import random

import numpy as np
import pytest

from workflows.engine.prefix_cache import ROOT, PrefixCache


@pytest.mark.parametrize("seed", range(5))
def test_a_path_always_holds_its_own_tokens(seed):
    chance, tree, contents = random.Random(seed), PrefixCache(40), {}
    for _ in range(300):
        texts = [chance.choices(range(3), k=chance.randint(1, 12)) for _ in range(3)]
        cached = [tree.match(tokens) for tokens in texts]
        assert tree.begin_pass([np.array(pages, int) for pages in cached]) == len(set().union(*cached))
        live = []
        for tokens in texts:
            pages = tree.match(tokens)
            for page in tree.grow(tokens[len(pages) :], pages[-1] if pages else ROOT):
                pages.append(page)
                contents[page] = tokens[: len(pages)]
            live.append((tokens, pages))
        for tokens, pages in live:
            assert [contents[page] for page in pages] == [tokens[: at + 1] for at in range(len(tokens))]
            assert tree.depth[pages].tolist() == list(range(len(tokens)))


def test_what_was_used_last_is_evicted_last():
    tree = PrefixCache(10)
    for tokens in ([1, 1, 1, 1], [2, 2, 2, 2]):
        tree.begin_pass([])
        tree.grow(tokens)
    tree.begin_pass([])
    tree.grow([3, 3, 3, 3])
    assert (len(tree.match([1, 1, 1, 1])), len(tree.match([2, 2, 2, 2]))) == (2, 4)


def test_pinned_pages_are_never_evicted():
    tree = PrefixCache(4)
    tree.grow([1, 2, 3])
    with pytest.raises(MemoryError):
        tree.grow([4, 5])
