"""Generators in a long `yield from` chain can each be inspected, resumed, thrown into and closed."""

import contextlib
import gc
import inspect
import sys


def delegate(depth, generators, log):
    try:
        if depth == 0:
            while (command := (yield "leaf")) != "stop":
                if command:
                    log.append(command())
            return 0
        generators.append(delegate(depth - 1, generators, log))
        result = yield from generators[-1]
        yield f"after {depth}"
        return result + 1
    except KeyError:
        yield f"caught {depth}"
        return -10
    except GeneratorExit:
        log.append(f"closed {depth}")
        raise


def start_chain(depth):
    generators, log = [], []
    generators.append(delegate(depth, generators, log))
    for _ in range(3):
        next(generators[0])
    return generators, log


def get_states(generators):
    return [inspect.getgeneratorstate(generator)[4] for generator in generators]


def try_resume(generator):
    try:
        return next(generator)
    except ValueError as error:
        return str(error)


generators, log = start_chain(4)
print(get_states(generators), [generator.gi_frame.f_back for generator in generators])
print([outer.gi_yieldfrom is inner for outer, inner in zip(generators, generators[1:], strict=False)])
generators[0].send(lambda: get_states(generators))
generators[0].send(lambda: [entry.function for entry in inspect.stack(0)])
generators[0].send(lambda: [try_resume(generator) for generator in generators])
generators[0].send(lambda: gc.collect() >= 0)
generators[2].send(lambda: get_states(generators))
print(log, next(generators[0]), generators[0].send("stop"), list(generators[0]))

for index in range(5):
    generators, log = start_chain(4)
    print(generators[index].send("stop") if index < 4 else None, list(zip(range(5), generators[0], strict=False)))
    generators, log = start_chain(4)
    print(generators[index].throw(KeyError), next(generators[0]), get_states(generators))
    generators, log = start_chain(4)
    generators[index].close()
    print(log, get_states(generators))

chains = [start_chain(depth)[0] for depth in range(2, 8)]
print([next(chains[index * 5 % 6][0]) for index in range(12)].count("leaf"), gc.collect() >= 0, next(chains[3][0]))


def delegate_in_handler(inner):
    try:
        raise IndexError
    except IndexError:
        yield from inner


def forward_items(inner):
    yield from inner


def report_exception():
    while True:
        yield type(sys.exception()).__name__


outer = forward_items(forward_items(delegate_in_handler(forward_items(forward_items(report_exception())))))
print([(next(outer), sys.exception()) for _ in range(3)])


def resume_at_depth(generator, depth):
    return resume_at_depth(generator, depth - 1) if depth else next(generator)


outer = report_exception()
for _ in range(300):
    outer = forward_items(outer)
print(resume_at_depth(outer, 0), resume_at_depth(outer, 500))
with contextlib.suppress(RecursionError):
    resume_at_depth(outer, 800)
print(resume_at_depth(report_exception(), 900))
