"""Attention over pages gives each token what attention over its own path alone would give."""

import random

import numpy as np
import pytest
import torch

from tests.engine.pages import attend_alone, random_pass
from workflows.engine.model.attention import GroupedAttention, KVCache
from workflows.engine.model.page_tables import Segment


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("window", [None, 9])
@pytest.mark.parametrize("on_cpu", [True, False], ids=["cpu costs", "gpu costs"])
def test_any_tree_of_requests(on_cpu, window, dtype):
    for seed in range(12):
        segments, depth, kv_cache, heads = random_pass(random.Random(seed), dtype)
        attended = GroupedAttention(segments, depth, kv_cache, on_cpu, bool(window))(0, *heads, 0.2, window)
        expected = attend_alone(segments, kv_cache, heads, 0.2, window)
        torch.testing.assert_close(attended.float(), expected, rtol=0, atol=1e-4 if dtype == torch.float32 else 0.05)


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-4), (torch.bfloat16, 0.05)])
def test_each_of_two_prompts_in_a_batch_is_attended_to_once(dtype, error):
    torch.manual_seed(0)
    prompts = [np.arange(200), np.arange(200, 380), np.arange(380, 400)]
    tables = [np.r_[prompts[at % 3], 400 + 60 * at + np.arange(60)] for at in range(36)]
    segments = [Segment(pages, 1 + at % 4) for at, pages in enumerate(tables)]
    kv_cache = KVCache(2600)
    kv_cache.write(0, torch.arange(2600), *torch.randn(2, 2600, 2, 16).to(dtype))
    heads = [torch.randn(90, count, 16).to(dtype) for count in (6, 2, 2)]
    attention = GroupedAttention(segments, np.zeros(0), kv_cache, True, False)
    attended = attention(0, *heads, 0.2, None)
    assert len(attention.shared) == 2
    torch.testing.assert_close(attended.float(), attend_alone(segments, kv_cache, heads, 0.2, None), rtol=0, atol=error)


def cells(segments, on_cpu):
    calls = GroupedAttention(segments, np.zeros(0), KVCache(0), on_cpu, False).calls
    return len(calls), sum(np.prod(call.size) for call in calls)


@pytest.mark.parametrize("requests", [32, 256])
def test_on_a_gpu_a_batch_costs_about_what_its_requests_need(requests):
    tables = [np.r_[np.arange(500), 1000 * at + np.arange(200 + at)] for at in range(1, requests + 1)]
    segments = [Segment(pages, 1 + at % 2 * 5) for at, pages in enumerate(tables)]
    calls, computed = cells(segments, on_cpu=False)
    assert calls <= 6
    assert computed < 3 * sum(one.new * len(one.pages) for one in segments)


def test_the_early_tokens_of_a_long_prompt_leave_the_later_pages_out():
    assert cells([Segment(np.arange(512), 512)], on_cpu=True)[1] < 0.7 * 512**2
