import random

import numpy as np
import pytest

from workflows.engine.prefix_cache import ROOT, PrefixCache


@pytest.mark.parametrize("seed", range(5))
def test_a_path_always_holds_its_own_tokens(seed):
    chance, tree, contents = random.Random(seed), PrefixCache(40), {}
    for _ in range(300):
        tree.begin_pass()
        live = []
        for _ in range(3):
            tokens = chance.choices(range(3), k=chance.randint(1, 12))
            tree.pin(pages := tree.match(tokens))
            for page in tree.grow(tokens[len(pages) :], pages[-1] if pages else ROOT):
                pages.append(page)
                contents[page] = tokens[: len(pages)]
            live.append((tokens, pages))
        for tokens, pages in live:
            assert [contents[page] for page in pages] == [tokens[: at + 1] for at in range(len(tokens))]
            assert tree.depth[pages].tolist() == list(range(len(tokens)))
        assert tree.pinned == len({page for _, pages in live for page in pages})


def test_what_was_used_last_is_evicted_last():
    tree = PrefixCache(10)
    for tokens in ([1, 1, 1, 1], [2, 2, 2, 2]):
        tree.begin_pass()
        tree.grow(tokens)
    tree.begin_pass()
    tree.grow([3, 3, 3, 3])
    assert (len(tree.match([1, 1, 1, 1])), len(tree.match([2, 2, 2, 2]))) == (2, 4)


def test_tables_that_are_pinned_together_count_their_shared_pages_once():
    tree = PrefixCache(6)
    first = tree.grow([1, 2, 3])
    second = [first[0], *tree.grow([4], first[0])]
    tree.grow([5, 6])
    tree.begin_pass([np.array(first), np.array(second)])
    assert tree.pinned == 4
    tree.grow([7, 8])
    assert [tree.match(tokens) for tokens in ([1, 2, 3], [1, 4], [5, 6])] == [first, second, []]


def test_pinned_pages_are_never_evicted():
    tree = PrefixCache(4)
    tree.grow([1, 2, 3])
    with pytest.raises(MemoryError):
        tree.grow([4, 5])
