"""The native `greenlet`: switching, each greenlet's own state, compiled frames, threads and collection."""

import contextvars
import gc
import sys
import threading
import weakref

from checks import assert_equal, assert_raises, run_repeatedly
from greenlet import GreenletExit, error, getcurrent, greenlet

main = getcurrent()
variable = contextvars.ContextVar("variable", default="unset")
increment = 1


def start_greenlet(function, *args):
    started = greenlet(function)
    started.switch(*args)
    return started


def suspend(*args):
    return getcurrent().parent.switch(*args)


def yield_received(index):
    label = [str(index)]
    while True:
        yield [*label, suspend()]


@run_repeatedly
def check_stacks_keep_their_objects(index):
    # Only a native frame references the list that `list` is building, and the generator's frame is in the heap.
    worker = start_greenlet(lambda: list(zip(range(3), yield_received(index), strict=False)))
    results = [worker.switch([number]) for number in range(3)]
    assert_equal(results[-1], [(number, [str(index), [number]]) for number in range(3)])
    assert worker.dead and not worker


@run_repeatedly
def check_state_is_separate(index):
    def handle_error():
        assert_equal((sys.exception(), variable.get(), sys._getframe().f_back), (None, "unset", None))
        variable.set("worker")
        try:
            raise KeyError(index)
        except KeyError:
            suspend()
            return sys.exception().args, variable.get()

    variable.set("main")
    try:
        raise ValueError
    except ValueError:
        worker = start_greenlet(handle_error)
        assert_equal((type(sys.exception()), variable.get()), (ValueError, "main"))
    assert_equal(worker.switch(), ((index,), "worker"))
    assert_raises(OSError, "thrown", start_greenlet(suspend).throw, OSError("thrown"))
    assert isinstance(start_greenlet(suspend).throw(), GreenletExit)


def sum_increments(count):
    total = 0
    for _ in range(count):
        suspend()
        total += increment
    return total


def check_compiled_frames():
    global increment
    worker = start_greenlet(sum_increments, 300)
    for _ in range(100):
        worker.switch()
    increment = 2
    for _ in range(100):
        worker.switch()
    frame = worker.gr_frame.f_back
    for _ in range(50):
        worker.switch()
    assert_equal(frame.f_locals["total"], 400)
    frame.f_locals["total"] = 1 << 70
    gc.collect()
    results = [worker.switch() for _ in range(50)]
    assert_equal(results[-1], (1 << 70) + 100)


def check_tracing_of_suspended_frames():
    """Fails on CPython, where `settrace` does not instrument the code of a suspended greenlet."""
    worker, lines = start_greenlet(sum_increments, 100), []
    for _ in range(99):
        worker.switch()
    worker.gr_frame.f_back.f_trace = lambda frame, event, argument: lines.append(event)
    sys.settrace(lambda frame, event, argument: None)
    worker.switch()
    sys.settrace(None)
    assert_equal(lines, ["line", "line", "line", "return"])


def check_recursion_limit():
    def recurse():
        return next(map(lambda _: recurse(), [0]))

    assert_raises(RecursionError, "", greenlet(recurse).switch)


def check_unreachable_greenlets_exit():
    class Resource:
        def __del__(self):
            events.append("finalized")

    def hold_resource():
        resource = Resource()
        try:
            suspend()
        except GreenletExit:
            events.append(type(resource).__name__)

    events = []
    workers = [start_greenlet(hold_resource)]
    reference = weakref.ref(workers[0])
    gc.collect()
    assert_equal(events, [])
    workers.clear()
    gc.collect()
    assert_equal((events, reference()), (["Resource", "finalized"], None))


def check_greenlets_of_exited_thread():
    workers, generator = [], yield_received(7)
    thread = threading.Thread(target=lambda: workers.append(start_greenlet(lambda: next(generator))))
    thread.start()
    thread.join()
    assert_raises(error, "different thread", workers[0].switch)
    frame = workers.pop().gr_frame.f_back
    gc.collect()
    start_greenlet(sum_increments, 0)
    assert_equal((frame.f_code.co_name, frame.f_locals["label"]), ("yield_received", ["7"]))


def check_many_greenlets():
    workers = [start_greenlet(lambda number: [number] + suspend(), number) for number in range(300)]
    assert_equal([worker.switch([0]) for worker in workers], [[number, 0] for number in range(300)])


check_compiled_frames()
check_tracing_of_suspended_frames()
check_recursion_limit()
check_unreachable_greenlets_exit()
check_greenlets_of_exited_thread()
check_many_greenlets()
