"""A trace function sets `f_lineno` to jump to another line, as pdb's `jump` does."""

import sys
import warnings


def run_with_jump(function, source, target):
    """`source` and `target` are line offsets from the `def` of `function`."""
    first_line, log = function.__code__.co_firstlineno, []

    def trace_lines(frame, event, _):
        nonlocal source
        if event == "line" and frame.f_code is function.__code__ and frame.f_lineno - first_line == source:
            source = None
            try:
                frame.f_lineno = first_line + target
            except ValueError as error:
                log.append(str(error).replace(str(first_line + target), "N"))
        return trace_lines

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        sys.settrace(trace_lines)
        function(log)
        sys.settrace(None)
    print(function.__name__, log, [str(warning.message) for warning in caught])


def run_sequence(log):
    skipped = 1
    log.append(2)
    log.append(skipped)


def run_loop(log):
    log.append(1)
    for n in "ab":
        log.append(n)
        log.append(4)
    log.append(5)


def run_handler(log):
    try:
        log.append(1 // 0)
    except ZeroDivisionError:
        log.append(4)
        log.append(repr(sys.exception()))
    log.append(repr(sys.exception()))


def run_with_block(log):
    log.append(1)
    with memoryview(b""):
        log.append(3)
        log.append(4)
    log.append(5)


for function, jumps in [
    (run_sequence, [(1, 3), (3, 2), (2, 9), (2, -1)]),
    (run_loop, [(4, 3), (3, 5), (1, 4), (5, 2)]),
    (run_handler, [(4, 5), (4, 6), (6, 4), (5, 2)]),
    (run_with_block, [(3, 4), (3, 5), (1, 4)]),
]:
    for source, target in jumps:
        run_with_jump(function, source, target)

try:
    sys._getframe().f_lineno = 1
except ValueError as error:
    print(error)
