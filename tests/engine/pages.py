"""Passes over random trees of pages, and the attention that they should give."""

import numpy as np
import torch

from workflows.engine.model.attention import KVCache
from workflows.engine.model.page_tables import Segment, new_pages


def random_pass(chance, dtype, heads=6, kv_heads=2, size=16, longest=150):
    """Segments branch off one another, also off pages that are new in this pass. Unwritten pages hold NaN."""
    free = chance.sample(range(4000), 4000)
    start = [free.pop() for _ in range(chance.choice([0, 5, 140]))]
    cached, paths, segments = list(start), [start], []
    for _ in range(chance.randint(1, 8)):
        path = chance.choice(paths)
        path = path[: chance.choice([len(path), chance.randint(len(start), len(path))])]
        if set(path) <= set(cached):
            own = [free.pop() for _ in range(chance.choice([0, 3, 70]))]
            path, cached = path + own, cached + own
        new = chance.choice([1, 1, 2, 7, longest])
        paths.append(path + [free.pop() for _ in range(new)])
        segments.append(Segment(np.array(paths[-1]), new))
    depth = np.zeros(4000, np.int64)
    for path in paths:
        depth[path] = np.arange(len(path))
    torch.manual_seed(chance.randrange(1000))
    kv_cache = KVCache(4000)
    kv_cache.write(0, torch.arange(4000), *torch.full((2, 4000, kv_heads, size), torch.nan, dtype=dtype))
    kv_cache.write(0, torch.tensor(cached, dtype=torch.int64), *torch.randn(2, len(cached), kv_heads, size).to(dtype))
    tokens = sum(one.new for one in segments)
    return (
        segments,
        depth,
        kv_cache,
        torch.randn(tokens, heads + 2 * kv_heads, size).to(dtype).split([heads, kv_heads, kv_heads], 1),
    )


def attend_alone(segments, kv_cache, heads, scale, window):
    query, key, value = heads
    stored = kv_cache.write(0, torch.from_numpy(new_pages(segments)), key, value).float()
    parts = []
    for one, rows in zip(segments, query.float().split([one.new for one in segments]), strict=True):
        keys, values = stored[:, one.pages].chunk(2)
        back = torch.arange(len(one.pages))[-one.new :, None] - torch.arange(len(one.pages))
        seen = (back >= 0) & (back < (window or len(one.pages)))
        attended = torch.nn.functional.scaled_dot_product_attention(
            rows.transpose(0, 1), keys, values, seen, scale=scale, enable_gqa=True
        )
        parts.append(attended.transpose(0, 1))
    return torch.cat(parts)
