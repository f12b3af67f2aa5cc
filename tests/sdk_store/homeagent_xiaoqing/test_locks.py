import asyncio
import random
import threading

import pytest

from homeagent_xiaoqing.core.async_keyed_lock import AsyncKeyedLockPool
from homeagent_xiaoqing.core.dispatcher import AdjustableSemaphore
from homeagent_xiaoqing.core.lifecycle import LazyAsyncLock, to_thread_owned
from homeagent_xiaoqing.core.log import log_scope


async def steps(count=3):
    for _ in range(count):
        await asyncio.sleep(0)


@pytest.mark.parametrize("seed", range(5))
def test_cancellations_neither_let_two_in_nor_leak_a_place(seed):
    chance, pool, semaphore = random.Random(seed), AsyncKeyedLockPool(), AdjustableSemaphore(2)
    inside, finished = [], []

    async def work(key):
        async with pool.hold(key), pool.hold(key), semaphore:
            inside.append(key)
            try:
                assert len(set(inside)) == len(inside) <= 2
                await steps(chance.randrange(3))
            finally:
                inside.remove(key)
        finished.append(key)

    async def main():
        tasks = [asyncio.create_task(work(chance.randrange(4))) for _ in range(60)]
        for task in chance.sample(tasks, 30):
            await steps(chance.randrange(3))
            task.cancel()
        ends = await asyncio.gather(*tasks, return_exceptions=True)
        assert not any(isinstance(end, Exception) for end in ends)

    asyncio.run(main())
    assert len(finished) >= 30
    assert (pool.active_key_count, semaphore.in_use) == (0, 0)


def test_keys_that_a_pool_refuses():
    async def main():
        pool = AsyncKeyedLockPool(max_keys=1, max_key_length=2)
        async with pool.hold("a"):
            for key, error in (("b", RuntimeError), ("", ValueError), (123, ValueError)):
                with pytest.raises(error):
                    await pool.hold(key).__aenter__()
            with pytest.raises(ValueError, match="hashable"):
                await pool.hold([]).__aenter__()

    asyncio.run(main())


def test_a_semaphore_can_be_resized():
    async def main():
        semaphore = AdjustableSemaphore(1)
        tasks = [asyncio.create_task(semaphore.acquire()) for _ in range(3)]
        await steps()
        semaphore.resize(2)
        await steps()
        assert [task.done() for task in tasks] == [True, True, False]
        semaphore.resize(1)
        assert semaphore.over_capacity()
        semaphore.release()
        await steps()
        assert (tasks[2].done(), semaphore.locked()) == (False, True)
        semaphore.release()
        await tasks[2]
        semaphore.release()
        with pytest.raises(ValueError, match="released"):
            semaphore.release()

    asyncio.run(main())


def test_workers_share_a_lock_that_was_made_outside_the_loop():
    lock, order = LazyAsyncLock(), []

    async def work(name):
        with log_scope(name):
            async with lock.get():
                order.append(name)
                await steps()
                order.append(name)

    async def main():
        await asyncio.gather(work("a"), work("b"))

    asyncio.run(main())
    assert order == ["a", "a", "b", "b"]


def test_a_cancelled_caller_waits_for_its_thread():
    async def main():
        gate = threading.Event()
        task = asyncio.create_task(to_thread_owned(gate.wait))
        for _ in range(2):
            await steps()
            task.cancel()
        await steps()
        was_waiting = not task.done()
        gate.set()
        await asyncio.wait([task])
        assert (was_waiting, task.cancelled()) == (True, True)
        assert await to_thread_owned(int, "11", base=2) == 3

    asyncio.run(main())
