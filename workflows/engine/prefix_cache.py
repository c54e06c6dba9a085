"""Which page holds which token. Pages form a tree, so the prefix cache and forks are the same thing: shared branches.

A page holds one token. A sequence's page table is its path from the root.
"""

from collections.abc import Sequence

import numpy as np

ROOT = -1


class PrefixCache:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.epoch = 0
        """Changes whenever pages are freed, which makes remembered paths stale."""
        self.depth = np.zeros(capacity, np.int64)
        self._used = np.zeros(capacity, np.int64)  # The pass that last needed each page; 0 if it is free.
        self._children: dict[tuple[int, int], int] = {}
        self._keys: dict[int, tuple[int, int]] = {}
        self._free: list[int] = []
        self._untouched = 0  # Pages from here up were never written, and so cost no memory yet.
        self._now = 1
        self.pinned = 0

    def begin_pass(self) -> None:
        """Release the last pass's pins. Its pages stay cached until their room is needed."""
        self._now += 1
        self.pinned = 0

    def match(self, tokens: Sequence[int], after: int = ROOT) -> list[int]:
        """The pages of the longest cached start of `tokens`, following the page `after`."""
        pages = []
        for token in tokens:
            page = self._children.get((after, token))
            if page is None:
                break
            pages.append(after := page)
        return pages

    def pin(self, pages: Sequence[int]) -> None:
        """Keep `pages`, whose ancestors are pinned or among them, through this pass."""
        index = np.asarray(pages, np.int64)
        self.pinned += int(np.count_nonzero(self._used[index] != self._now))
        self._used[index] = self._now

    def grow(self, tokens: Sequence[int], after: int = ROOT) -> list[int]:
        """New, pinned pages for `tokens`. The caller fills them in this pass, or calls `clear`."""
        if len(tokens) > (room := self.capacity - len(self._keys)):
            self._evict(len(tokens) - room)
        first = 0 if after == ROOT else self.depth[after] + 1
        pages = []
        for token in tokens:
            page = self._free.pop() if self._free else self._untouched
            self._untouched = max(self._untouched, page + 1)
            self._children[after, token], self._keys[page] = page, (after, token)
            pages.append(after := page)
        self.depth[pages] = np.arange(first, first + len(pages))
        self.pin(pages)
        return pages

    def clear(self) -> None:
        self._release(list(self._keys))

    def _evict(self, needed: int) -> None:
        idle = np.flatnonzero((self._used > 0) & (self._used < self._now))
        if len(idle) < needed:
            raise MemoryError("the cache is full")
        # A parent is never older than its child, so oldest and deepest first frees leaves before their branches.
        order = np.lexsort((-self.depth[idle], self._used[idle]))
        self._release(idle[order[: max(needed, min(self.capacity // 8, len(idle) // 2))]].tolist())

    def _release(self, pages: list[int]) -> None:
        for page in pages:
            del self._children[self._keys.pop(page)]
        self._used[pages] = 0
        self._free = sorted(self._free + pages, reverse=True)  # Pages that lie in a row are read without copying.
        self.epoch += 1
