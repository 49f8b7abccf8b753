"""Futures and tasks: results, exceptions, cancellation, eager starts, and the errors logged at finalization."""

import asyncio
import contextvars
import gc

label = contextvars.ContextVar("label", default="outer")


async def double_number(number):
    label.set(f"inner {number}")
    await asyncio.sleep(0)
    return number * 2, label.get()


async def raise_key_error():
    await asyncio.sleep(0)
    raise KeyError("unretrieved")


async def suppress_cancellation(blocker):
    try:
        await blocker
    except asyncio.CancelledError as error:
        return error.args, asyncio.current_task().uncancel()


class InvalidAwaitable:
    def __await__(self):
        yield 5


class CountingFuture(asyncio.Future):
    callback_count = 0

    def add_done_callback(self, callback, *, context=None):
        self.callback_count += 1
        super().add_done_callback(callback, context=context)


async def await_result(awaitable):
    try:
        return await awaitable
    except (Exception, asyncio.CancelledError) as error:
        return repr(error)


async def main():
    loop = asyncio.get_running_loop()
    print(
        await asyncio.gather(double_number(1), double_number(2), raise_key_error(), return_exceptions=True), label.get()
    )

    blocker = loop.create_future()
    tasks = [loop.create_task(suppress_cancellation(blocker), name="suppressor"), loop.create_task(double_number(3))]
    print(sorted(task.get_name() for task in asyncio.all_tasks()), tasks[1].cancel("early"))
    await asyncio.sleep(0)
    print(
        blocker._asyncio_awaited_by == {tasks[0]}, tasks[0].cancel("late"), tasks[0].cancelling(), blocker.cancelled()
    )
    print([await await_result(task) for task in tasks], len(asyncio.all_tasks()))

    future = CountingFuture()
    loop.call_soon(future.set_exception, StopIteration)
    print(await await_result(future), future.callback_count, await await_result(InvalidAwaitable()))
    for operation in [loop.create_future().result, lambda: future.set_result(1), lambda: tasks[0].set_result(1)]:
        try:
            operation()
        except (asyncio.InvalidStateError, RuntimeError) as error:
            print(repr(error))

    future = loop.create_future()
    for callback in [print, repr, print]:
        future.add_done_callback(callback)
    print(future.remove_done_callback(print), future.set_result(4), future, future.exception())

    eager = asyncio.Task(await_result(future), loop=loop, eager_start=True)
    print(eager.done(), eager.result(), eager.get_coro(), asyncio.current_task().get_name())


def create_unreferenced_tasks(loop):
    for _ in range(20):
        loop.create_task(raise_key_error())
        loop.create_task(suppress_cancellation(loop.create_future()))
    loop.run_until_complete(asyncio.sleep(0.001))
    loop.run_until_complete(asyncio.sleep(0))


asyncio.run(main())
loop, messages = asyncio.new_event_loop(), set()
loop.set_exception_handler(lambda loop, context: messages.add(context["message"]))
create_unreferenced_tasks(loop)
gc.collect()
print(sorted(messages))
loop.close()
