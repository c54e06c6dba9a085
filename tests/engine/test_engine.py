import asyncio
import threading
from contextlib import aclosing

import pytest
import torch

from tests.engine.tiny import asking, stock_reply
from workflows.core.errors import ModelError, TooLongError
from workflows.engine.query import Prompt, Query
from workflows.llm.backend import Delta, complete


def break_forward(backend, fault):
    """Call `fault` with each pass's tokens before the model sees them."""
    runner = backend.engine.runner
    forward = runner._forward

    def faulty(tokens, segments):
        fault(tokens)
        forward(tokens, segments)

    runner._forward = faulty


async def test_a_request_that_breaks_a_pass_fails_alone(start, tokenizer, qwen):
    backend = start()
    poison = tokenizer.encode("@@@")

    def fault(tokens):
        if any(tokens[at : at + 3] == poison for at in range(len(tokens))):
            raise RuntimeError("poisoned")

    break_forward(backend, fault)
    texts = ["one", "@@@", "two"]
    one, bad, two = await asyncio.gather(*(complete(backend, asking(t)) for t in texts), return_exceptions=True)
    assert isinstance(bad, ModelError) and "poisoned" in str(bad)
    assert [one.text, two.text] == [stock_reply(qwen, tokenizer, text)[0] for text in ("one", "two")]


async def test_a_decoder_that_raises_fails_alone(start, tokenizer, qwen):
    backend = start()

    def program(send):
        yield [Query(Prompt([1, 2, 3]), [], [0])]
        raise KeyError("bug")

    async def bad():
        return [item async for item in backend.engine.run(program)]

    failed, good = await asyncio.gather(bad(), complete(backend, asking("one")), return_exceptions=True)
    assert isinstance(failed, ModelError)
    assert good.text == stock_reply(qwen, tokenizer, "one")[0]


async def test_running_out_of_memory_shrinks_the_pass_and_goes_on(start, tokenizer, qwen):
    backend = start()

    def fault(tokens):
        if len(tokens) > 40:
            raise torch.OutOfMemoryError("CUDA out of memory")

    break_forward(backend, fault)
    text = "xyz " * 40
    assert (await complete(backend, asking(text))).text == stock_reply(qwen, tokenizer, text)[0]


async def test_the_pass_grows_again_after_a_passing_shortage(start):
    backend, failures = start(), [torch.OutOfMemoryError("CUDA out of memory")] * 2
    runner, limits = backend.engine.runner, []

    def fault(tokens):
        limits.append((runner.max_batch_tokens, runner.max_requests))
        if failures:
            raise failures.pop()

    break_forward(backend, fault)
    for text in "abcdef":
        await complete(backend, asking(text))
    assert list(dict.fromkeys(limits)) == [(512, 64), (256, 32), (128, 16)]
    assert limits[-1] == (512, 64)


@pytest.mark.parametrize("pages", [8192, 200])
async def test_two_halves_of_a_batch_take_turns_and_a_fault_still_fails_alone(start, tokenizer, qwen, pages):
    backend = start(pages=pages)
    runner, poison, overlapped = backend.engine.runner, tokenizer.encode("@")[0], []
    runner.is_asynchronous, runner.cost_model.free_tokens, runner.cost_model.record = True, 3, lambda *_: None

    def fault(tokens):
        overlapped.append(runner._started > runner._collected)
        if poison in tokens:
            raise RuntimeError("poisoned")

    break_forward(backend, fault)
    texts = ["one", "two", "@", "three", "four", "five", "six", "seven"]
    replies = await asyncio.gather(*(complete(backend, asking(t, 12)) for t in texts), return_exceptions=True)
    assert isinstance(replies.pop(2), ModelError)
    assert [one.text for one in replies] == [stock_reply(qwen, tokenizer, t, 12)[0] for t in texts if t != "@"]
    assert sum(overlapped) >= 8


async def test_memory_that_never_suffices_is_one_clear_error(start):
    backend = start()

    def fault(tokens):
        raise RuntimeError("DefaultCPUAllocator: can't allocate memory")

    break_forward(backend, fault)
    with pytest.raises(ModelError, match=r"ran out of memory.*smaller model"):
        await complete(backend, asking("one"))


@pytest.mark.parametrize("length", [400, 1_000_000])
async def test_a_request_that_can_never_fit_is_refused(start, length):
    backend = start(pages=200)
    with pytest.raises(TooLongError, match="room for 150 tokens"):
        await complete(backend, asking("x" * length))
    assert backend.engine.runner.passes == 0


async def test_a_stalled_engine_fails_every_caller_and_never_blocks_the_loop(start):
    backend, release = start(), threading.Event()
    backend.engine.stall_seconds = 0.2
    break_forward(backend, lambda tokens: release.wait(30))
    results = await asyncio.gather(*(complete(backend, asking(text)) for text in "abc"), return_exceptions=True)
    release.set()
    assert all(isinstance(one, ModelError) and "no progress" in str(one) for one in results)


async def test_a_panic_in_the_engine_thread_reaches_callers_and_the_engine_lives_on(start):
    backend, panics = start(), [BaseException("panic")]

    def fault(tokens):
        if panics:
            raise panics.pop()

    break_forward(backend, fault)
    with pytest.raises(ModelError, match="panic"):
        await complete(backend, asking("one"))
    assert (await complete(backend, asking("one"))).text


async def test_closing_a_stream_stops_its_generation(start):
    backend, gate = start(), threading.Semaphore(4)
    break_forward(backend, lambda tokens: gate.acquire(timeout=30))
    async with aclosing(backend.stream(asking("one", 400))) as stream:
        assert isinstance(await anext(stream), Delta)
    gate.release(1000)
    await complete(backend, asking("two", 3))
    assert backend.engine.runner.passes <= 8


async def test_deltas_are_whole_characters_and_add_up_to_the_reply(start):
    deltas = []
    reply = await complete(start(), asking("成都", 60), deltas.append)
    assert len(deltas) > 5
    assert "".join(deltas) == reply.text
    assert "\ufffd" not in reply.text
    assert (reply.finish, reply.usage.completion_tokens) == ("length", 60)


async def test_a_large_batch_streams_in_larger_pieces_and_loses_none(start):
    backend, streams = start(), [[] for _ in range(48)]
    replies = await asyncio.gather(*(complete(backend, asking("one", 60), one.append) for one in streams))
    assert ["".join(one) for one in streams] == [reply.text for reply in replies]
    alone = []
    await complete(backend, asking("one", 60), alone.append)
    assert 2 < min(map(len, streams)) < len(alone) / 2


async def test_sampling_is_set_for_each_call_and_repeats_with_its_seed(start):
    backend = start()
    settings = [{}, {"temperature": 1.5, "seed": 1}, {"temperature": 1.5, "seed": 1}, {"temperature": 1.5, "seed": 2}]
    settings += [{"temperature": 1.5, "top_k": 1}, {"temperature": 1.5, "top_p": 1e-6}]
    replies = await asyncio.gather(*(complete(backend, asking("one", sampling=one)) for one in settings))
    greedy, first, again, second, top_k, top_p = (reply.text for reply in replies)
    assert first == again and len({greedy, first, second}) == 3
    assert top_k == top_p == greedy


async def test_cudnn_attention_is_off_during_a_pass_and_only_then(start):
    backend, enabled = start(), []
    break_forward(backend, lambda tokens: enabled.append(torch.backends.cuda.cudnn_sdp_enabled()))
    await complete(backend, asking("one", 2))
    assert set(enabled) == {False}
    assert torch.backends.cuda.cudnn_sdp_enabled()
