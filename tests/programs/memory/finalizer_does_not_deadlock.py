"""The finalizer of an object dropped outside `with lock:` does not run while the same thread holds that lock."""

import threading
import weakref


def acquire_in_finalizer(lock, timeouts):
    if not timeouts:
        if lock.acquire(timeout=20):
            lock.release()
        else:
            timeouts.append(True)

class Resource:
    def __init__(self, *arguments):
        self.arguments = arguments

    def __del__(self):
        acquire_in_finalizer(*self.arguments)

class Referent:
    pass

def generate_with_cleanup(*arguments):
    try:
        yield
    finally:
        acquire_in_finalizer(*arguments)

factories = {
    "__del__": Resource,
    "weakref.finalize": lambda *arguments: weakref.finalize(Referent(), acquire_in_finalizer, *arguments),
    "generator finally": lambda *arguments: next(generate_with_cleanup(*arguments)),
}
for name, factory in factories.items():
    lock, timeouts = threading.Lock(), []
    for _ in range(2000):
        factory(lock, timeouts)
        with lock:
            rows = [[index] for index in range(1000)]
        if timeouts:
            break
    print(name, "timed out:", bool(timeouts))
