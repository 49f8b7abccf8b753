"""Throwing into, closing and inspecting generators, coroutines and async generators."""

import types


def print_result(operation, *args):
    try:
        print("returned", repr(operation(*args)))
    except BaseException as error:
        print("raised", repr(error), "during", repr(error.__context__))


def yield_inner():
    try:
        yield 1
    except KeyError:
        return "recovered"
    finally:
        print("inner ends")


def delegate_to_inner():
    try:
        yield (yield from yield_inner())
    except GeneratorExit:
        return "closed"


generator = delegate_to_inner()
print(generator.gi_suspended, generator.gi_frame.f_lineno - delegate_to_inner.__code__.co_firstlineno)
print_result(generator.send, 1)
print(next(generator), generator.gi_yieldfrom.__name__, generator.gi_suspended)
print_result(generator.throw, KeyError)
print_result(generator.close)
print_result(generator.throw, ValueError("late"))
print(generator.gi_frame)


def ignore_close():
    try:
        raise OSError("internal")
    except OSError:
        try:
            yield
        finally:
            yield


generator = ignore_close()
next(generator)
print_result(generator.close)
print_result(generator.throw, 3)
print_result(generator.throw, IndexError)


@types.coroutine
def yield_value(value):
    return (yield value)


async def await_value():
    return await yield_value("waiting")


coroutine = await_value()
wrapper = coroutine.__await__()
print(next(wrapper), coroutine.cr_await.__name__)
print_result(wrapper.send, "result")
print_result(coroutine.send, None)


async def generate_items():
    try:
        yield (yield await yield_value("first"))
    finally:
        await yield_value("cleaning up")


source = generate_items()
request = source.__anext__()
print_result(request.send, None)
print_result(source.asend(None).send, None)
print_result(request.send, "item")
print_result(request.send, None)
print_result(source.asend("sent").send, None)
close_request = source.aclose()
print_result(close_request.send, None)
print(source.ag_running)
print_result(close_request.send, None)
print_result(source.__anext__().send, None)
