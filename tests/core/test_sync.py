import asyncio
import threading

from workflows.core.sync import iterate_sync, run_sync


async def test_blocking_calls_work_inside_a_running_loop_and_inside_each_other():
    async def outer():
        return run_sync(asyncio.sleep(0, "inner"))

    assert run_sync(outer()) == "inner"


def test_leaving_an_iteration_closes_it():
    closed = threading.Event()

    async def numbers():
        try:
            for number in range(100):
                yield number
        finally:
            closed.set()

    items = iterate_sync(numbers())
    assert [next(items), next(items)] == [0, 1]
    items.close()
    assert closed.wait(10)
