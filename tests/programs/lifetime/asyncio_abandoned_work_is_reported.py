"""An idle event loop closes an abandoned async generator and reports an unretrieved task exception."""

import asyncio


async def generate_numbers(lock):
    async with lock:
        for number in range(10):
            yield number


async def consume_first_number(lock):
    async for _ in generate_numbers(lock):
        break


async def raise_error():
    raise ValueError("task failed")


async def main():
    lock = asyncio.Lock()
    await consume_first_number(lock)
    try:
        print("lock acquired:", await asyncio.wait_for(lock.acquire(), 60))
    except TimeoutError:
        print("lock acquired: False")

    report = asyncio.get_running_loop().create_future()
    asyncio.get_running_loop().set_exception_handler(
        lambda loop, context: loop.call_soon_threadsafe(report.set_result, context["message"])
    )
    asyncio.create_task(raise_error())
    print([await asyncio.wait_for(report, 60)])


asyncio.run(main())
