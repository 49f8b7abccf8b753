"""Each control-flow construct gives CPython's trace events, profile events and branch arcs."""

import contextlib
import dis
import functools
import sys
import types

total = 0


class Countdown:
    def __init__(self, count):
        self.count = count

    def __iter__(self):
        return self

    def __next__(self):
        if not self.count:
            raise StopIteration
        self.count -= 1
        return self.count


class AsyncManager:
    async def __aenter__(self):
        await suspend_once()

    async def __aexit__(self, *details):
        return details[0] is KeyError


@types.coroutine
def suspend_once():
    yield


async def count_async(limit):
    for index in range(limit):
        await suspend_once()
        yield index


def count_up(limit):
    for index in range(limit):
        if index != 1:
            yield index
    return limit or None


def run_implicit_return(n):
    if n == 1:
        n += 1
    elif n == 2:
        if n > 5:
            n = 0
    elif n:
        pass


def run_boolean_operators(n):
    if (n > 0
            and n < 3
            or not n):
        n = (n
             or 5)
    if 0 < n < 3:
        return (1 if n == 1
                else 2)
    assert n, (
        "message")


def run_for(n):
    for index in range(n):
        if index == 0:
            continue
        if index == 2:
            break
        if index == 7:
            n = 0
    else:
        n = 1
    for _ in Countdown(n):
        for _ in count_up(n + 1):
            if n == 1:
                continue


def run_for_once(n):
    for _ in range(n):
        if n == 2: break  # noqa: E701
        break
    for _ in range(n):
        return


def run_while(n):
    while n < 3:
        n += 1
        if n == 1:
            continue
        if n == 2:
            break
    else:
        n = 0
    while True:
        n += 1
        if n == 2:
            continue
        if n > 4:
            break
        if n == 3:
            n += 0
    while 1:
        try:
            n -= 1
            _ = 1 / n
        except ZeroDivisionError:
            return


def run_constant_conditions(n):
    for _ in range(n):
        if 0:
            n = 1
    if __debug__:
        n = 2
    while False:
        n = 3
    if not True:
        n = 4


def run_try(n):
    try:
        if n == 1:
            raise KeyError
        if n == 2:
            raise ValueError
        if n == 3:
            raise OSError
    except KeyError:
        if n:
            n = 0
    except ValueError as error:
        if not error:
            n = 0
    else:
        n = 5
    finally:
        if n == 5:
            n = 6


def run_try_without_raise(n):
    try:
        result = n
    except ValueError:
        result = 0
    try:
        pass
    except:  # noqa: E722
        result = 1
    try:
        return result
    finally:
        n = 0


def run_finally_in_loop(n):
    for index in range(3):
        try:
            if index == n:
                continue
            if index > n:
                break
            if n == 3:
                return n
        finally:
            index = 0


def run_except_star(n):
    try:
        if n:
            raise ExceptionGroup("group", [KeyError(), ValueError(), OSError()][:n])
    except* KeyError:
        n = 1
    except* ValueError as group:
        if group:
            n = 2


def run_with(n):
    with contextlib.suppress(KeyError):
        if n == 1:
            raise KeyError
        if n == 2:
            return 2
    with (
        contextlib.nullcontext() as first,
        contextlib.nullcontext(),
    ):
        if n:
            raise ValueError(first)


def run_with_in_loop(n):
    for index in range(n):
        with contextlib.nullcontext():
            if index == 0:
                continue
            if index == 2:
                break


def run_match(n):
    match [0, [1, 2], {"key": 1}, Countdown(1)][n]:
        case 0 | 5:
            n = 1
        case [first, *_] if first > 1:
            n = 2
        case {"key": value}:
            n = value
        case Countdown(count=1):
            n = 4
    match n:
        case 1:
            return
        case None:
            pass
        case _:
            n = 0


def run_comprehensions(n):
    values = [index for index in range(n) if index % 2]
    values = {
        index: other
        for index in range(n)
        for other in range(index)
        if other
    }
    values = list(
        index
        for index in values
        if index > 2
    )
    return (lambda: values
            if n else None)()


