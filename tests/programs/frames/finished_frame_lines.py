"""The f_lineno of a frame that an exception has terminated by way of a handler or a context manager."""

import sys
from contextlib import nullcontext


def raise_in_with():
    with nullcontext(), nullcontext():
        int("1")
        int("a")
        int("2")


def raise_in_except():
    try:
        int("a")
    except ValueError as error:
        int("b")
        print(error)


def reraise_in_except():
    try:
        int("a")
    except ValueError:
        raise


def raise_through_finally():
    with nullcontext():
        try:
            int("a")
        finally:
            int("1")
            int("2")


def raise_unmatched():
    try:
        int("a")
    except KeyError:
        pass
    except IndexError:
        pass


def raise_in_generator():
    with nullcontext():
        yield 1
        int("a")
        yield 2


for function in (
    raise_in_with,
    raise_in_except,
    reraise_in_except,
    raise_through_finally,
    raise_unmatched,
    raise_in_generator,
):
    try:
        list(function())
    except ValueError as error:
        entry, first_line = error.__traceback__.tb_next, function.__code__.co_firstlineno
        print(function.__name__, entry.tb_lineno - first_line, entry.tb_frame.f_lineno - first_line)


def record_event(frame, event, argument):
    if event == "return":
        print(event, frame.f_code.co_name, frame.f_lineno - frame.f_code.co_firstlineno)
    return record_event


sys.settrace(record_event)
try:
    raise_in_except()
except ValueError:
    sys.settrace(None)
