"""Frame objects of functions that continue in compiled code."""

import sys


def find_callers():
    frame, callers = sys._getframe(1), []
    while frame.f_code.co_name != "<module>":
        callers.append((frame.f_code.co_name, frame.f_lineno - frame.f_code.co_firstlineno))
        frame = frame.f_back
    return tuple(callers)


def log_message(level):
    if level:
        return find_callers()
    return find_callers()


def handle_request(index):
    return log_message(index % 2)


def test_positions():
    counts = {}
    for index in range(9000):
        callers = handle_request(index)
        counts[callers] = counts.get(callers, 0) + 1
    print(counts)


def get_caller_frame():
    return sys._getframe(1)


def keep_own_frame(index):
    first = get_caller_frame()
    point = [index, index * 0.5]
    second = get_caller_frame()
    point.append(first is second)
    index += 1
    return first


def test_finished_frames():
    summaries = set()
    for index in range(9000):
        frame = keep_own_frame(index)
        variables = frame.f_locals
        is_final = variables["index"] == index + 1 and variables["point"] == [index, index * 0.5, True]
        summaries.add((is_final, frame.f_lineno - frame.f_code.co_firstlineno))
    print(summaries)


def overwrite_sometimes(index):
    frame = sys._getframe(1)
    if index % 1000 == 999:
        frame.f_locals["value"] += 1_000_000


def compute_value(index):
    value = index * 2
    overwrite_sometimes(index)
    return value + 1


def test_locals_are_writable():
    print(sum(compute_value(index) for index in range(9000)))


def generate_frames(count):
    for _ in range(count):
        yield get_caller_frame()


def test_generator_frames():
    match_count = 0
    for _ in range(3000):
        generator = generate_frames(2)
        for frame in generator:
            match_count += frame is generator.gi_frame
    print(match_count)


test_positions()
test_finished_frames()
test_locals_are_writable()
test_generator_frames()
