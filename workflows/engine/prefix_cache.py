"""Which page holds which token. Pages form a tree, so the prefix cache and forks are the same thing: shared branches.

A page holds one token. A sequence's page table is its path from the root.
"""

from collections.abc import Sequence

import numpy as np

from workflows.engine.model.page_tables import Index
from workflows.engine.query import Query

ROOT = -1
_TOKEN_BITS = 24  # A page's key is its parent and its token, in one number.
_STEP_BACK = 8


class PrefixCache:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.epoch = 0
        """How often pages have been freed."""
        self.depth = np.zeros(capacity, np.int64)
        self._used = np.zeros(capacity, np.int64)  # The pass that last needed each page; 0 if it is free.
        self._freed = np.zeros(capacity, np.int64)  # The epoch that began when each page was last freed.
        self._keys = np.zeros(capacity, np.int64)
        # Through a memoryview, one item is written several times as fast as through NumPy.
        self._views = (self.depth.data, self._used.data, self._keys.data)
        self._children: dict[int, int] = {}
        self._free: list[int] = []
        self._untouched = 0  # Pages from here up were never written, and so cost no memory yet.
        self._now = 1
        self.pinned = 0

    def begin_pass(self, tables: Sequence[Index] = ()) -> None:
        """Pin `tables` in place of the last pass's pages, which stay cached until their room is needed."""
        self._now += 1
        if tables:
            self._used[np.concatenate(tables)] = self._now
        self.pinned = int(np.count_nonzero(self._used[: self._untouched] == self._now))

    def lookup(self, query: Query) -> tuple[Index, list[int]]:
        """The pages of the query's longest cached start, and the tokens after those.

        The table is kept with the prompt, so each step walks the tree only for the tokens that are new.
        """
        prompt = query.prompt
        pages = prompt.pages
        # Leaves are freed before their branches, so a table is whole as long as its last page is.
        if prompt.epoch != self.epoch and len(pages) and self._freed[pages[-1]] > prompt.epoch:
            pages = pages[:0]
        size = len(prompt.tokens)
        if len(pages) < size:
            rest = prompt.tokens[len(pages) :] + query.tail
        else:
            if query.tail is not prompt.tail:
                pages = pages[: size + _common_start(prompt.tail, query.tail)]
            rest = query.tail[len(pages) - size :]
        if rest and (found := self.match(rest, _last(pages))):
            pages = np.concatenate([pages, found])
            rest = rest[len(found) :]
        prompt.pages = pages
        prompt.tail = query.tail
        prompt.epoch = self.epoch
        return pages, rest

    def extend(self, query: Query, tokens: list[int]) -> Index:
        """Give new pages to the first of the tokens that `lookup` has just found missing. Returns the whole table."""
        prompt = query.prompt
        prompt.pages = np.concatenate([prompt.pages, self.grow(tokens, _last(prompt.pages))])
        prompt.epoch = self.epoch
        return prompt.pages

    def match(self, tokens: Sequence[int], after: int = ROOT) -> list[int]:
        """The pages of the longest cached start of `tokens`, following the page `after`."""
        pages = []
        for token in tokens:
            page = self._children.get(after << _TOKEN_BITS | token)
            if page is None:
                break
            pages.append(page)
            after = page
        return pages

    def pin(self, pages: Index | list[int]) -> None:
        """Keep `pages`, whose ancestors are pinned or among them, through this pass."""
        self.pinned += int(np.count_nonzero(self._used.take(pages) != self._now))
        self._used[pages] = self._now

    def grow(self, tokens: Sequence[int], after: int = ROOT) -> list[int]:
        """New, pinned pages for `tokens`. The caller fills them in this pass, or calls `clear`."""
        if len(tokens) > (room := self.capacity - len(self._children)):
            self._evict(len(tokens) - room)
        depths, used, keys = self._views
        first = 0 if after == ROOT else depths[after] + 1
        pages = []
        for depth, token in enumerate(tokens, first):
            if self._free:
                page = self._free.pop()
            else:
                page = self._untouched
                self._untouched += 1
            key = after << _TOKEN_BITS | token
            self._children[key] = page
            keys[page] = key
            depths[page] = depth
            used[page] = self._now
            pages.append(page)
            after = page
        self.pinned += len(pages)
        return pages

    def clear(self) -> None:
        self._release(np.flatnonzero(self._used))

    def _evict(self, needed: int) -> None:
        idle = np.flatnonzero((self._used > 0) & (self._used < self._now))
        if len(idle) < needed:
            raise MemoryError("the cache is full")
        # A parent is never older than its child, so oldest and deepest first frees leaves before their branches.
        order = np.lexsort((-self.depth[idle], self._used[idle]))
        self._release(idle[order[: max(needed, min(self.capacity // 8, len(idle) // 2))]])

    def _release(self, pages: Index) -> None:
        for key in self._keys[pages].tolist():
            del self._children[key]
        self.epoch += 1
        self._used[pages] = 0
        self._freed[pages] = self.epoch
        # Lowest first, so that a request's pages mostly lie in a row.
        self._free = np.flatnonzero(self._used[: self._untouched] == 0)[::-1].tolist()


def _last(pages: Index) -> int:
    return pages.item(-1) if len(pages) else ROOT


def _common_start(first: list[int], second: list[int]) -> int:
    """At most the length that both begin with. Replies part near their ends, so it is found in a few steps back."""
    length = min(len(first), len(second))
    while first[:length] != second[:length]:
        length = max(length - _STEP_BACK, 0)
    return length