def run_multiline_expressions(n):
    global total
    first = second = n
    total = (first
             + second
             * 2
             -
             1)
    text = (str(n)
            .strip()
            .lower())
    items = [
        first,
        1,
    ]
    items[
        0
    ] = (
        second
    )
    (first,
     second) = (second,
                first)
    first = (
        second
    )
    del (first,
         second)
    return (
        text
    )


def run_definitions(n):
    @staticmethod
    def get_value(
        first: int = n,
        second=2,
    ):
        """Docstring."""
        return n

    class Local:
        """Docstring."""
        field: int
        if n:
            other: int = 1

    class Empty: ...
    get_value()


def run_generators(n):
    def delegate():
        try:
            yield from count_up(n)
            yield from [1]
            yield from Countdown(1)
        except KeyError:
            yield 5
        yield

    list(delegate())
    generator = delegate()
    next(generator)
    if n == 1:
        generator.throw(KeyError)
    generator.close()


def run_coroutines(n):
    async def main():
        async for index in count_async(n):
            if index == 1:
                continue
        else:
            index = 0
        async with AsyncManager():
            if n == 1:
                raise KeyError
        [index async for index in count_async(n) if index]
        async for index in count_async(n):
            if index:
                index = 0

    coroutine = main()
    with contextlib.suppress(StopIteration):
        while True:
            coroutine.send(None)


def record_event(frame, event, argument):
    if frame.f_code.co_filename == __file__ and frame.f_code is not call_with_each_argument.__code__:
        events.append(f"{'' if event == 'line' else event + ':'}{frame.f_lineno}")
        return record_event


def find_line(code, offset):
    return next(line for start, end, line in code.co_lines() if start <= offset < end)


@functools.cache
def index_instructions(code):
    return {instruction.offset: instruction for instruction in dis.get_instructions(code)}


def record_branch(code, source, offset):
    """Follows `co_code` from a branch's destination to the next line or to a return, as coverage.py does."""
    source_line = find_line(code, source) or 0
    instructions = index_instructions(code)
    while True:
        instruction = instructions.get(offset)
        offset += 2
        if instruction is None:
            continue
        if instruction.line_number not in (None, source_line):
            arcs.add((source_line, instruction.line_number))
        elif instruction.opname == "RETURN_VALUE":
            arcs.add((source_line, -code.co_firstlineno))
        elif instruction.opname.startswith("JUMP_"):
            offset = instruction.jump_target
            continue
        elif instruction.opcode not in dis.hasjump and instruction.opname not in ("RERAISE", "RAISE_VARARGS"):
            continue
        return sys.monitoring.DISABLE


def call_with_each_argument(function):
    for n in range(4):
        try:
            function(n)
        except Exception:
            pass


def iter_code_objects(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from iter_code_objects(constant)


BRANCH_EVENTS = sys.monitoring.events.BRANCH_LEFT, sys.monitoring.events.BRANCH_RIGHT
# A branch inside one multi-line statement has the line that CPython's optimizer happens to give it.
MULTILINE_FUNCTIONS = run_boolean_operators, run_comprehensions
sys.monitoring.use_tool_id(1, "arcs")
for branch_event in BRANCH_EVENTS:
    sys.monitoring.register_callback(1, branch_event, record_branch)
for name, function in [item for item in globals().items() if item[0].startswith("run_")]:
    for install_hook in sys.settrace, sys.setprofile:
        events = []
        install_hook(record_event)
        call_with_each_argument(function)
        install_hook(None)
        print(name, install_hook.__name__, *events)
    if function not in MULTILINE_FUNCTIONS:
        arcs = set()
        for code in iter_code_objects(function.__code__):
            sys.monitoring.set_local_events(1, code, sum(BRANCH_EVENTS))
        call_with_each_argument(function)
        print(name, "arcs", *sorted(arcs))
        print(name, "lines", *sorted({line for _, _, line in function.__code__.co_lines() if line}))
