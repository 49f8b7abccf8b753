"""Assertions for the programs in this directory, which also pass on CPython unless they say otherwise."""

import threading

ITERATION_COUNT = 30


def assert_equal(actual, expected):
    assert actual == expected, f"expected {expected!r}, got {actual!r}"


def assert_raises(expected_class, expected_text, function, *args, **kwargs):
    """Returns the exception that `function` raises, whose message must contain `expected_text`."""
    try:
        function(*args, **kwargs)
    except expected_class as error:
        assert expected_text in str(error), f"expected {expected_text!r} in {str(error)!r}"
        return error
    raise AssertionError(f"expected {expected_class.__name__}")


def run_repeatedly(function):
    """Calls `function` with each iteration's index, so that its caches fill and the eager JIT compiles it."""
    for index in range(ITERATION_COUNT):
        function(index)


def call_on_thread(function):
    """Returns the result of `function`, called on a thread whose stack is gone before it is scanned conservatively."""
    results = []
    thread = threading.Thread(target=lambda: results.append(function()))
    thread.start()
    thread.join()
    return results.pop()
