"""A generator abandoned inside `with lock:` releases the lock before a later acquire times out."""

import contextlib
import itertools
import threading


def generate_numbers(lock):
    with lock:
        yield from range(10)

def abandon_by_break(lock):
    for _ in generate_numbers(lock):
        break

def abandon_by_return(lock):
    for number in generate_numbers(lock):
        return number

def abandon_by_exception(lock):
    with contextlib.suppress(ValueError):
        for number in generate_numbers(lock):
            raise ValueError(number)

def abandon_in_local_variable(lock):
    numbers = generate_numbers(lock)
    next(numbers)

consumers = {
    "break": abandon_by_break,
    "return": abandon_by_return,
    "exception": abandon_by_exception,
    "local variable": abandon_in_local_variable,
    "next": lambda lock: next(generate_numbers(lock)),
    "any": lambda lock: any(generate_numbers(lock)),
    "in": lambda lock: 3 in generate_numbers(lock),
    "islice": lambda lock: list(itertools.islice(generate_numbers(lock), 2)),
    "zip": lambda lock: list(zip("ab", generate_numbers(lock), strict=False)),
}
for name, consumer in consumers.items():
    lock = threading.Lock()
    consumer(lock)
    print(name, lock.acquire(timeout=60))
